package results

import (
	"math/rand/v2"
	"testing"
)

// One server that takes a second for each request cannot complete more than one a second.
func TestAShortOverloadedWindowNeverBeatsTheServer(t *testing.T) {
	for seed := range uint64(200) {
		random, tally := rand.New(rand.NewPCG(seed, 1)), NewTally(Criteria{})
		window := Window{Open: 2, Close: 22, OpenLoop: true}
		for arrival, free := 0.0, 0.0; arrival < window.Close; arrival += random.ExpFloat64() / 2 {
			free = max(free, arrival) + 1
			sample := Sample{Phase: Measured, Start: arrival, Latency: free - arrival}
			if arrival < window.Open {
				sample.Phase = WarmUp
			}
			tally.Add(&sample)
		}
		tally.EndWindow(window)
		if got := *tally.Point().Throughput; got > 1.1 {
			t.Errorf("seed %d: %.2f requests/s", seed, got)
		}
	}
}
