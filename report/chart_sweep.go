package report

import (
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/servebench/servebench/results"
)

// mostDetailedRuns is how many runs a chart can hold with their lesser curves and labelled answers.
const mostDetailedRuns = 4

// metric picks one figure of a point.
type metric func(*results.Point) *float64

// sweep is a chart of figures against load, for those of a report's runs that have points on its axis.
type sweep struct {
	*chart
	axis loadAxis
	runs []*run
}

// newSweep draws one figure of each run.
func newSweep(all []*run, axis loadAxis, name, yLabel string, value metric) sweep {
	s := sweep{chart: &chart{}, axis: axis, runs: onAxis(all, axis)}
	if len(s.runs) == 0 {
		return s
	}
	s.title, s.subtitle = markedAll(s.runs, name+" by "+axis.name), title(s.runs)
	s.xLabel, s.yLabel, s.wholeX = axis.label, yLabel, !axis.open
	for _, r := range s.runs {
		style := runPen(r.index)
		s.series = append(s.series, series{s.curve(r, value, isValid), style})
		s.legend = append(s.legend, legendEntry{label: r.legendLabel(s.brief()), pen: style, ownLine: true})
	}
	s.addMarks("overloaded", value, overloaded, overloadedPen)
	s.addMarks("invalid point", value, func(p results.Point) bool { return !p.Valid }, invalidPen)
	if slices.ContainsFunc(s.runs, func(r *run) bool { return slices.ContainsFunc(axis.points(r), withoutSuccess) }) {
		s.subtitle += ". Points at which no request succeeded are not drawn."
	}
	return s
}

func onAxis(runs []*run, axis loadAxis) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return len(axis.points(r)) == 0 })
}

func isValid(p results.Point) bool { return p.Valid }

func (s sweep) crowded() bool { return len(s.runs) > mostDetailedRuns }

// brief is true where the key names a crowd's shared limits once.
func (s sweep) brief() bool { return s.crowded() && !differ(s.runs, (*run).limitPhrase) }

// curve holds those of the run's points that are kept and have the figure.
func (s sweep) curve(r *run, value metric, keep func(results.Point) bool) plotter.XYs {
	var points plotter.XYs
	for _, p := range s.axis.points(r) {
		if keep(p) && known(value(&p)) {
			points = append(points, plotter.XY{X: position(&p), Y: *value(&p)})
		}
	}
	return points
}

// addKey explains a kind of mark, below the legend's runs.
func (s sweep) addKey(label string, style pen) {
	s.legend = append(s.legend, legendEntry{label: label, pen: style, ownLine: len(s.legend) == len(s.runs)})
}

// addMarks marks a kind of point.
func (s sweep) addMarks(key string, value metric, keep func(results.Point) bool, style markPen) {
	before := len(s.series)
	for _, r := range s.runs {
		if points := s.curve(r, value, keep); len(points) > 0 {
			s.series = append(s.series, series{points, style(runPen(r.index).line.Color)})
		}
	}
	if len(s.series) > before {
		s.addKey(key, style(muted))
	}
}

// lesserCurve is a thin line beneath a run's own. Its marker shows a run of one point, which has no line.
type lesserCurve struct {
	dashes []vg.Length
	marker draw.GlyphDrawer
	radius vg.Length
}

// The plus reaches out from under the marker of the run's own curve.
var (
	dotted   = lesserCurve{[]vg.Length{1.2, 2.4}, draw.PlusGlyph{}, 5.5}
	dashed   = lesserCurve{[]vg.Length{5, 3}, draw.RingGlyph{}, 2.4}
	longDash = lesserCurve{[]vg.Length{11, 3}, draw.TriangleGlyph{}, 3.4}
)

// addLesser draws a further figure of each run. The first one also gives the runs' own curves their key.
func (s sweep) addLesser(ownKey, key string, value metric, kind lesserCurve) {
	style := pen{
		line:   draw.LineStyle{Color: muted, Width: 1.1, Dashes: kind.dashes},
		marker: draw.GlyphStyle{Color: muted, Radius: kind.radius, Shape: kind.marker},
	}
	before := len(s.series)
	for _, r := range s.runs {
		if points := s.curve(r, value, isValid); len(points) > 0 {
			own := style
			own.line.Color, own.marker.Color = runPen(r.index).line.Color, runPen(r.index).line.Color
			s.series = slices.Insert(s.series, 0, series{points, own})
		}
	}
	if len(s.series) == before {
		return
	}
	if !slices.ContainsFunc(s.legend[len(s.runs):], func(e legendEntry) bool { return e.label == ownKey }) {
		s.addKey(ownKey, pen{line: draw.LineStyle{Color: muted, Width: runPen(0).line.Width}})
	}
	s.addKey(key, style)
}

// addAnswers rings each run's answer where place puts it.
func (s sweep) addAnswers(place func(r *run, load float64) (callout, bool)) {
	for _, r := range s.runs {
		load, answered := r.answerLoad()
		if !answered || r.axis() != s.axis {
			continue
		}
		mark, shown := place(r, load)
		switch {
		case !shown:
			continue
		case len(s.runs) == 1:
			mark.label, mark.colour = r.rate()+" requests/s", ink
		case !s.crowded():
			mark.label, mark.colour = r.rate()+"/s", runPen(r.index).line.Color
		}
		s.callouts = append(s.callouts, mark)
	}
	if len(s.callouts) == 0 {
		return
	}
	key := "answer"
	if s.brief() {
		key += ": requests/s within " + s.runs[0].limitPhrase()
	}
	s.addKey(key, answerPen())
}

func (r *run) legendLabel(brief bool) string {
	within := " within " + r.limitPhrase()
	switch {
	case r.arrival() == arrivalRamp:
		return r.label + ": each stretch of the ramp at its mean rate"
	case r.arrival() == arrivalTrace:
		return r.label + ": one replay, " + r.unsteadyVerdict()
	case r.rate() == dash:
		return r.label + ": no throughput figure" + within
	case brief:
		return r.label + ": " + r.rate() + "/s"
	}
	return r.label + ": " + r.rate() + " requests/s" + within + r.atLoad()
}

// answerLoad is the interpolated load of the answer, or that of the point behind an "at least".
func (r *run) answerLoad() (float64, bool) {
	switch slo := r.SLO; {
	case r.answered() && known(slo.BatchSize):
		return *slo.BatchSize, true
	case r.answered() && known(slo.Rate):
		return *slo.Rate, true
	case r.bounded():
		for _, p := range r.Points() {
			if p.Valid && known(p.Throughput) && *p.Throughput == *slo.AtLeast {
				return p.Load(), true
			}
		}
	}
	return 0, false
}
