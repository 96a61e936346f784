package tune

import (
	"errors"
	"math"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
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

func TestALostHostIsNoFaultOfTheCandidate(t *testing.T) {
	lost, crash := failure.HostLost("job 7 was preempted"), errors.New("it ended")
	for _, c := range []struct {
		stage   string
		err     error
		machine bool
	}{
		{"preflight", crash, true}, {"preflight", failure.Input("no such GPU"), false}, {"fetch", crash, true},
		{"quantize", lost, true}, {"quantize", crash, false}, {"deploy", lost, true}, {"deploy", crash, false}, {"stress", lost, true},
	} {
		record := &results.Record{Status: results.Failed, Stages: []results.Stage{{Name: c.stage, Status: results.StageFailed}}}
		if machineFailed(c.err, record) != c.machine {
			t.Errorf("%+v", c)
		}
	}
}
