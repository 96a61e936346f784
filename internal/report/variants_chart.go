package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

const variantsFile = "variants"

func isOfVariants(c *chart) bool { return c.file == variantsFile }

// variantsChart draws each variant's change from its reference, load by load. The loads are evenly spaced, and the variants side by side at each.
func variantsChart(runs []*run) *chart {
	families := familiesOf(runs)
	var variants []variant
	var loads []*results.Point
	for _, f := range families {
		for _, v := range f.variants {
			if len(v.loads) > 0 && len(variants) < mostDetailedRuns {
				variants = append(variants, v)
			}
		}
	}
	if len(variants) == 0 {
		return nil
	}
	for _, v := range variants {
		for _, l := range v.loads {
			loads = append(loads, l.Baseline)
		}
	}
	slices.SortFunc(loads, func(a, b *results.Point) int {
		return cmp.Or(cmp.Compare(a.Rate, b.Rate), cmp.Compare(a.Load(), b.Load()))
	})
	loads = slices.CompactFunc(loads, func(a, b *results.Point) bool { return a.Label() == b.Label() })

	reference := "each one's reference"
	if len(families) == 1 {
		reference = families[0].nameOf(families[0].reference)
	}
	latency := &chart{yLabel: "Latency (%)", signedY: true, limits: []float64{0}}
	c := &chart{
		title: markedAll(runs, "Change against "+reference+", by load"), subtitle: "Higher throughput and lower mean latency are better. Bars are 95% intervals.",
		xLabel: "Load", yLabel: "Throughput (%)", signedY: true, limits: []float64{0}, wholeX: true, stacked: true, wide: true, below: []*chart{latency},
	}
	for i, p := range loads {
		c.xTicks = append(c.xTicks, plot.Tick{Value: float64(i) + 0.5, Label: briefPoint(p)})
	}
	for i, v := range variants {
		offset := 0.5 + 0.4*(float64(i)-float64(len(variants)-1)/2)/float64(len(variants))
		xOf := func(l loadChange) float64 {
			return offset + float64(slices.IndexFunc(loads, func(p *results.Point) bool { return p.Label() == l.Baseline.Label() }))
		}
		c.addChanges(v, xOf, func(l loadChange) *change { return l.throughput })
		latency.addChanges(v, xOf, func(l loadChange) *change { return l.latency })
		c.addRun(v.run, v.label, v.pen())
	}
	if latency.empty() {
		c.below = nil
	}
	return c
}

func (c *chart) addChanges(v variant, xOf func(loadChange) float64, of func(loadChange) *change) {
	line := series{pen: v.pen(), name: v.label, tags: []string{v.tag()}}
	whisker := line.pen.lineOnly()
	whisker.line.Width, whisker.line.Dashes = 1, nil
	for _, l := range v.loads {
		found, x := of(l), xOf(l)
		if found == nil {
			continue
		}
		line.add(x, 100*found.size, wordIf(found.interval != nil, "95% interval: "+found.ends("%")))
		line.xNames = append(line.xNames, briefPoint(l.Baseline))
		if ends := found.interval; ends != nil {
			c.series = append(c.series, series{points: plotter.XYs{{X: x, Y: 100 * ends[0]}, {X: x, Y: 100 * ends[1]}}, pen: whisker, tags: line.tags})
		}
	}
	c.series = append(c.series, line)
}
