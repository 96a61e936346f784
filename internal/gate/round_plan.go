package gate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const (
	// A point gets pointRequests, and a side at least sideRequests, which miss a tail of 2% once in 3,000 times.
	pointRequests, sideRequests = 200, 400
	// scoutRequests sizes the points of the quick search for the baseline's limit.
	scoutRequests = 8
)

// planRound sizes one round, and finds its points if none are listed. takes is zero when unknown.
func (t Trial) planRound(baseline server, scenario *scenarios.Scenario) (round scenarios.Sweep, takes time.Duration, err error) {
	round = scenario.Sweep
	if scenario.Workload.OnSchedule() {
		return round, 0, nil
	}
	latencyAt := func(float64) float64 { return baseline.IdleLatency().Seconds() }
	if len(round.BatchSizes)+len(round.Rates) == 0 {
		points, err := t.scout(baseline, &round)
		if err != nil {
			return round, 0, err
		}
		latencyAt = func(load float64) float64 { return *nearest(points, load).LatencyMean }
	}
	if round.Duration /= time.Duration(t.Rounds); round.Duration == 0 {
		total := cmp.Or(round.Requests, max(pointRequests, sideRequests/(len(round.BatchSizes)+len(round.Rates))))
		round.Requests = (total + t.Rounds - 1) / t.Rounds
	}
	var seconds float64
	for _, size := range round.BatchSizes {
		seconds += round.Duration.Seconds() + latencyAt(float64(size))*(float64(round.Requests)/float64(size)+min(float64(size), 3))
	}
	for _, rate := range round.Rates {
		seconds += round.Duration.Seconds() + float64(round.Requests)/rate + 3*latencyAt(rate)
	}
	return round, time.Duration(seconds * float64(time.Second)), nil
}

// scout lists a light load, one near the baseline's limit, and those that the requirements name.
func (t Trial) scout(baseline server, round *scenarios.Sweep) ([]results.Point, error) {
	search := *round
	if search.Duration, search.Repeats, search.Requests = 0, 1, scoutRequests; round.Rates != nil {
		search.Requests *= 8
	}
	points, err := baseline.Scout(search)
	if err != nil {
		return nil, err
	}
	top := nearestToLimit(points, baseline.Record().SLO.All())
	if round.Rates == nil {
		round.BatchSizes = slices.Compact(slices.Sorted(slices.Values(append(require.BatchSizes(t.Rules.Required), 1, top.BatchSize))))
		return points, nil
	}
	round.Rates = []float64{points[0].Rate, top.Rate}
	for _, rule := range t.Rules.Required {
		round.Rates = append(round.Rates, cmp.Or(rule.At, top.Rate))
	}
	round.Rates = slices.Compact(slices.Sorted(slices.Values(round.Rates)))
	return points, nil
}

func nearest(points []results.Point, load float64) results.Point {
	return slices.MinFunc(points, func(a, b results.Point) int { return cmp.Compare(math.Abs(a.Load()-load), math.Abs(b.Load()-load)) })
}

// nearestToLimit is the largest load where no point reaches the limit, whatever the noise says.
func nearestToLimit(points []results.Point, limits results.Limits) results.Point {
	answer := limits.Answer(points)
	if answer.Load() > 0 {
		return nearest(points, answer.Load())
	} else if answer.AtLeast != nil {
		return points[len(points)-1]
	}
	return points[0]
}
