package report

import (
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

// chart draws the timing's mean and percentiles with their limits.
func (t timing) chart(axis loadAxis) func([]*run) *chart {
	return func(all []*run) *chart {
		runs := onAxis(all, axis)
		limited := t.limitedIn(runs)
		own, name := t.figure("mean"), t.title
		if (sweep{runs: runs}).oneCurveEach() {
			if len(limited) > 0 {
				own = limited[0]
			}
			name = t.title + " (" + statisticOf(own) + ")"
		}
		s := newSweep(all, axis, name, t.title+" ("+t.unit+")", t.metric(own))
		s.mayLogY = true
		drawn := []results.Figure{own}
		if !s.oneCurveEach() {
			drawn = append(drawn, t.addPercentiles(s, limited)...)
		}
		s.addLoneRange(own, t.perSecond)
		t.addLimits(s, drawn)
		if t != latency && len(limited) == 0 {
			return s.done()
		}
		s.addAnswers(func(r *run, load float64) (callout, bool) {
			ringed := own
			if slices.Contains(drawn, r.binding()) {
				ringed = r.binding()
			}
			height := r.atAnswer(t.metric(ringed))
			if height == nil {
				return callout{}, false
			}
			return callout{at: plotter.XY{X: load, Y: *height}}, true
		})
		return s.done()
	}
}

func (t timing) chartIfLimited(axis loadAxis) func([]*run) *chart {
	return func(all []*run) *chart {
		if len(t.limitedIn(onAxis(all, axis))) == 0 {
			return nil
		}
		return t.chart(axis)(all)
	}
}

func (t timing) limitedIn(runs []*run) []results.Figure {
	var figures []results.Figure
	for _, r := range runs {
		figures = append(figures, r.limited()...)
	}
	slices.Sort(figures)
	return slices.DeleteFunc(slices.Compact(figures), func(f results.Figure) bool { return timingOf(f) != t || f.Metric().Class != "" })
}

// metric gives a figure in the timing's unit.
func (t timing) metric(f results.Figure) metric {
	return func(p *results.Point) *float64 {
		if value := p.Figure(f); value != nil {
			return new(*value * t.perSecond)
		}
		return nil
	}
}

// addPercentiles draws those that have a limit, with p50, p90 and p99 of one run, or p90 of several.
func (t timing) addPercentiles(s sweep, limited []results.Figure) (drawn []results.Figure) {
	for i, statistic := range []string{"p50", "p90", "p99"} {
		if f := t.figure(statistic); len(s.runs) == 1 || statistic == "p90" || slices.Contains(limited, f) {
			s.addLesser("mean", statistic, t.metric(f), []lesserCurve{dotted, dashed, longDash}[i])
			drawn = append(drawn, f)
		}
	}
	for i, f := range limited {
		if f.Metric().Percentile > 0 && !slices.Contains(drawn, f) {
			s.addLesser("mean", statisticOf(f), t.metric(f), dashDots[i%len(dashDots)])
			drawn = append(drawn, f)
		}
	}
	return drawn
}

func (t timing) addLimits(s sweep, drawn []results.Figure) {
	for _, f := range drawn {
		var heights []float64
		for _, r := range s.runs {
			if height := r.limits[f] * t.perSecond; height > 0 && !slices.Contains(heights, height) {
				heights = append(heights, height)
				s.legend = append(s.legend, legendEntry{label: statisticOf(f) + " limit, " + r.limitOn(f), pen: limitPen()})
			}
		}
		s.limits = append(s.limits, heights...)
	}
}
