package profiles_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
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
	var runs, landed, covered int
	for card, around := range map[string][]int{"a6000": {2, 3}, "a100": {4, 5, 6}, "h100": {11, 12, 13, 14}} {
		config := pageServer(card)
		config.Jitter, config.Seed = 0.1, -1
		_, dense := sweepOf(t, config, false, profiles.Sweep{BatchSizes: around, Requests: 100 * *trials, Criteria: criteria})
		truth := *dense.Throughput
		var near, inside, most int
		var worst float64
		for seed := range *trials {
			config.Seed = int64(seed)
			points, answer := sweepOf(t, config, false, profiles.Sweep{MaxBatchSize: 64, Criteria: criteria})
			if answer.Interval == nil || sent(points) > 600 {
				t.Errorf("%s, seed %d: %d requests gave %+v", card, seed, sent(points), answer)
				continue
			}
			off := math.Abs(*answer.Throughput/truth - 1)
			if off <= 0.03 {
				near++
			}
			if answer.Interval[0] <= truth && truth <= answer.Interval[1] {
				inside++
			}
			most, worst = max(most, sent(points)), max(worst, off)
		}
		t.Logf("%s: of %d searches %d within 3%% of %.3f (worst %.1f%%), %d intervals cover it, at most %d requests",
			card, *trials, near, truth, 100*worst, inside, most)
		runs, landed, covered = runs+*trials, landed+near, covered+inside
	}
	if min(landed, covered)*10 < runs*9 {
		t.Errorf("of %d searches, %d landed within 3%% and %d covered the truth", runs, landed, covered)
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

func TestSearchOverConstantRatesFindsTheCapacity(t *testing.T) {
	// Constant arrivals meet no queue up to the capacity.
	sweep := profiles.Sweep{Arrival: loadgen.Constant, MaxBatchSize: 64, Expected: time.Second, Criteria: within(results.Limits{results.MeanLatency: 1.2})}
	_, answer := sweepOf(t, fourAtOnce(t), false, sweep)
	near(t, "constant arrivals", answer.Throughput, 4, 0.12)
}

// oneAtATime serves each request in a second, in order.
type oneAtATime struct {
	mu   sync.Mutex
	free time.Time
}

func (q *oneAtATime) Send(context.Context, loadgen.Request) loadgen.Reply {
	q.mu.Lock()
	latency := max(time.Until(q.free), 0) + time.Second
	q.free = time.Now().Add(latency)
	q.mu.Unlock()
	defer time.Sleep(latency)
	return loadgen.Reply{Sent: time.Now(), Sample: results.Sample{Latency: latency.Seconds()}}
}

func TestSearchOverPoissonRatesAgreesWithQueueingTheory(t *testing.T) {
	// The mean wait is ρ/(2(1-ρ)) (Pollaczek-Khinchine), so a latency of 1.5 s means 0.5 requests/s.
	const truth = 0.5
	sweep := profiles.Sweep{Arrival: loadgen.Poisson, MaxBatchSize: 64, Expected: time.Second, Criteria: within(results.Limits{results.MeanLatency: 1.5})}
	var found []float64
	covered, runs := 0, 3**trials
	for seed := range runs {
		synctest.Test(t, func(t *testing.T) {
			sweep.Seed = int64(seed)
			points, err := sweep.Run(t.Context(), profiles.Subject{Sender: new(oneAtATime), Source: func(string, int) loadgen.Request { return loadgen.Request{} }})
			answer := sweep.Criteria.Limits.Answer(points)
			if err != nil || answer.Throughput == nil || sent(points) > 2000 {
				t.Fatalf("seed %d: %d requests gave %+v, %v", seed, sent(points), answer, err)
			}
			if found = append(found, *answer.Throughput); answer.Interval != nil && answer.Interval[0] <= truth && truth <= answer.Interval[1] {
				covered++
			}
		})
	}
	slices.Sort(found)
	t.Logf("%d of %d intervals cover the truth; nine in ten answers are from %.3f to %.3f", covered, runs, found[runs/20], found[runs-1-runs/20])
	if near(t, "median answer", &found[runs/2], truth, 0.015); covered*100 < runs*80 {
		t.Errorf("%d of %d intervals cover the truth", covered, runs)
	}
}

func TestSearchEndsBelowTheLoadThatFails(t *testing.T) {
	sweep := profiles.Sweep{MaxBatchSize: 64, Timeout: 2100 * time.Millisecond, Criteria: criteria}
	points, answer := sweepOf(t, fourAtOnce(t), false, sweep)
	if answer.Throughput != nil || !slices.ContainsFunc(points, func(p results.Point) bool { return !p.Valid }) {
		t.Fatalf("%+v", answer)
	}
	near(t, "at_least", answer.AtLeast, 4, 0.1)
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
	near(t, "the upper end of a coarse sweep's interval", &listed.Interval[1], 40, 1.2)
}
