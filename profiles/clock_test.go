package profiles_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// Whole points are compared, so this fails for a new timing that Clock.Convert leaves out.
func TestAFastClockGivesTheSameFiguresSooner(t *testing.T) {
	for name, sweep := range map[string]profiles.Sweep{
		"closed loop": {BatchSizes: []int{1, 3}, Duration: 30 * time.Second},
		"open loop":   {Rates: []float64{0.8}, Requests: 20},
	} {
		sweep.Criteria, sweep.Timeout = criteria, 9*time.Second
		measure := func(speed float64) (points []results.Point, took time.Duration) {
			synctest.Test(t, func(t *testing.T) {
				config := pageServer("a100")
				config.Speed, config.ColdStart = speed, 50*time.Millisecond
				config.Faults = []sim.Fault{{Kind: sim.FaultHang, After: 7, First: 1}, {Kind: sim.FaultSlow, Every: 5}}
				subject := simulated(t, config, true)
				subject.Clock = loadgen.Clock{Speed: speed, Start: time.Now()}
				var err error
				if points, err = sweep.Run(t.Context(), subject); err != nil {
					t.Fatal(err)
				}
				took = time.Since(subject.Clock.Start)
			})
			return points, took
		}
		want, slow := measure(1)
		got, fast := measure(10)
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0.002, 1e-4), cmpopts.EquateApproxTime(time.Millisecond),
			cmpopts.IgnoreFields(results.Point{}, "InvalidReason", "ErrorExamples")); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		near(t, name+": speed", new(slow.Seconds()/fast.Seconds()), 10, 0.01)
	}
}
