package require

import (
	"slices"

	"github.com/servebench/servebench/results"
)

// JudgedPoints are a run's points whose figures stand by themselves. Of a search that leaves out those that
// only led the way, whose few requests may miss every slow one, and those at which it found the server's end.
func JudgedPoints(record *results.Record) []results.Point {
	const enough = 100
	points := slices.Clone(record.Points())
	if !record.Setup.Search {
		return points
	}
	points = slices.DeleteFunc(points, func(p results.Point) bool { return !p.Valid || p.Overloaded })
	most := 0
	for _, point := range points {
		most = max(most, point.Requests)
	}
	return slices.DeleteFunc(points, func(p results.Point) bool { return p.Requests < min(enough, most/4) })
}

// pointsOf gives the points at which the rule must hold.
func (r Rule) pointsOf(record *results.Record) []results.Point {
	points := slices.Clone(record.Points())
	switch {
	case r.Phase > 0 || r.At > 0 && len(record.Phases) > 0:
		return slices.DeleteFunc(slices.Clone(record.Phases), func(p results.Point) bool {
			return p.Phase != r.Phase && (r.At == 0 || p.Load() != r.At || p.RateFrom != nil)
		})
	case r.At > 0:
		return slices.DeleteFunc(points, func(p results.Point) bool { return p.Load() != r.At })
	case !record.Setup.Search || record.Faulty() != nil:
		return points
	case r.is("failed") || r.is("failure_rate"):
		// A failure counts however few requests were sent, unless the search had gone past its answer.
		return slices.DeleteFunc(points, func(p results.Point) bool {
			return !p.Valid && record.SLO != nil && record.SLO.Load() > 0 && p.Load() > record.SLO.Load()
		})
	}
	if judged := JudgedPoints(record); len(judged) > 0 {
		return judged
	}
	return points
}
