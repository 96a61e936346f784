package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/servebench/servebench/results"
)

// counted sums what a counter gained over a span of each window, on every replica. It needs them all.
func (all stretches) counted(during func(stretch) span, of field) *float64 {
	var amounts []float64
	for _, s := range all {
		for _, t := range s.tracks {
			amount := t.gained(during(s), of)
			if amount == nil {
				return nil
			}
			amounts = append(amounts, *amount)
		}
	}
	return sum(amounts)
}

// gained runs from the last reading before a span to the first after it. Where one of those is
// missing, the nearest serves, as long as half of the span is seen. It is nil over a restart.
func (t track) gained(during span, of field) *float64 {
	first, last := 0, len(t.series)-1
	for i, r := range t.series {
		if !r.Time.After(during.from) {
			first = i
		} else if !r.Time.Add(-time.Duration(r.Age * float64(time.Second))).Before(during.to) {
			last = i
			break
		}
	}
	if last <= first {
		return nil
	}
	readings := t.series[first : last+1]
	var values []float64
	for _, r := range readings {
		// A counter with labels appears with its first event.
		values = append(values, *cmp.Or(of(r), new(0.0)))
	}
	seen := t.series[last].Time.Sub(t.series[first].Time)
	if of(t.series[last]) == nil || !slices.IsSorted(values) || restarts(readings) > 0 || seen.Seconds() < minCoverage*during.to.Sub(during.from).Seconds() {
		return nil
	}
	return new(values[len(values)-1] - values[0])
}

// restarts counts the falls of the one counter that any load moves.
func restarts(readings []results.Reading) (falls int) {
	last := 0.0
	for _, reading := range readings {
		if tokens := reading.Server.OutputTokens; tokens != nil {
			if *tokens < last {
				falls++
			}
			last = *tokens
		}
	}
	return falls
}

// balanced reports an address at which several engines answer in turn.
func balanced(windows stretches) bool {
	byReplica := map[int][]results.Reading{}
	for _, s := range windows {
		for _, t := range s.tracks {
			for _, r := range t.series {
				byReplica[r.Server.Replica] = append(byReplica[r.Server.Replica], r)
			}
		}
	}
	for _, readings := range byReplica {
		// A search's series overlap.
		if slices.SortFunc(readings, func(a, b results.Reading) int { return a.Time.Compare(b.Time) }); restarts(readings) > 1 {
			return true
		}
	}
	return false
}
