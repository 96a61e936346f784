package contrast

import (
	"math"

	"github.com/servebench/servebench/results"
)

// measureShare compares a share of replies by its difference, and over whole points. A round may have a share of 0, which
// has no logarithm, and a few small rounds that agree show less than their replies' number allows.
func (b Basis) measureShare(figure string, pairs []Pair) (results.Change, *Estimate) {
	change, name, count := NewChange(figure), results.Figure(figure), float64(len(pairs))
	var parts []noise
	mean := func(side func(Pair) *results.Point) *float64 {
		total := 0.0
		for _, p := range pairs {
			point := side(p)
			share := point.Figure(name)
			if share == nil {
				return nil
			}
			stdErr := point.StdErr[name] / count
			total, parts = total+*share, append(parts, noise{stdErr * stdErr, float64(max(point.Requests-point.Failed-1, 1))})
		}
		return new(total / count)
	}
	change.Baseline = mean(func(p Pair) *results.Point { return p.Baseline })
	change.Candidate = mean(func(p Pair) *results.Point { return p.Candidate })
	if change.Baseline == nil || change.Candidate == nil {
		return change, nil
	}
	difference := *change.Candidate - *change.Baseline
	e := sum(parts...).around(-difference, max(b.Rounds, 1))
	margin := e.Margin(BoundChance)
	change.Change, change.Interval = &difference, &[2]float64{math.Max(difference-margin, -1), math.Min(difference+margin, 1)}
	return change, &e
}
