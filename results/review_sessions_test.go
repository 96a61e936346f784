package results

import (
	"slices"
	"testing"
)

func TestHitRatesCoverTheSameRequests(t *testing.T) {
	tally := NewTally(Criteria{})
	tally.Add(&Sample{Phase: WarmUp, InputTokens: new(900), CachedTokens: new(900), ReusableTokens: 900})
	tally.Add(&Sample{Phase: Measured, InputTokens: new(100)}) // a server may leave out a count of zero
	tally.Add(&Sample{Phase: Measured, InputTokens: new(300), CachedTokens: new(200), ReusableTokens: 240})
	if p := tally.Point(); *p.CacheHitRate != 0.5 || *p.IdealCacheHitRate != 0.6 {
		t.Errorf("got %g of an ideal %g", *p.CacheHitRate, *p.IdealCacheHitRate)
	}
}

func TestSessionsAreWarnedOfOnlyWhereTheirTimeOrTurnsDoNotAddUp(t *testing.T) {
	// 10 sessions at 2 requests a second take 5 s for each: 4 s of latency, of which 1 s overlaps, and 2 s of pause.
	sound := Point{
		BatchSize: 10, Sessions: true, Valid: true, Requests: 1000, Throughput: new(2.0), LatencyMean: new(4.0),
		InFlight: new(8.0), ThinkMean: 2, OverlapMean: 1, InputTokensMean: new(1050.0), Windows: []Window{{}},
	}
	slow, early := sound, sound
	slow.Throughput, slow.InFlight, early.InputTokensMean = new(1.5), new(6.0), new(700.0)
	for want, point := range map[[2]int]Point{{0, 0}: sound, {1, 0}: slow, {0, 1}: early} {
		r := &Record{Latencies: []Point{point}, Workload: Workload{Sessions: 1, SessionInputMean: 1000}}
		if got := []int{len(littlesLaw.find(r)), len(atypicalTurns.find(r))}; !slices.Equal(got, want[:]) {
			t.Errorf("got %v warnings, want %v", got, want)
		}
	}
}
