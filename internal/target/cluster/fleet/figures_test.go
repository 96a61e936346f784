package fleet_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func measure(t *testing.T, config sim.Config, workers int, sweep profiles.Sweep) (points []results.Point) {
	synctest.Test(t, func(t *testing.T) { points = newRig(t, config, workers).sweep(sweep) })
	return points
}

func TestWorkersGiveOneWorkersFigures(t *testing.T) {
	var trace []time.Duration
	for i := range 40 {
		trace = append(trace, time.Duration(i/4)*4*time.Second+time.Duration(i%4)*130*time.Millisecond)
	}
	for name, sweep := range map[string]profiles.Sweep{
		"closed":     {BatchSizes: []int{1, 2, 5, 16}, Requests: 48, Expected: 2 * time.Second},
		"unforeseen": {BatchSizes: []int{12}, Requests: 48},
		"timed":      {BatchSizes: []int{4}, Duration: 40 * time.Second},
		"turns":      {BatchSizes: []int{6}, Requests: 70, Turns: 3},
		"poisson":    {Rates: []float64{0.3, 1}, Requests: 50, Seed: 3, Expected: 2 * time.Second},
		"overloaded": {Rates: []float64{4}, Arrival: loadgen.Constant, Requests: 80, Expected: 2 * time.Second},
		"ramp":       {Rates: []float64{1}, Arrival: loadgen.Ramp, Requests: 30},
		"open turns": {Rates: []float64{0.2}, Requests: 15, Turns: 2, Expected: 2 * time.Second},
		"replay":     {Trace: trace},
		// The planned turns end early, and those that come later are measured all the same.
		"replayed turns": {Trace: trace[:9], TraceTurns: trace[:9], Turns: 2},
	} {
		t.Run(name, func(t *testing.T) {
			config := pageServer()
			if name == "overloaded" {
				config.MaxSequences = 32
			}
			alone := measure(t, config, 1, sweep)
			if alone[0].Overloaded != (name == "overloaded") {
				t.Fatalf("%+v", alone[0])
			}
			if replayed := len(sweep.Trace) + len(sweep.TraceTurns); replayed > 0 && alone[0].Requests != replayed {
				t.Fatalf("%d of %d requests were measured", alone[0].Requests, replayed)
			}
			for _, workers := range []int{2, 3} {
				points := measure(t, config, workers, sweep)
				if len(points) != len(alone) {
					t.Fatalf("%d workers measured %d points of %d", workers, len(points), len(alone))
				}
				for i, want := range alone {
					got, what := points[i], fmt.Sprintf("%d workers at %s", workers, want.Label())
					if !got.Valid || got.Overloaded != want.Overloaded || got.Windows[0].Workers != workers ||
						sweep.Duration == 0 && got.Requests != want.Requests {
						t.Errorf("%s: %+v, want %+v", what, got, want)
					}
					within(t, what+", throughput", got.Throughput, *want.Throughput, 0.03)
					within(t, what+", latency", got.LatencyMean, *want.LatencyMean, 0.03)
					within(t, what+", prompts", got.InputTokensMean, *want.InputTokensMean, 0.03)
				}
			}
		})
	}
}

func TestWorkersShareTheCapAndTheHangUps(t *testing.T) {
	// Six slots finish 6 requests a second, and the quarter that leave at once take none of that.
	sweep := profiles.Sweep{
		Rates: []float64{16}, Arrival: loadgen.Constant, Requests: 240, Timeout: time.Hour,
		MaxInFlight: 6, HangUp: results.HangUp{Share: 0.25, After: time.Millisecond},
	}
	point := measure(t, fixedServer(), 3, sweep)[0]
	within(t, "capacity", point.Capacity, 6, 0.05)
	within(t, "hang-ups", new(float64(point.Cancelled)), 60, 0.02)
	if !point.Valid || !point.Overloaded || point.Failed > 0 || point.Requests+point.Cancelled != 240 {
		t.Errorf("%+v", point)
	}
}

func TestWorkersFindOneWorkersAnswer(t *testing.T) {
	config := pageServer()
	config.Jitter, config.Seed = 0.1, 1
	search := profiles.Sweep{MaxBatchSize: 64, Expected: 2 * time.Second}
	want := criteria.Limits.Answer(measure(t, config, 1, search))
	points := measure(t, config, 3, search)
	within(t, "the answer", criteria.Limits.Answer(points).Throughput, *want.Throughput, 0.03)
	if points[0].Requests > 20 {
		t.Errorf("a point far from the limit took %d requests", points[0].Requests)
	}
}

func TestSavedSamplesInterleaveAndReproduceThePoint(t *testing.T) {
	run, err := runfile.Create(t.TempDir(), results.Record{ModelRepo: "m"})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		_, subject := newRig(t, fixedServer(), 3).lead()
		subject.Run = run
		points, err := profiles.Sweep{BatchSizes: []int{5}, Requests: 23, Expected: time.Second, Criteria: criteria}.Run(t.Context(), subject)
		if err != nil || points[0].Requests != 23 {
			t.Fatal(points, err)
		}
		within(t, "throughput", points[0].Throughput, 5, 1e-6)
		tally, index := results.NewTally(criteria), 0
		for sample, err := range run.Samples("batch-5") {
			// Five workers of one second each, evenly spread, start one request every 0.2 s.
			if err != nil || sample.Index != index || !cmp.Equal(sample.Start, 0.2*float64(index), cmpopts.EquateApprox(0, 1e-6)) {
				t.Fatalf("sample %d is %+v, %v", index, sample, err)
			}
			tally.Add(sample)
			index++
		}
		tally.EndWindow(points[0].Windows[0])
		again := tally.Point()
		if again.BatchSize = 5; !cmp.Equal(points[0], again, cmpopts.EquateEmpty()) {
			t.Error(cmp.Diff(points[0], again))
		}
	})
}

func TestSlowBucketStallsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fixedServer(), 2)
		time.AfterFunc(10*time.Second, func() { r.links[1].set(false, 4*time.Second) })
		time.AfterFunc(20*time.Second, func() { r.links[1].set(true, time.Second) })
		time.AfterFunc(30*time.Second, func() { r.links[1].set(false, 0) })
		point := r.sweep(profiles.Sweep{BatchSizes: []int{4}, Requests: 160, Expected: time.Second})[0]
		if within(t, "throughput", point.Throughput, 4, 1e-6); !point.Valid || point.Requests != 160 {
			t.Errorf("%+v", point)
		}
	})
}

func TestServerThatFailsEverythingEndsTheSweep(t *testing.T) {
	for _, kind := range []sim.FaultKind{sim.FaultError, sim.FaultHang} {
		for _, sweep := range []profiles.Sweep{{BatchSizes: []int{4, 8}}, {Rates: []float64{2, 4}}} {
			sweep.Requests, sweep.Timeout = 500, 5*time.Second
			points := measure(t, fixedServer(sim.Fault{Kind: kind, After: 6}), 3, sweep)
			if len(points) != 1 || points[0].Failed == 0 || points[0].Failed > 20 || points[0].ClientAtFault() {
				t.Fatalf("%s: %+v", kind, points)
			}
			mentions(t, points[0].InvalidReason, "ended early")
		}
	}
}

func TestServerThatFailsSomeHasItsPointMeasuredInFull(t *testing.T) {
	points := measure(t, fixedServer(sim.Fault{Kind: sim.FaultRateLimit, Share: 0.9}), 2, profiles.Sweep{BatchSizes: []int{6}, Requests: 200})
	if len(points) != 1 || points[0].Requests != 200 {
		t.Errorf("%+v", points)
	}
}

func TestFleetOverMinIO(t *testing.T) {
	testbed.Setenv(t, testbed.StartMinIO(t).Env())
	bucket, err := s3.New("fleet", slog.New(slog.DiscardHandler))
	if err == nil {
		err = bucket.MakeBucket(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, sim.Config{TTFT: 300 * time.Millisecond}, 2)
	r.stores[0], r.stores[1] = bucket, bucket
	point := r.sweep(profiles.Sweep{BatchSizes: []int{4}, Requests: 24, Expected: 300 * time.Millisecond})[0]
	if point.Requests != 24 || point.Failed > 0 || point.Windows[0].LostWorker != "" || !slices.Equal(r.takers["batch-4/11"], []int{1}) {
		t.Fatalf("%+v from %v", point, r.takers)
	}
	// Little's law holds on a machine of any speed, and only if both workers' samples arrived.
	within(t, "requests in flight", new(*point.Throughput**point.LatencyMean), 4, 0.25)
	if keys, err := bucket.List(t.Context(), "runs/"); err != nil || len(keys) > 4 {
		t.Errorf("the bucket keeps %v, %v", keys, err)
	}
}
