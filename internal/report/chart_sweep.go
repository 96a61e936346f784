package report

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/servebench/servebench/results"
)

// mostDetailedRuns is how many runs a chart can hold with their lesser curves and labelled answers.
const mostDetailedRuns = 4

// metric picks one figure of a point.
type metric func(*results.Point) *float64

// sweep is a chart with a curve through each run's points.
type sweep struct {
	*chart
	runs   []*run
	points func(*run) []results.Point
	x      metric
}

// newSweep draws one figure against load, for those of the runs that have points on the axis.
func newSweep(all []*run, axis loadAxis, name, yLabel string, value metric) sweep {
	by, xLabel := axis.name, axis.label
	if !slices.ContainsFunc(all, func(r *run) bool { return !r.sessions() }) {
		by, xLabel = bySessions, capitalized(bySessions)
	}
	s := sweep{
		chart: &chart{title: name + " by " + by, xLabel: xLabel, yLabel: yLabel, wholeX: !axis.open},
		runs:  onAxis(all, axis), points: axis.points, x: func(p *results.Point) *float64 { return new(position(p)) },
	}
	s.addRuns(value)
	return s
}

func (s sweep) addRuns(value metric) {
	if len(s.runs) == 0 {
		return
	}
	for _, r := range s.runs {
		style := r.pen()
		s.series = append(s.series, s.curveOf(r, "", value, r.onCurve, style))
		s.addRun(r, r.legendLabel(s.brief()), style)
	}
	s.addMarks("few requests", value, (*run).rough, roughPen)
	s.addMarks("overloaded", value, func(_ *run, p results.Point) bool { return overloaded(p) }, overloadedPen)
	s.addMarks("invalid point", value, func(_ *run, p results.Point) bool { return !p.Valid }, invalidPen)
	if slices.ContainsFunc(s.runs, func(r *run) bool { return slices.ContainsFunc(s.points(r), withoutSuccess) }) {
		s.subtitle = "Points at which no request succeeded are not drawn."
	}
}

func onAxis(runs []*run, axis loadAxis) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return len(axis.points(r)) == 0 })
}

func isValid(p results.Point) bool { return p.Valid }

func (s sweep) crowded() bool { return len(s.runs) > mostDetailedRuns }

// oneCurveEach leaves out the lesser curves in a crowd, and where dashes tell a run's origin.
func (s sweep) oneCurveEach() bool {
	return s.crowded() || slices.ContainsFunc(s.runs, (*run).setApart)
}

// done gives the chart its titles, once all is drawn.
func (s sweep) done() *chart { return s.about(s.runs) }

// brief is true where the key names a crowd's shared limits once.
func (s sweep) brief() bool { return s.crowded() && !differ(s.runs, (*run).limitPhrase) }

// curveOf holds those of the run's points that are kept and have the figure. The kind is empty for the run's own curve.
func (s sweep) curveOf(r *run, kind string, value metric, keep func(results.Point) bool, style pen) series {
	curve := series{pen: style, name: joinPresent(": ", r.heading(), kind), tags: []string{r.tag()}}
	if kind != "" {
		curve.tags = append(curve.tags, kind)
	}
	for _, p := range s.points(r) {
		if keep(p) && known(value(&p)) && known(s.x(&p)) {
			curve.add(*s.x(&p), *value(&p), joinPresent(", ", "At "+placeOf(p), wordIf(p.Requests > 0, plural(p.Requests, "request")), clean(p.InvalidReason)))
		}
	}
	return curve
}

// addMarks marks a kind of point.
func (s sweep) addMarks(key string, value metric, is func(*run, results.Point) bool, style markPen) {
	before := len(s.series)
	for _, r := range s.runs {
		keep := func(p results.Point) bool { return is(r, p) }
		if marked := s.curveOf(r, key, value, keep, style(r.colour())); len(marked.points) > 0 {
			s.series = append(s.series, marked)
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
	dashDots = []lesserCurve{{[]vg.Length{7, 2, 1.2, 2}, draw.SquareGlyph{}, 2.4}, {[]vg.Length{7, 2, 1.2, 2, 1.2, 2}, draw.CrossGlyph{}, 3.4}}
)

// addLesser draws a further figure of each run. The first one also gives the runs' own curves their key.
func (s sweep) addLesser(ownKey, key string, value metric, kind lesserCurve) {
	var keyColour color.Color = muted
	if len(s.runs) == 1 {
		keyColour = s.runs[0].colour()
	}
	style := pen{
		line:   draw.LineStyle{Color: keyColour, Width: 1.1, Dashes: kind.dashes},
		marker: draw.GlyphStyle{Color: keyColour, Radius: kind.radius, Shape: kind.marker},
	}
	before := len(s.series)
	for _, r := range s.runs {
		own := style
		own.line.Color, own.marker.Color = r.colour(), r.colour()
		if curve := s.curveOf(r, key, value, r.onCurve, own); len(curve.points) > 0 {
			s.series = slices.Insert(s.series, 0, curve)
		}
	}
	if len(s.series) == before {
		return
	}
	for i, own := range s.series {
		if len(own.tags) == 1 {
			s.series[i].tags, s.series[i].name = append(own.tags, ownKey), own.name+": "+ownKey
		}
	}
	s.addKey(ownKey, pen{line: draw.LineStyle{Color: keyColour, Width: runPen(0).line.Width}})
	s.addKey(key, style)
}

// addAnswers rings each run's answer where place puts it.
func (s sweep) addAnswers(place func(r *run, load float64) (callout, bool)) {
	key := "answer"
	if s.brief() {
		key += ": requests/s within " + s.runs[0].limitPhrase()
	}
	for _, r := range s.runs {
		load, answered := r.answerLoad()
		// A run with both kinds of points has its answer in the closed loop.
		if !answered || s.points(r)[0].BatchSize != r.Points()[0].BatchSize {
			continue
		}
		mark, shown := place(r, load)
		mark.tags, mark.hover = []string{r.tag(), key}, r.answer()
		switch {
		case !shown:
			continue
		case len(s.runs) == 1:
			mark.label, mark.colour = r.rate()+" requests/s"+r.ifUnsteady(), ink
		case !s.crowded():
			mark.label, mark.colour = r.rate()+"/s"+r.ifUnsteady(), r.colour()
		}
		s.callouts = append(s.callouts, mark)
	}
	if len(s.callouts) == 0 {
		return
	}
	s.addKey(key, answerPen())
	if slices.ContainsFunc(s.callouts, func(c callout) bool { return c.interval != nil }) {
		s.legend = append(s.legend, intervalKey(s.runs))
	}
}

func (r *run) legendLabel(brief bool) string {
	within := " within " + r.limitPhrase()
	switch {
	case r.arrival() == arrivalRamp:
		return r.label + ": each stretch of the ramp at its mean rate"
	case r.arrival() == arrivalTrace:
		return r.label + ": one replay, " + r.replayVerdict()
	case r.rate() == dash:
		return r.label + ": no throughput figure" + within
	case brief:
		return r.label + ": " + r.rate() + "/s" + r.ifUnsteady()
	}
	return r.label + ": " + r.rate() + " requests/s" + within + r.atLoad() + r.ifUnsteady()
}

// answerLoad is the load of the answer, or that of the point behind an "at least".
func (r *run) answerLoad() (float64, bool) {
	switch slo := r.SLO; {
	case r.answered() && known(slo.BatchSize):
		return *slo.BatchSize, true
	case r.answered() && known(slo.Rate):
		return *slo.Rate, true
	case r.bounded():
		for _, p := range r.Points() {
			if p.Valid && known(p.Throughput) && p.Served() == *slo.AtLeast {
				return p.Load(), true
			}
		}
	}
	return 0, false
}
