package report

import (
	"fmt"
	"regexp"

	"gonum.org/v1/plot"

	"github.com/servebench/servebench/internal/io/outfile"
)

const trendsFile = "history.html"

// Trend is one figure through comparable runs.
type Trend struct {
	// Series says what the runs share, and that they are simulated or imported if they are.
	Series string
	// Title names what was followed, Axis names it with its unit, and Finding says what it did.
	Title, Axis, Finding string
	// Runs are oldest first.
	Runs []TrendRun
}

// TrendRun is a run's place in a Trend.
type TrendRun struct {
	// Tick is a short name for the axis, and Name a full one.
	Tick, Name string
	// Value is nil where the run has none, and Level where none was fitted.
	Value, Level *float64
	// Step says that a new level begins here.
	Step, Outlier bool
}

// WriteTrends puts history.html, with a chart for each trend, into dir, and the charts as history-1.png and so on.
func WriteTrends(dir string, trends ...Trend) error {
	var blocks []block
	p := page{Title: "History"}
	var charts []*chart
	var lastSeries string
	for _, trend := range trends {
		c := trend.chart()
		if c.empty() || !c.plausible() {
			continue
		}
		c.file = fmt.Sprintf("history-%d", len(charts)+1)
		charts = append(charts, c)
		figure, err := c.onPage()
		if err != nil {
			return fmt.Errorf("draw %s: %w", c.file, err)
		}
		if len(blocks) == 0 || trend.Series != lastSeries {
			blocks, lastSeries = append(blocks, block{}), trend.Series
		}
		last := &blocks[len(blocks)-1]
		last.Figures = append(last.Figures, figure)
	}
	p.Sections = []section{{ID: "figures", Heading: "Figures", Blocks: blocks}}
	html, err := p.render()
	if err != nil {
		return fmt.Errorf("make %s: %w", trendsFile, err)
	}
	isChart := regexp.MustCompile(`^history-\d+$`).MatchString
	return writeFolder(dir, outfile.Page{Name: trendsFile, HTML: html, IsChart: isChart}, charts)
}

func (t Trend) chart() *chart {
	c := &chart{
		title: clean(t.Title), subtitle: clean(joinPresent(" ", sentence(t.Series), t.Finding)),
		xLabel: "Run (oldest first)", yLabel: clean(t.Axis), wholeX: true, floatingY: true,
	}
	values := series{name: "run", pen: runPen(0).markerOnly(2.6)}
	outliers := series{name: "outlier", pen: invalidPen(ink)}
	levels := []series{{}}
	const mostTicks = 4
	for i, r := range t.Runs {
		x := float64(i + 1)
		if i%((len(t.Runs)+mostTicks-1)/mostTicks) == 0 {
			c.xTicks = append(c.xTicks, plot.Tick{Value: x, Label: clip(clean(r.Tick), 12)})
		}
		if r.Step {
			levels = append(levels, series{})
		}
		if known(r.Level) {
			levels[len(levels)-1].add(x, *r.Level, "")
		}
		if known(r.Value) && r.Outlier {
			outliers.add(x, *r.Value, clean(r.Name))
		} else if known(r.Value) {
			values.add(x, *r.Value, clean(r.Name))
		}
	}
	for _, level := range levels {
		level.name, level.pen = "fitted level", runPen(1).lineOnly()
		c.addKind(level)
	}
	c.addKind(values)
	c.addKind(outliers)
	return c
}
