package report

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

// rough marks a point that only showed a search the way, and would put a false kink into a line:
// it has few of the run's requests, and is noisy or lies beside a far larger point.
func (r *run) rough(p results.Point) bool {
	const timesLarger, beside, noisy = 3, 4.0 / 3, 0.05
	if !r.Setup.Search || !p.Valid || p.Overloaded {
		return false
	}
	return slices.ContainsFunc(r.Points(), func(large results.Point) bool {
		if !large.Valid || large.Overloaded || large.Requests < timesLarger*max(p.Requests, 1) {
			return false
		}
		// A few requests may have missed the slow ones, so the larger point's spread counts too.
		noise := max(relativeError(&p), relativeError(&large)*math.Sqrt(float64(large.Requests)/float64(max(p.Requests, 1))))
		return noise > noisy || max(large.Load()/p.Load(), p.Load()/large.Load()) < beside
	})
}

func relativeError(p *results.Point) float64 {
	if !known(p.LatencyMean) || *p.LatencyMean <= 0 {
		return 0
	}
	return p.StdErr[results.MeanLatency] / *p.LatencyMean
}

// onCurve is true of the points that a run's line joins.
func (r *run) onCurve(p results.Point) bool { return p.Valid && !r.rough(p) }

// held is true of those of them that the server kept up with. The curve bends before the others.
func (r *run) held(p results.Point) bool { return r.onCurve(p) && !p.Overloaded }

// atAnswer gives a figure at the answer's load. It is nil where that would take a line across a bend.
func (r *run) atAnswer(value metric) *float64 { return r.among(r.held, value) }

// interpolates is false where a point was measured at the answer's very load.
func (r *run) interpolates() bool {
	load, _ := r.answerLoad()
	return !slices.ContainsFunc(r.Points(), func(p results.Point) bool { return r.held(p) && math.Abs(p.Load()-load) < 1e-6*load })
}

// among reads the straight lines between some of the points at the answer's load. It is nil unless both points around that have the figure.
func (r *run) among(keep func(results.Point) bool, value metric) *float64 {
	// The end of a line stands for loads up to this ratio beyond it.
	const reach = 1.1
	var line plotter.XYs
	for _, p := range pointsWhere(r.Points(), keep) {
		line = append(line, plotter.XY{X: p.Load(), Y: *cmp.Or(value(&p), new(math.NaN()))})
	}
	load, answered := r.answerLoad()
	if !answered || len(line) == 0 || load*reach < line[0].X || load > line[len(line)-1].X*reach {
		return nil
	}
	i := slices.IndexFunc(line, func(p plotter.XY) bool { return p.X >= load*(1-1e-6) })
	at := line[len(line)-1].Y
	if i >= 0 {
		at = line[i].Y
	}
	if i > 0 && line[i].X > load*(1+1e-6) {
		at += (line[i-1].Y - at) * (line[i].X - load) / (line[i].X - line[i-1].X)
	}
	if !known(&at) {
		return nil
	}
	return &at
}
