package loadgen_test

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func TestHangUpsAreCountedApartInEveryLoop(t *testing.T) {
	for _, load := range []loop{
		loadgen.OpenLoop{Rate: 10, Requests: 1000},
		loadgen.ClosedLoop{Workers: 8, Requests: 1000},
		loadgen.Phases{Phases: results.LoadPhases{{From: 10, Rate: 10, Duration: 50 * time.Second}, {BatchSize: 30, Duration: 50 * time.Second}}},
	} {
		o, course := play(t, load, loadgen.Series{Sender: taking(3 * time.Second), HangUp: results.HangUp{Share: 0.1, After: 2 * time.Second}})
		p := o.point
		near(t, "hang-ups", new(float64(p.Cancelled)), float64(p.Requests+p.Cancelled)/10, 1.5)
		near(t, "latency", p.LatencyMean, 3, 1e-6)
		if o.err != nil || !p.Valid || p.Requests < 850 || p.Failed+p.Untimed+len(p.Errors)+len(course.Outages) > 0 {
			t.Errorf("%T: %v, %+v", load, o.err, p)
		}
		for _, sample := range o.samples {
			if sample.Error == results.ClassHungUp {
				near(t, "time to hang up", &sample.Latency, 2, 1e-6)
			}
		}
	}
}

func TestChosenRequestsAreEvenAndFollowNoStride(t *testing.T) {
	for _, block := range []int{2, 10, 50} {
		o, _ := play(t, loadgen.Replay{Offsets: make([]time.Duration, 60*block)}, loadgen.Series{
			Sender: taking(ms), HangUp: results.HangUp{Share: 1 / float64(block), After: time.Second},
		})
		inBlock, odd := map[int]int{}, 0
		for _, sample := range o.samples {
			if sample.Impatient {
				inBlock[sample.Index/block]++
				odd += sample.Index % 2
			}
		}
		if len(inBlock) != 60 || o.point.Untimed != 60 || o.point.Cancelled != 0 || odd < 18 || odd > 42 {
			t.Errorf("one in %d: %d are odd, of %v", block, odd, inBlock)
		}
	}
}

func TestQuickSurvivorsDoNotFlatterTheTimings(t *testing.T) {
	// A fifth of the replies take 6 s and the rest 1 s, so the mean is 2 s. With the survivors it would be 1.56 s.
	random := rand.New(rand.NewPCG(1, 1))
	server := &fakeServer{serve: func(int, int) (time.Duration, results.ErrorClass) {
		if random.IntN(5) == 0 {
			return 6 * time.Second, ""
		}
		return time.Second, ""
	}}
	o, _ := play(t, loadgen.ClosedLoop{Workers: 16, Requests: 8000}, loadgen.Series{Sender: server, HangUp: results.HangUp{Share: 0.5, After: 2 * time.Second}})
	p := o.point
	near(t, "mean latency", p.LatencyMean, 2, 0.1)
	near(t, "hang-ups", new(float64(p.Cancelled)), 800, 80)
	near(t, "timed", new(float64(p.Timed())), 4000, 1)
	// A worker takes 2 s for a patient request and 1.2 s for another, and nine in ten succeed.
	near(t, "throughput", p.Throughput, 16/1.6*0.9, 0.3)
	p.BatchSize = 16
	for _, w := range (&results.Record{Latencies: []results.Point{p}}).Findings() {
		if w.Code == "littles_law" {
			t.Errorf("%+v", w)
		}
	}
}

func TestHangUpClosesTheConnectionAndEndsTheConversation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left := make(chan time.Duration, 8)
		client := newClient(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			began := time.Now()
			if (script{text(0, "a"), 3 * time.Second, finish(0, "stop"), usage(1), done}).ServeHTTP(w, r); r.Context().Err() != nil {
				left <- time.Since(began)
			}
		}), loadgen.Options{Stream: true})
		var samples []results.Sample
		_, err := loadgen.Replay{Offsets: []time.Duration{0}}.Run(t.Context(), loadgen.Series{
			Sender: client, Source: twoTurns, HangUp: results.HangUp{Share: 1, After: time.Second},
			Observe: func(s *results.Sample) error { samples = append(samples, *s); return nil },
		})
		if after := <-left; err != nil || after != time.Second || len(samples) != 1 || samples[0].Error != results.ClassHungUp || samples[0].Failed() {
			t.Errorf("the server saw it leave after %v: %+v, %v", after, samples, err)
		}
	})
}

func TestRequestHangsUpWhileItWaits(t *testing.T) {
	server := taking(3 * time.Second)
	o, _ := play(t, loadgen.Replay{Offsets: make([]time.Duration, 20)}, loadgen.Series{
		Sender: server, MaxInFlight: 1, HangUp: results.HangUp{Share: 0.5, After: time.Second},
	})
	for _, sample := range o.samples[1:] {
		if sample.Impatient != sample.Unsent() || sample.Impatient && sample.Latency != 1 {
			t.Errorf("%+v", sample)
		}
	}
	if p := o.point; p.Cancelled != 10 || p.Requests != 10 || !p.Valid || server.received > 11 {
		t.Errorf("%d received: %+v", server.received, p)
	}
}

func TestHangUpsDoNotHideADeadServer(t *testing.T) {
	o, _ := play(t, loadgen.OpenLoop{Rate: 10, Requests: 10_000}, loadgen.Series{
		Sender: taking(time.Hour), Timeout: 5 * time.Second, HangUp: results.HangUp{Share: 0.5, After: 2 * time.Second},
	})
	if p := o.point; !errors.Is(o.err, loadgen.ErrAllFailed) || p.Failed != p.Requests || p.Requests > 100 {
		t.Errorf("%v: %+v", o.err, p)
	}
}

func TestPointWithOnlyImpatientRequestsIsInvalid(t *testing.T) {
	o, _ := play(t, loadgen.OpenLoop{Rate: 1, Requests: 3}, loadgen.Series{Sender: taking(ms), HangUp: results.HangUp{Share: 1, After: time.Second}})
	if p := o.point; p.Valid || p.Untimed != 3 || p.LatencyMean != nil {
		t.Errorf("%+v", p)
	}
}
