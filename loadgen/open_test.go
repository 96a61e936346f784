package loadgen_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func gapsOf(samples []results.Sample) (gaps []float64) {
	for i := 1; i < len(samples); i++ {
		gaps = append(gaps, samples[i].Start-samples[i-1].Start)
	}
	return gaps
}

func TestArrivalsHaveTheirRateAndSpread(t *testing.T) {
	// A gamma distribution of shape k has a relative deviation of 1/√k.
	for arrival, deviation := range map[loadgen.Arrival]float64{loadgen.Constant: 0, loadgen.Poisson: 1, loadgen.Gamma: 2} {
		load := loadgen.OpenLoop{Rate: 200, Arrival: arrival, Burstiness: 0.25, Duration: 20 * time.Second, WarmUp: 2 * time.Second}
		o := drive(t, load, taking(time.Second))
		if o.err != nil || o.point.Requests != 4000 || o.point.Overloaded || !o.point.Valid {
			t.Fatalf("%s: %+v, %v", arrival, o.point, o.err)
		}
		spread, _ := stats.StandardDeviation(gapsOf(o.measured))
		near(t, string(arrival)+" deviation", new(spread*200), deviation, 0.06*deviation+1e-6)
		near(t, "offered", o.point.OfferedRate, 200, 1e-6)
		near(t, "achieved", o.point.AchievedRate, 200, 1e-6)
		near(t, "throughput", o.point.Throughput, 200, 2)
		near(t, "latency", o.point.LatencyP99, 1, 1e-6)
	}
}

func TestArrivalsFollowTheSeed(t *testing.T) {
	gaps := func(seed int64) []float64 {
		return gapsOf(drive(t, loadgen.OpenLoop{Rate: 5, Requests: 30, Seed: seed}, taking(ms)).measured)
	}
	if first := gaps(1); !slices.Equal(first, gaps(1)) || slices.Equal(first, gaps(2)) {
		t.Error("a seed must give its own schedule, every time")
	}
}

func TestRampRisesEvenly(t *testing.T) {
	o := drive(t, loadgen.OpenLoop{Rate: 100, Arrival: loadgen.Ramp, Duration: 10 * time.Second}, taking(ms))
	if len(o.measured) != 500 {
		t.Fatalf("%d arrivals", len(o.measured))
	}
	// At a rate of 10t, 5t² have come by time t.
	for i, sample := range o.measured {
		near(t, "arrival", &sample.Start, math.Sqrt(float64(i)/5), 1e-6)
	}
}

// queueing serves one request at a time, each in a second.
func queueing() *fakeServer {
	var free time.Time
	return &fakeServer{serve: func(int, int) (time.Duration, results.ErrorClass) {
		free = time.Now().Add(max(time.Until(free), 0) + time.Second)
		return time.Until(free), ""
	}}
}

func TestOverloadIsNamedAndCountsWhatWasServed(t *testing.T) {
	o := drive(t, loadgen.OpenLoop{Rate: 2, Arrival: loadgen.Constant, Requests: 50, WarmUp: 2 * time.Second}, queueing())
	if !o.point.Overloaded || o.point.Failed > 0 {
		t.Fatalf("%+v", o.point)
	}
	near(t, "offered", o.point.OfferedRate, 2, 1e-9)
	near(t, "throughput", o.point.Throughput, 1, 1e-9)
}

func TestABusyButStableQueueIsNoOverload(t *testing.T) {
	for seed := range int64(100) {
		if drive(t, loadgen.OpenLoop{Rate: 0.6, Requests: 60, WarmUp: 3 * time.Second, Seed: seed}, queueing()).point.Overloaded {
			t.Errorf("seed %d", seed)
		}
	}
}

func TestNothingCapsTheRequestsInFlight(t *testing.T) {
	server := taking(10 * time.Second)
	drive(t, loadgen.OpenLoop{Rate: 300, Arrival: loadgen.Constant, Duration: 11 * time.Second}, server)
	if server.peak < 3000 {
		t.Errorf("at most %d were in flight", server.peak)
	}
}

func TestOpenLoopEndsAtAServerThatFailsEverything(t *testing.T) {
	failing := &fakeServer{serve: func(int, int) (time.Duration, results.ErrorClass) { return ms, results.ClassServer }}
	if o := drive(t, loadgen.OpenLoop{Rate: 10, Requests: 1000}, failing); !errors.Is(o.err, loadgen.ErrAllFailed) || len(o.samples) > 20 || o.point.Valid {
		t.Errorf("%d requests, %v", len(o.samples), o.err)
	}
}

func TestReplayKeepsItsTimesAndDrains(t *testing.T) {
	o := drive(t, loadgen.Replay{Offsets: []time.Duration{0, 0, 500 * ms, 3 * time.Second}}, taking(5*time.Second))
	if gaps := gapsOf(o.measured); !slices.Equal(gaps, []float64{0, 0.5, 2.5}) || len(o.samples) != 4 {
		t.Errorf("gaps %v of %d samples", gaps, len(o.samples))
	}
	near(t, "throughput", o.point.Throughput, 4.0/8, 1e-9)
}

func collect(t *testing.T, load loop, sender loadgen.Sender, source loadgen.Source) results.Point {
	t.Helper()
	tally := results.NewTally(results.Criteria{})
	window, err := load.Run(t.Context(), loadgen.Series{Sender: sender, Source: source, Observe: func(sample *results.Sample) error {
		tally.Add(sample)
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	tally.EndWindow(window)
	return tally.Point()
}

func TestALateSendIsChargedToTheRequestAndBlamedOnTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowSource := func(string, int) loadgen.Request {
			time.Sleep(300 * ms)
			return loadgen.Request{}
		}
		point := collect(t, loadgen.OpenLoop{Rate: 10, Requests: 20}, taking(time.Second), slowSource)
		near(t, "latency", point.LatencyMean, 1.3, 1e-6)
		near(t, "send lag", point.SendLagP99, 0.3, 1e-6)
		if point.Valid || !point.ClientAtFault() || !strings.Contains(point.InvalidReason, "not the server") {
			t.Errorf("%+v", point)
		}
	})
}

// echo answers in a second with a mark, and keeps the prompts.
type echo struct {
	mark    string
	mu      sync.Mutex
	prompts []string
}

func (e *echo) Send(_ context.Context, request loadgen.Request) loadgen.Reply {
	e.mu.Lock()
	e.prompts = append(e.prompts, request.Prompt)
	e.mu.Unlock()
	reply := loadgen.Reply{Sent: time.Now(), Sample: results.Sample{Latency: 1}}
	if time.Sleep(time.Second); request.KeepText {
		reply.Texts = []string{e.mark}
	}
	return reply
}

// threeTurns appends each reply to the prompt, and thinks for 3 s.
func threeTurns(history string) loadgen.Request {
	request := loadgen.Request{Prompt: history}
	if len(history) < 2 {
		request.Next = func(reply string) (loadgen.Request, time.Duration) {
			return threeTurns(history + reply), 3 * time.Second
		}
	}
	return request
}

func TestConversationsThinkAndStayOnTheirReplica(t *testing.T) {
	// A conversation is three requests of a second and two pauses of 3 s.
	for throughput, load := range map[float64]loop{
		4 * 3.0 / 9: loadgen.ClosedLoop{Workers: 4, Requests: 240},
		2 * 3:       loadgen.OpenLoop{Rate: 2, Arrival: loadgen.Constant, Requests: 80, WarmUp: 9 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b := &echo{mark: "a"}, &echo{mark: "b"}
			point := collect(t, load, loadgen.Replicas(a, b), func(string, int) loadgen.Request { return threeTurns("") })
			near(t, "throughput", point.Throughput, throughput, 0.02*throughput)
			near(t, "latency", point.LatencyMean, 1, 1e-6)
			near(t, "think", &point.ThinkMean, 2, 0.05)
			for _, replica := range []*echo{a, b} {
				seen := slices.Compact(slices.Sorted(slices.Values(replica.prompts)))
				if !slices.Equal(seen, []string{"", replica.mark, replica.mark + replica.mark}) {
					t.Errorf("replica %s got %q", replica.mark, seen)
				}
			}
		})
	}
}

func TestMildOverloadIsSeenUnderEvenArrivalsAndBurstsAreNone(t *testing.T) {
	if !drive(t, loadgen.OpenLoop{Rate: 1.03, Arrival: loadgen.Constant, Requests: 200, WarmUp: 2 * time.Second}, queueing()).point.Overloaded {
		t.Error("3% over the capacity passed")
	}
	for seed := range int64(30) {
		if drive(t, loadgen.OpenLoop{Rate: 0.5, Arrival: loadgen.Gamma, Burstiness: 0.1, Requests: 200, Seed: seed}, queueing()).point.Overloaded {
			t.Errorf("bursts of seed %d at half the capacity", seed)
		}
	}
}

// turnCounter reports a conversation's turn, from 0, as the prompt's tokens.
type turnCounter struct{ echo }

func (c *turnCounter) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	reply := c.echo.Send(ctx, request)
	reply.Sample.InputTokens = new(len(request.Prompt))
	return reply
}

func TestEveryBatchSizeMeasuresTheSameMixOfTurns(t *testing.T) {
	for _, workers := range []int{1, 3, 30} {
		synctest.Test(t, func(t *testing.T) {
			load := loadgen.ClosedLoop{Workers: workers, Requests: 29, Turns: 3}
			point := collect(t, load, &turnCounter{echo{mark: "a"}}, func(string, int) loadgen.Request { return threeTurns("") })
			if near(t, "mean turn", point.InputTokensMean, 1, 0.1); point.Requests != 30 {
				t.Errorf("%d requests", point.Requests)
			}
		})
	}
}

func TestAReplayedTurnWaitsForItsTimeAndForTheReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The turns are planned for 0, 1, 5 and 10 s, and each takes 3 s.
		gaps := []time.Duration{0, time.Second, 4 * time.Second, 5 * time.Second}
		var turn func(i int) loadgen.Request
		turn = func(i int) loadgen.Request {
			request := loadgen.Request{Prompt: "a", Gap: gaps[i]}
			if i+1 < len(gaps) {
				request.Next = func(string) (loadgen.Request, time.Duration) { return turn(i + 1), 0 }
			}
			return request
		}
		var starts []string
		_, err := loadgen.Replay{Offsets: []time.Duration{0}}.Run(t.Context(), loadgen.Series{
			Sender: newClient(t, script{3 * time.Second, text(0, "a"), finish(0, "stop"), usage(1), done}, loadgen.Options{}),
			Source: func(string, int) loadgen.Request { return turn(0) },
			Observe: func(s *results.Sample) error {
				starts = append(starts, fmt.Sprintf("%.1f %t", s.Start, s.Phase == results.Measured))
				return nil
			},
		})
		if got := strings.Join(starts, ", "); err != nil || got != "0.0 true, 3.0 true, 6.0 true, 10.0 true" {
			t.Errorf("got %s, %v", got, err)
		}
	})
}
