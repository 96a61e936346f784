package gate

import (
	"math"

	"github.com/servebench/servebench/results"
)

// measureShare compares a share of replies by its difference, and over whole points. A round may have a share of 0, which
// has no logarithm, and a few small rounds that agree show less than their replies' number allows.
func (c *comparison) measureShare(figure string, pairs []pair) (results.Change, *estimate) {
	change, name, count := newChange(figure), results.Figure(figure), float64(len(pairs))
	var parts []noise
	mean := func(side func(pair) *results.Point) *float64 {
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
	change.Baseline = mean(func(p pair) *results.Point { return p.baseline })
	change.Candidate = mean(func(p pair) *results.Point { return p.candidate })
	if change.Baseline == nil || change.Candidate == nil {
		return change, nil
	}
	difference := *change.Candidate - *change.Baseline
	e := sum(parts...).around(-difference, max(c.Rounds, 1))
	margin := e.margin(boundChance)
	change.Change, change.Interval = &difference, &[2]float64{math.Max(difference-margin, -1), math.Min(difference+margin, 1)}
	return change, &e
}
