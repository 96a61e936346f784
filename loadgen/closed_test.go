package loadgen_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// fakeServer answers after the time that serve gives for a request's number and the requests in flight.
type fakeServer struct {
	serve func(number, inFlight int) (time.Duration, results.ErrorClass)

	mu                       sync.Mutex
	received, inFlight, peak int
}

func taking(latency time.Duration) *fakeServer {
	return &fakeServer{serve: func(int, int) (time.Duration, results.ErrorClass) { return latency, "" }}
}

func (f *fakeServer) Send(ctx context.Context, _ loadgen.Request) loadgen.Reply {
	f.mu.Lock()
	f.received++
	f.inFlight++
	f.peak = max(f.peak, f.inFlight)
	latency, class := f.serve(f.received, f.inFlight)
	f.mu.Unlock()
	sent := time.Now()
	select {
	case <-time.After(latency):
	case <-ctx.Done():
		if class = results.ClassCancelled; errors.Is(ctx.Err(), context.DeadlineExceeded) {
			class = results.ClassTimeout
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inFlight--
	return loadgen.Reply{Sent: sent, Sample: results.Sample{Latency: time.Since(sent).Seconds(), Error: class}}
}

type loop interface {
	Run(context.Context, loadgen.Series) (results.Window, error)
}

type outcome struct {
	point             results.Point
	window            results.Window
	samples, measured []results.Sample
	err               error
}

func noPrompt(string, int) loadgen.Request { return loadgen.Request{} }

func drive(t *testing.T, load loop, server *fakeServer) (o outcome) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		tally := results.NewTally(results.Criteria{MaxFailureRate: 0.01})
		o.window, o.err = load.Run(t.Context(), loadgen.Series{
			Sender: server, Source: noPrompt, Timeout: time.Minute,
			Observe: func(sample *results.Sample) error {
				tally.Add(sample)
				o.samples = append(o.samples, *sample)
				return nil
			},
		})
		tally.EndWindow(o.window)
		o.point = tally.Point()
	})
	slices.SortFunc(o.samples, func(a, b results.Sample) int { return cmp.Compare(a.Start, b.Start) })
	o.measured = slices.DeleteFunc(slices.Clone(o.samples), func(s results.Sample) bool { return s.Phase != results.Measured })
	if len(o.samples) != server.received || server.inFlight != 0 {
		t.Errorf("%d requests offered, %d outcomes, %d left in flight", server.received, len(o.samples), server.inFlight)
	}
	return o
}

func TestThroughputIsExactEvenWithFewRequestsAWorker(t *testing.T) {
	for _, load := range []loadgen.ClosedLoop{
		{Workers: 1, Requests: 1}, {Workers: 1, Requests: 5}, {Workers: 32, Requests: 96}, {Workers: 32, Requests: 5},
		{Workers: 7, Requests: 20, Expected: 4 * time.Second}, {Workers: 7, Requests: 20, Expected: time.Nanosecond},
		{Workers: 4, Duration: 9 * time.Second}, {Workers: 1, Duration: time.Second},
	} {
		server := taking(2 * time.Second)
		o := drive(t, load, server)
		near(t, "throughput", o.point.Throughput, float64(load.Workers)/2, 1e-6)
		near(t, "mean latency", o.point.LatencyMean, 2, 1e-9)
		if o.err != nil || server.peak != load.Workers || load.Requests > 0 && o.point.Requests != load.Requests {
			t.Errorf("%+v: %d measured, peak %d, %v", load, o.point.Requests, server.peak, o.err)
		}
		if load.Duration > 0 {
			near(t, "window", new(o.window.Close-o.window.Open), load.Duration.Seconds(), 1e-9)
		}
	}
}

func TestMeasuredRequestsRunUnderFullLoadToTheirEnd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	server := &fakeServer{serve: func(int, int) (time.Duration, results.ErrorClass) {
		return time.Duration(random.ExpFloat64() * float64(time.Second)), ""
	}}
	o := drive(t, loadgen.ClosedLoop{Workers: 16, Requests: 48}, server)
	for _, sample := range o.measured {
		for _, moment := range []float64{sample.Start + 1e-7, sample.Start + sample.Latency - 1e-7} {
			busy := 0
			for _, other := range o.samples {
				if other.Start <= moment && moment < other.Start+other.Latency {
					busy++
				}
			}
			if busy != 16 || !sample.OK() {
				t.Fatalf("request %d (%s) saw %d in flight", sample.Index, sample.Error, busy)
			}
		}
	}
	if len(o.measured) != 48 {
		t.Errorf("%d measured", len(o.measured))
	}
}

func TestWorkersAreSpreadOverOneRequest(t *testing.T) {
	// Without a guess the lone request is 1 s; under load a request is 8 s.
	slowsDown := &fakeServer{serve: func(number, _ int) (time.Duration, results.ErrorClass) {
		return time.Duration(min(number*7-6, 8)) * time.Second, ""
	}}
	for _, server := range []*fakeServer{taking(8 * time.Second), slowsDown} {
		o := drive(t, loadgen.ClosedLoop{Workers: 8, Requests: 24}, server)
		for i := 1; i < len(o.measured); i++ {
			near(t, "gap between starts", new(o.measured[i].Start-o.measured[i-1].Start), 1, 1e-6)
		}
	}
}

func TestColdStartStaysOutOfTheWindow(t *testing.T) {
	server := &fakeServer{serve: func(number, _ int) (time.Duration, results.ErrorClass) {
		if number <= 4 {
			return 10 * time.Second, ""
		}
		return time.Second, ""
	}}
	near(t, "p99", drive(t, loadgen.ClosedLoop{Workers: 4, Requests: 20, Expected: time.Second}, server).point.LatencyP99, 1, 1e-9)
}

func TestAServerThatFailsEverythingEndsTheLoop(t *testing.T) {
	for class, latency := range map[results.ErrorClass]time.Duration{results.ClassServer: ms, results.ClassTimeout: time.Hour} {
		for _, workers := range []int{1, 8} {
			server := &fakeServer{serve: func(int, int) (time.Duration, results.ErrorClass) { return latency, results.ClassServer }}
			o := drive(t, loadgen.ClosedLoop{Workers: workers, Requests: 1000, Expected: 5 * time.Second}, server)
			if !errors.Is(o.err, loadgen.ErrAllFailed) || o.point.Valid || o.point.Errors[class] != o.point.Requests || o.point.Requests == 0 || server.received > 60 {
				t.Errorf("%s at %d: %v after %d requests, %+v", class, workers, o.err, server.received, o.point.Errors)
			}
		}
	}
}

func TestAServerThatShedsLoadIsMeasuredToTheEnd(t *testing.T) {
	server := &fakeServer{serve: func(_, inFlight int) (time.Duration, results.ErrorClass) {
		if inFlight > 3 {
			return 10 * ms, results.ClassRateLimited
		}
		return time.Second, ""
	}}
	o := drive(t, loadgen.ClosedLoop{Workers: 4, Requests: 500}, server)
	if o.err != nil || o.point.Requests != 500 || o.point.Valid || o.point.Failed == 500 {
		t.Errorf("%v, %d of %d failed", o.err, o.point.Failed, o.point.Requests)
	}
}

func TestLoopEndsWithItsContextOrObserver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(5*time.Second, cancel)
		load := loadgen.ClosedLoop{Workers: 3, Duration: time.Hour}
		series := loadgen.Series{Sender: taking(time.Second), Source: noPrompt, Observe: func(*results.Sample) error { return nil }}
		started := time.Now()
		if _, err := load.Run(ctx, series); !errors.Is(err, context.Canceled) || time.Since(started) != 5*time.Second {
			t.Errorf("%v after %v", err, time.Since(started))
		}
		full := errors.New("disk full")
		series.Observe = func(*results.Sample) error { return full }
		if _, err := load.Run(t.Context(), series); !errors.Is(err, full) {
			t.Error(err)
		}
	})
}

func TestAWorkerThatSendsLateIsChargedToTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowSource := func(string, int) loadgen.Request {
			time.Sleep(100 * ms)
			return loadgen.Request{}
		}
		point := collect(t, loadgen.ClosedLoop{Workers: 4, Requests: 400}, taking(time.Second), slowSource)
		low, high := point.ServerRange(results.Throughput)
		near(t, "throughput", &low, 4/1.1, 0.01)
		near(t, "the server's own", &high, 4, 0.02)
	})
}
