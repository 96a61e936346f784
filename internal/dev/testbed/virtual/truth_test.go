package virtual

import (
	"math"
	"testing"
)

func TestTruthAgreesWithTheory(t *testing.T) {
	oneAtATime := Server{IdleLatency: 1, Slots: 1, Slowdown: func(int) float64 { return 1 }}
	for name, c := range map[string]struct{ got, want float64 }{
		"Little's law at batch size 16": {Truth{Named("spread"), 0, 3.7, 20_000}.OverBatchSizes(), 16 / 3.7},
		"the peak at batch size 11":     {Truth{Named("peak"), 0, 3.7, 20_000}.OverBatchSizes(), 11 / 1.38},
		"a cap of 12":                   {Truth{Named("http-429"), 0, 3.7, 20_000}.OverBatchSizes(), 12 / (1.48 * 2.1)},
		// The mean wait is ρ/(2(1-ρ)) (Pollaczek-Khinchine).
		"M/D/1": {Truth{oneAtATime, 0, 1.5, 50_000}.OverRates(), 0.5},
	} {
		if math.Abs(c.got/c.want-1) > 0.01 {
			t.Errorf("%s: %v, want %v", name, c.got, c.want)
		}
	}
}
