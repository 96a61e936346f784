package report

import (
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/servebench/servebench/results"
)

// mostDetailedRuns is how many runs a chart can hold with their percentiles and labelled answers.
const mostDetailedRuns = 4

// metric picks one figure of a point.
type metric func(*results.Point) *float64

func latencyChart(runs []*run) *chart {
	mean := func(p *results.Point) *float64 { return p.LatencyMean }
	c := sweepChart(runs, "Latency by batch size", "Latency (s)", mean, (*run).limit)
	if len(runs) > mostDetailedRuns {
		c.title, c.yLabel = markedAll(runs, "Mean latency by batch size"), "Mean latency (s)"
	} else if slices.ContainsFunc(runs, func(r *run) bool { return r.peak() != nil }) {
		c.addPercentiles(runs)
	}
	for _, r := range runs {
		if limit := r.SLO.Limit; len(r.Latencies) > 0 && !slices.Contains(c.limits, limit) {
			c.limits = append(c.limits, limit)
			c.legend = append(c.legend, legendEntry{label: "limit, " + exact(limit) + " s", pen: limitPen()})
		}
	}
	return c
}

func throughputChart(runs []*run) *chart {
	throughput := func(p *results.Point) *float64 { return p.Throughput }
	return sweepChart(runs, "Throughput by batch size", "Throughput (requests/s)", throughput, func(r *run) float64 { return *r.SLO.Throughput })
}

// sweepChart draws one figure of each run by batch size. answerHeight says where on its axis an interpolated answer lies.
func sweepChart(runs []*run, name, axis string, value metric, answerHeight func(*run) float64) *chart {
	c := &chart{title: markedAll(runs, name), subtitle: title(runs), xLabel: "Batch size (requests in flight)", yLabel: axis}
	anyInvalid := false
	// A crowd's legend names a shared limit once, in the key.
	brief := len(runs) > mostDetailedRuns && !differ(runs, (*run).limit)
	for i, r := range runs {
		style := runPen(i)
		invalid := r.curve(value, false)
		anyInvalid = anyInvalid || len(invalid) > 0
		c.series = append(c.series, series{r.curve(value, true), style}, series{invalid, invalidPen(style.line.Color)})

		c.legend = append(c.legend, legendEntry{label: r.legendLabel(brief), pen: style, ownLine: true})

		at, answered := r.answerPoint(value, answerHeight)
		switch {
		case !answered:
		case len(runs) == 1:
			c.callouts = append(c.callouts, callout{at, r.rate() + " requests/s", ink})
		case len(runs) <= mostDetailedRuns:
			c.callouts = append(c.callouts, callout{at, r.rate() + "/s", style.line.Color})
		default:
			c.callouts = append(c.callouts, callout{at: at})
		}
	}
	if len(c.callouts) > 0 {
		key := "answer"
		if brief {
			key += ": requests/s within " + exact(runs[0].limit()) + " s"
		}
		c.addKey(runs, key, answerPen())
	}
	if anyInvalid {
		c.addKey(runs, "invalid point", invalidPen(muted))
	}
	return c
}

// addKey explains a kind of mark, below the legend's runs.
func (c *chart) addKey(runs []*run, label string, style pen) {
	c.legend = append(c.legend, legendEntry{label: label, pen: style, ownLine: len(c.legend) == len(runs)})
}

// addPercentiles draws p50 and p90 beneath the means.
func (c *chart) addPercentiles(runs []*run) {
	c.addKey(runs, "mean", pen{line: draw.LineStyle{Color: muted, Width: runPen(0).line.Width}})
	for _, percentile := range []struct {
		name   string
		dashes []vg.Length
		marker draw.GlyphDrawer
		radius vg.Length
		value  metric
	}{
		{"p50", []vg.Length{1.2, 2.4}, draw.PlusGlyph{}, 5.5, func(p *results.Point) *float64 { return p.LatencyP50 }},
		{"p90", []vg.Length{5, 3}, draw.RingGlyph{}, 2.4, func(p *results.Point) *float64 { return p.LatencyP90 }},
	} {
		// The markers show a run of one point, which has no line. That of p50 reaches out from under the mean's.
		style := pen{
			line:   draw.LineStyle{Color: muted, Width: 1.1, Dashes: percentile.dashes},
			marker: draw.GlyphStyle{Color: muted, Radius: percentile.radius, Shape: percentile.marker},
		}
		c.addKey(runs, percentile.name, style)
		for i, r := range runs {
			style.line.Color, style.marker.Color = runPen(i).line.Color, runPen(i).line.Color
			c.series = slices.Insert(c.series, 0, series{r.curve(percentile.value, true), style})
		}
	}
}

// curve holds the run's valid points, or its invalid ones, that have the figure.
func (r *run) curve(value metric, valid bool) plotter.XYs {
	var points plotter.XYs
	for i := range r.Latencies {
		if p := &r.Latencies[i]; p.Valid == valid && known(value(p)) {
			points = append(points, plotter.XY{X: float64(p.BatchSize), Y: *value(p)})
		}
	}
	return points
}

func (r *run) legendLabel(brief bool) string {
	within := " within " + exact(r.SLO.Limit) + " s"
	switch {
	case len(r.Latencies) == 0:
		return r.label + ": no points"
	case r.rate() == dash:
		return r.label + ": no throughput figure" + within
	case brief:
		return r.label + ": " + r.rate() + "/s"
	case known(r.SLO.BatchSize):
		within += ", at batch size " + oneDecimal(r.SLO.BatchSize)
	}
	return r.label + ": " + r.rate() + " requests/s" + within
}

// answerPoint is the interpolated answer, or the point behind an "at least".
func (r *run) answerPoint(value metric, answerHeight func(*run) float64) (plotter.XY, bool) {
	if known(r.SLO.Throughput) && known(r.SLO.BatchSize) {
		return plotter.XY{X: *r.SLO.BatchSize, Y: answerHeight(r)}, true
	}
	if peak := r.peak(); known(r.SLO.AtLeast) && peak != nil && known(value(peak)) {
		return plotter.XY{X: float64(peak.BatchSize), Y: *value(peak)}, true
	}
	return plotter.XY{}, false
}
