package loadgen_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// relayed starts each loop as soon as the one before has Cooled, and calls between first.
func relayed(t *testing.T, server *fakeServer, between func(*loadgen.Relay), loops ...loop) (points []results.Point) {
	t.Helper()
	relay, points := new(loadgen.Relay), make([]results.Point, len(loops))
	var running sync.WaitGroup
	for i, each := range loops {
		cooled, tally := make(chan struct{}), results.NewTally(results.Criteria{})
		running.Go(func() {
			window, err := each.Run(t.Context(), loadgen.Series{
				Sender: server, Source: noPrompt, Relay: relay,
				Observe: func(sample *results.Sample) error { tally.Add(sample); return nil },
				Reached: func(milestone loadgen.Milestone) {
					if milestone == loadgen.Cooled {
						close(cooled)
					}
				},
			})
			if err != nil {
				t.Error(err)
			}
			tally.EndWindow(window)
			points[i] = tally.Point()
		})
		if <-cooled; i < len(loops)-1 {
			between(relay)
		}
	}
	relay.Release()
	running.Wait()
	return points
}

func TestARelayedLoadCountsEachRequestOnceAndKeepsItsRate(t *testing.T) {
	closed := func(workers int) loop {
		return loadgen.ClosedLoop{Workers: workers, Requests: 80, Expected: time.Second}
	}
	open := func(rate float64) loop {
		return loadgen.OpenLoop{Rate: rate, Arrival: loadgen.Constant, Requests: 80, WarmUp: time.Second}
	}
	for _, at := range []func(int) loop{closed, func(load int) loop { return open(float64(load)) }} {
		synctest.Test(t, func(t *testing.T) {
			server, loads, sent := taking(time.Second), []int{4, 4, 8, 2}, 0
			for i, point := range relayed(t, server, func(*loadgen.Relay) {}, at(4), at(4), at(8), at(2)) {
				if sent += point.Sent; point.Requests < 79 || *point.Throughput < 0.98*float64(loads[i]) || *point.Throughput > 1.01*float64(loads[i]) {
					t.Errorf("load %d: %d requests at %v a second", loads[i], point.Requests, *point.Throughput)
				}
			}
			if sent != server.received || server.peak > 9 || server.inFlight != 0 {
				t.Errorf("%d samples for %d requests, %d at once, %d left", sent, server.received, server.peak, server.inFlight)
			}
		})
	}
}

func TestASlowRequestIsTimedToItsEndBesideLaterLoops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fakeServer{serve: func(number, _ int) (time.Duration, results.ErrorClass) {
			return map[bool]time.Duration{false: time.Second, true: 41 * time.Second}[number == 20], ""
		}}
		each, started := loadgen.ClosedLoop{Workers: 4, Requests: 40, Expected: time.Second}, time.Now()
		points := relayed(t, server, func(*loadgen.Relay) {}, each, each, each)
		if *points[0].LatencyMean != 2 || *points[1].LatencyMean != 1 || time.Since(started) > 50*time.Second {
			t.Errorf("means of %v and %v s after %v", *points[0].LatencyMean, *points[1].LatencyMean, time.Since(started))
		}
	})
}

func TestDrainSendsNothingUntilTheBacklogIsSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := taking(10 * time.Second)
		each := loadgen.OpenLoop{Rate: 3, Arrival: loadgen.Constant, Requests: 40}
		relayed(t, server, func(relay *loadgen.Relay) {
			relay.Drain(5)
			synctest.Wait()
			if server.inFlight != 5 {
				t.Errorf("%d in flight", server.inFlight)
			}
		}, each, each)
	})
}

func TestWorkersThatStartTogetherStayInStep(t *testing.T) {
	o := drive(t, loadgen.ClosedLoop{Workers: 4, Requests: 8, Expected: time.Second, Together: true}, taking(time.Second))
	for _, sample := range o.samples {
		if sample.Start != float64(int(sample.Start)) {
			t.Errorf("a request started at %v s", sample.Start)
		}
	}
}
