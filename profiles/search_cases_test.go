package profiles_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// queue has slots that each take the same time for every request.
func queue(slots int, seconds float64) virtual.Server {
	return virtual.Server{IdleLatency: seconds, Slots: slots, Slowdown: func(int) float64 { return 1 }}
}

func meanWithin(seconds float64) results.Criteria {
	return within(results.Limits{results.MeanLatency: seconds})
}

func TestSearchOverPoissonRatesAgreesWithQueueingTheory(t *testing.T) {
	for name, c := range map[string]struct {
		server       virtual.Server
		limit, truth float64
	}{
		// The mean wait is ρ/(2(1-ρ)) (Pollaczek-Khinchine).
		"M/D/1": {queue(1, 0.1), 0.15, 5},
		// Half the wait of Erlang's M/M/16 is 0.4 s at a load of 95%.
		"M/D/16": {queue(16, 0.8), 1.2, 19.0},
	} {
		var found []float64
		missed := 0
		for seed := range int64(*trials) {
			s := searchOf(t, c.server, profiles.Sweep{Arrival: loadgen.Poisson, Seed: seed + 1, Criteria: meanWithin(c.limit)})
			if found = append(found, orZero(s.answer.Throughput)); !s.covers(c.truth, 0) {
				missed++
			}
		}
		t.Logf("%s: %d of %d cover %v, median %.3f", name, *trials-missed, *trials, c.truth, median(found))
		if tooOften(missed, *trials, 0.08) || math.Abs(median(found)/c.truth-1) > 0.02+0.1/math.Sqrt(float64(*trials)) {
			t.Errorf("%s: answers %.3f, and %d miss", name, found, missed)
		}
	}
}

// The mocks that people write settle a request's time when it starts.
func TestSearchOnServersThatFixATimeAtItsStart(t *testing.T) {
	for _, name := range []string{"spread", "tail-5x10", "tail-2x20", "log-normal"} {
		server, missed := virtual.Named(name), 0
		server.FixedAtStart = true
		for seed := range int64(*trials) {
			if !searchOf(t, server, profiles.Sweep{Seed: seed + 1, Criteria: criteria}).covers(16/3.7, 0) {
				missed++
			}
		}
		if t.Logf("%s: %d of %d miss", name, missed, *trials); tooOften(missed, *trials, 0.08) {
			t.Fail()
		}
	}
}

func TestSearchUnderALimitOnP99(t *testing.T) {
	server := virtual.Named("spread")
	want := virtual.Truth{Server: server, Percentile: 99, Limit: 4.6, Requests: 50_000}.OverBatchSizes()
	s := searchOf(t, server, profiles.Sweep{Seed: 1, Criteria: within(results.Limits{"latency_p99": 4.6})})
	if !s.covers(want, 0) || s.answer.Requests < 2*299 {
		t.Errorf("%v after %d requests, want %v", s.answer.Interval, s.answer.Requests, want)
	}
}

func TestSearchUnderALimitOnP95(t *testing.T) {
	server := virtual.Named("spread")
	want := virtual.Truth{Server: server, Percentile: 95, Limit: 4.6, Requests: 50_000}.OverBatchSizes()
	s := searchOf(t, server, profiles.Sweep{Seed: 1, Criteria: within(results.Limits{"latency_p95": 4.6})})
	if !s.covers(want, 0) {
		t.Errorf("%v, want %v", s.answer.Interval, want)
	}
}

func TestSearchFindsAPeakBeforeTheLimit(t *testing.T) {
	server := virtual.Server{IdleLatency: 1, Slowdown: func(running int) float64 {
		return 1 + 0.02*float64(running-1) + 0.02*math.Pow(float64(max(running-8, 0)), 2)
	}}
	answer := searchOf(t, server, profiles.Sweep{Criteria: criteria}).answer
	if near(t, "throughput", answer.Throughput, 10/1.26, 0.1); answer.Binding != results.BoundByPeak || math.Abs(*answer.BatchSize-10) > 1 {
		t.Errorf("%s binds at %v", answer.Binding, *answer.BatchSize)
	}
}

func TestACapIsAnAnswerAndNoFault(t *testing.T) {
	s := searchOf(t, virtual.Named("http-429"), profiles.Sweep{Seed: 1, Criteria: criteria})
	record := results.Record{Setup: results.Setup{Search: true}, Latencies: s.points, SLO: &results.SLO{Limit: 3.7}}
	record.Derive()
	if near(t, "batch size", record.SLO.BatchSize, 12, 0); record.SLO.Binding != results.BoundByFailures || record.Faulty() != nil {
		t.Errorf("%s binds, and %+v is at fault", record.SLO.Binding, record.Faulty())
	}
}

// lateEnd keeps each stream open for a second after its last token.
type lateEnd struct{ loadgen.Sender }

func (l lateEnd) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	defer time.Sleep(time.Second)
	return l.Sender.Send(ctx, request)
}

func TestAnswerLeavesOutTimeThatWorkersSpendAfterTheLastToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subject := queue(4, 1).Start(1)
		subject.Sender = lateEnd{subject.Sender}
		points, err := profiles.Sweep{MaxBatchSize: 64, Criteria: criteria}.Run(t.Context(), subject)
		if err != nil {
			t.Fatal(err)
		}
		near(t, "throughput", criteria.Limits.Answer(points).Throughput, 4, 0.08)
	})
}

func TestSearchKeepsToItsTime(t *testing.T) {
	for _, lone := range []float64{3.08, 3.52, 0.002} { // answers at batch sizes 3 and 1.5, and none
		for _, maxTime := range []time.Duration{profiles.DefaultMaxTime, time.Minute} {
			server := virtual.Named("tail-5x10").Slower(lone / 1.48)
			server.Work = virtual.Tail(0.05, 3)
			s := searchOf(t, server, profiles.Sweep{Seed: 1, MaxTime: maxTime, Criteria: criteria})
			if s.took > maxTime || maxTime > time.Minute && s.answer.Throughput == nil && s.answer.AtLeast == nil {
				t.Errorf("%v s alone: %v of %v gave %+v", lone, s.took, maxTime, s.answer)
			}
		}
	}
}

func TestAFinerPrecisionIsReached(t *testing.T) {
	answer := searchOf(t, virtual.Named("tail-5x10"), profiles.Sweep{Seed: 1, Precision: 0.08, MaxTime: 2 * time.Hour, Criteria: criteria}).answer
	if half := (answer.Interval[1] - answer.Interval[0]) / 2 / *answer.Throughput; half > 0.085 || half < 0.04 {
		t.Errorf("±%.1f%%", 100*half)
	}
}

func TestTwiceTheCapacityIsOverloadInAShortWindow(t *testing.T) {
	for seed := range int64(10) {
		s := searchOf(t, queue(8, 1.3), profiles.Sweep{Rates: []float64{3, 12}, Duration: 12 * time.Second, Seed: seed, Criteria: criteria})
		const capacity = 8 / 1.3
		if s.points[0].Overloaded || !s.points[1].Overloaded || *s.answer.Throughput > capacity || s.answer.Interval[1] > 1.1*capacity {
			t.Errorf("seed %d: overloaded %v and %v, %v in %v", seed, s.points[0].Overloaded, s.points[1].Overloaded, *s.answer.Throughput, *s.answer.Interval)
		}
	}
}

func TestListedSweepEndsWhenHalfOfItsRequestsFail(t *testing.T) {
	points, _ := sweepOf(t, fixedServer(t, "error=0.5"), false, profiles.Sweep{BatchSizes: []int{2, 4, 8}, Requests: 40, Criteria: criteria})
	if len(points) != 1 || !strings.Contains(points[0].InvalidReason, "ended early") {
		t.Errorf("%d points, the first invalid for %q", len(points), points[0].InvalidReason)
	}
}

func TestSearchGoesOnFromItsStoredPoints(t *testing.T) {
	stopped := errors.New("stopped")
	for _, arrival := range []loadgen.Arrival{"", loadgen.Poisson} {
		run, err := runfile.Create(t.TempDir(), results.Record{ModelRepo: "m"})
		if err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			subject := virtual.Named("spread").Start(1)
			subject.Run = run
			visits := 0
			sweep := profiles.Sweep{Arrival: arrival, MaxBatchSize: 64, Expected: 1480 * time.Millisecond, Criteria: criteria}
			sweep.OnPoint = func([]results.Point, results.Point) error {
				if visits++; visits == 5 {
					return stopped
				}
				return nil
			}
			earlier, err := sweep.Run(t.Context(), subject)
			if !errors.Is(err, stopped) {
				t.Fatal(err)
			}
			sweep.Earlier = earlier
			points, err := sweep.Run(t.Context(), subject)
			if err != nil {
				t.Fatal(err)
			}
			near(t, "throughput", criteria.Limits.Answer(points).Throughput, map[loadgen.Arrival]float64{"": 4.32, loadgen.Poisson: 4.05}[arrival], 0.15)
			for _, before := range earlier {
				if !slices.ContainsFunc(points, func(p results.Point) bool { return p.Load() == before.Load() && p.Windows[0] == before.Windows[0] }) {
					t.Errorf("%s lost its first window", before.Label())
				}
			}
		})
	}
}
