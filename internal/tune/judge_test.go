package tune

import (
	"errors"
	"math"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

func TestEnergyTakesThePowerAtTheAnswersOwnLoad(t *testing.T) {
	point := func(batchSize int, watts float64) results.Point {
		return results.Point{BatchSize: batchSize, Valid: true, Throughput: new(1.0), LatencyMean: new(1.0), GPU: &results.GPUUsage{PowerWatts: &watts}}
	}
	for load, watts := range map[float64]float64{8: 250, 14: 287.5, 20: 325} {
		record := &results.Record{Latencies: []results.Point{point(8, 250), point(32, 400)}, SLO: &results.SLO{Throughput: new(1.0), BatchSize: &load}}
		if got := worthOfRequest(record, results.ObjectiveEnergy); math.Abs(got-1000/watts) > 1e-9 {
			t.Errorf("at batch size %g the power is %g W, want %g", load, 1000/got, watts)
		}
	}
}

func TestOnlyWhatACandidateCausedCountsAgainstIt(t *testing.T) {
	lost, unmarked, refused := failure.HostLost("job 7 was preempted"), errors.New("it ended"), failure.Input("no such GPU")
	died, short := failure.Died("exit status 1"), failure.Model("3 of 5 requests failed")
	for _, c := range []struct {
		stage            string
		err              error
		inTrial, inRound bool
	}{
		{"preflight", unmarked, false, false}, {"preflight", refused, true, false}, {"endpoints", refused, false, false},
		{"fetch", unmarked, false, false}, {"fetch", refused, true, false}, {"quantize", lost, false, false}, {"quantize", unmarked, true, false},
		{"publish", unmarked, false, false}, {"deploy", lost, false, false}, {"deploy", unmarked, true, true},
		{"stress", lost, false, false}, {"stress", unmarked, false, false}, {"stress", died, true, true}, {"stress", short, true, true},
		{"profile", unmarked, false, false}, {"profile", died, true, true},
	} {
		record := &results.Record{Status: results.Failed, Stages: []results.Stage{{Name: c.stage, Status: results.StageFailed}}}
		if machineFailed(c.err, record, false) == c.inTrial || machineFailed(c.err, record, true) == c.inRound {
			t.Errorf("%+v", c)
		}
	}
}

func TestEachHostQuantizesForItself(t *testing.T) {
	here, there := scenarios.Default(), scenarios.Default()
	if there.Deploy.SSH.Host = "lab"; weightsKey(here) == weightsKey(there) {
		t.Error("a full disk on one host would drop the other's candidates")
	}
}
