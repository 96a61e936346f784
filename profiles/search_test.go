package profiles_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func sweepOf(t *testing.T, config sim.Config, stream bool, sweep profiles.Sweep) (points []results.Point, answer results.SLO) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var err error
		if points, err = sweep.Run(t.Context(), simulated(t, config, stream)); err != nil {
			t.Fatal(err)
		}
	})
	logPoints(t, points)
	return points, sweep.Criteria.Limits.Answer(points)
}

func sent(points []results.Point) (requests int) {
	for _, point := range points {
		requests += point.Sent
	}
	return requests
}

func within(limits results.Limits) results.Criteria {
	return results.Criteria{Limits: limits, MaxFailureRate: 0.01}
}

func TestSearchFindsWhatADenseSweepFinds(t *testing.T) {
	for card, around := range map[string][]int{"a6000": {2, 3}, "a100": {4, 5, 6}, "l40s": {6, 7}} {
		config := pageServer(card)
		config.Jitter, config.Seed = 0.1, -1
		_, dense := sweepOf(t, config, false, profiles.Sweep{BatchSizes: around, Requests: 600, Criteria: criteria})
		config.Seed = 1
		points, answer := sweepOf(t, config, false, profiles.Sweep{MaxBatchSize: 64, Criteria: criteria})
		if near(t, card, answer.Throughput, *dense.Throughput, 0.03**dense.Throughput); sent(points) > 1200 {
			t.Errorf("%s took %d requests", card, sent(points))
		}
	}
}

func TestSearchStopsAtTheLargestBatchSize(t *testing.T) {
	points, answer := sweepOf(t, fixedServer(t), false, profiles.Sweep{MaxBatchSize: 11, Criteria: criteria})
	if last := points[len(points)-1]; last.BatchSize != 11 || answer.Throughput != nil || !strings.Contains(answer.Reason, "up to batch size 11") {
		t.Fatalf("ended at %s with %+v", last.Label(), answer)
	}
	near(t, "at_least", answer.AtLeast, 11, 0.01)
}

func TestSearchSaysWhenOneRequestIsAlreadyTooSlow(t *testing.T) {
	sweep := profiles.Sweep{MaxBatchSize: 64, Criteria: within(results.Limits{results.MeanLatency: 0.5})}
	points, answer := sweepOf(t, fixedServer(t), false, sweep)
	if len(points) != 1 || sent(points) > 12 || answer.AtLeast != nil || !strings.Contains(answer.Reason, "already 1 s at batch size 1") {
		t.Errorf("%d requests gave %+v", sent(points), answer)
	}
}

// fourAtOnce serves four requests at a time in a second each, so 4 a second at most.
// At batch size b ≥ 4 Little's law gives a latency of b/4, and a TTFT of that less 0.63 s.
func fourAtOnce(t *testing.T) sim.Config {
	config := fixedServer(t)
	config.MaxSequences = 4 * 8
	return config
}

func TestSearchKeepsSeveralLimitsTogether(t *testing.T) {
	limits := results.Limits{results.MeanLatency: 3.7, "ttft_mean": 1.5, "tpot_p90": 0.02}
	_, answer := sweepOf(t, fourAtOnce(t), true, profiles.Sweep{MaxBatchSize: 64, Criteria: within(limits)})
	near(t, "batch size", answer.BatchSize, 4*(1.5+0.63), 0.15)
	near(t, "throughput", answer.Throughput, 4, 0.05)
	if answer.Binding != "ttft_mean" {
		t.Errorf("%s binds", answer.Binding)
	}
}

func TestSearchUnderALimitOnITL(t *testing.T) {
	config := pageServer("a100")
	criteria := within(results.Limits{"itl_p75": 0.04})
	_, searched := sweepOf(t, config, true, profiles.Sweep{MaxBatchSize: 64, Criteria: criteria})
	_, dense := sweepOf(t, config, true, profiles.Sweep{BatchSizes: []int{5, 6, 7, 8}, Requests: 60, Criteria: criteria})
	if dense.Throughput == nil || searched.Binding != "itl_p75" {
		t.Fatalf("%+v, %+v", dense, searched)
	}
	near(t, "throughput", searched.Throughput, *dense.Throughput, 0.05**dense.Throughput)
}

func TestSearchOverConstantRatesFindsTheCapacity(t *testing.T) {
	// Constant arrivals meet no queue up to the capacity.
	sweep := profiles.Sweep{Arrival: loadgen.Constant, MaxBatchSize: 64, Expected: time.Second, Criteria: within(results.Limits{results.MeanLatency: 1.2})}
	_, answer := sweepOf(t, fourAtOnce(t), false, sweep)
	near(t, "constant arrivals", answer.Throughput, 4, 0.12)
}

func TestSearchEndsBelowTheLoadThatFails(t *testing.T) {
	sweep := profiles.Sweep{MaxBatchSize: 64, Timeout: 2100 * time.Millisecond, Criteria: criteria}
	_, answer := sweepOf(t, fourAtOnce(t), false, sweep)
	if near(t, "throughput", answer.Throughput, 4, 0.1); answer.Binding != results.BoundByFailures || answer.Requests < results.SureRequests {
		t.Errorf("%s binds, after %d requests", answer.Binding, answer.Requests)
	}
}

func TestSearchResolvesAKnee(t *testing.T) {
	// Forty slots of a second each: the latency is flat up to batch size 40, and the throughput from there on.
	config := fixedServer(t)
	config.MaxSequences = 40 * 8
	for _, jitter := range []float64{0, 0.1} {
		for seed := range int64(3) {
			config.Jitter, config.Seed = jitter, seed
			_, answer := sweepOf(t, config, false, profiles.Sweep{MaxBatchSize: 64, Criteria: within(results.Limits{results.MeanLatency: 1.1})})
			near(t, "throughput", answer.Throughput, 40, 1.2)
		}
	}
	_, listed := sweepOf(t, config, false, profiles.Sweep{BatchSizes: []int{4, 16, 64}, Requests: 200, Criteria: within(results.Limits{results.MeanLatency: 1.1})})
	if *listed.Throughput > 40 || listed.Interval[0] > 40 || listed.Interval[1] < 40 {
		t.Errorf("a coarse sweep gives %v in %v", *listed.Throughput, *listed.Interval)
	}
}
