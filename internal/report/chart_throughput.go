package report

import (
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

func throughputChart(axis loadAxis) func([]*run) *chart {
	return func(runs []*run) *chart {
		s := newSweep(runs, axis, "Throughput", "Throughput (requests/s)", func(p *results.Point) *float64 { return p.Throughput })
		if !s.oneCurveEach() {
			// A limit on the mean promises nothing of single requests.
			if slices.ContainsFunc(s.runs, func(r *run) bool { return !r.onlyMeanLimit() }) {
				s.addLesser("throughput", "goodput", func(p *results.Point) *float64 { return p.Goodput }, dashed)
			}
			s.addLesser("throughput", "offered", func(p *results.Point) *float64 { return p.OfferedRate }, dotted)
			s.addLesser("throughput", "achieved (sent)", func(p *results.Point) *float64 { return p.AchievedRate }, longDash)
		}
		s.addLoneRange(results.Throughput, 1)
		s.addAnswers(func(r *run, load float64) (callout, bool) {
			if !r.answered() {
				return callout{at: plotter.XY{X: load, Y: *r.SLO.AtLeast}}, true
			}
			return callout{at: plotter.XY{X: load, Y: *r.SLO.Throughput}, interval: r.SLO.Interval}, true
		})
		return s.done()
	}
}

func sendLagChart(runs []*run) *chart {
	return newSweep(runs, byRate, "Send lag", "p99 send lag (ms)", func(p *results.Point) *float64 {
		if p.SendLagP99 == nil {
			return nil
		}
		return new(*p.SendLagP99 * 1000)
	}).done()
}
