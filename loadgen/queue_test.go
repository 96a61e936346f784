package loadgen_test

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// play runs a loop on virtual time, also through a timeline. The samples are in order of index, which must have no gaps.
func play(t *testing.T, load loop, series loadgen.Series) (o outcome, course results.Course) {
	t.Helper()
	criteria := results.Criteria{MaxFailureRate: 0.01, Limits: results.Limits{results.MeanLatency: 2}}
	plan := results.TimelinePlan{Criteria: criteria, Slice: 10 * time.Second}
	if phases, ok := load.(loadgen.Phases); ok {
		plan.Phases = phases.Phases
	}
	tally, timeline := results.NewTally(criteria), results.NewTimeline(plan)
	if series.Timeout = cmp.Or(series.Timeout, time.Hour); series.Source == nil {
		series.Source = noPrompt
	}
	series.Observe = func(sample *results.Sample) error {
		tally.Add(sample)
		timeline.Add(sample)
		o.samples = append(o.samples, *sample)
		return nil
	}
	synctest.Test(t, func(t *testing.T) { o.window, o.err = load.Run(t.Context(), series) })
	tally.EndWindow(o.window)
	timeline.End(o.window)
	o.point = tally.Point()
	slices.SortFunc(o.samples, func(a, b results.Sample) int { return cmp.Compare(a.Index, b.Index) })
	for i, sample := range o.samples {
		if sample.Index != i || sample.SendLag > 1e-6 {
			t.Fatalf("sample %d is %+v", i, sample)
		}
	}
	return o, timeline.Course()
}

func TestCapGivesTheWaitOfAnMD1Queue(t *testing.T) {
	// By Pollaczek and Khinchine, the mean wait is ρ/(2(1-ρ)) service times.
	server := taking(time.Second)
	o, _ := play(t, loadgen.OpenLoop{Rate: 0.5, Requests: 20_000, WarmUp: time.Minute}, loadgen.Series{Sender: server, MaxInFlight: 1})
	p := o.point
	near(t, "wait", p.QueuedMean, 0.5, 0.04)
	near(t, "latency", p.LatencyMean, 1+*p.QueuedMean, 1e-6)
	near(t, "in flight", p.InFlight, 0.5, 0.001)
	near(t, "client lag", p.ClientLag, 0, 1e-6)
	if o.err != nil || server.peak != 1 || !p.Valid || p.Overloaded || p.ClientError != nil {
		t.Errorf("peak %d, %v: %+v", server.peak, o.err, p)
	}
}

func TestCapBelowTheRateIsAnOverload(t *testing.T) {
	// Four slots finish 4 requests a second of 8, so each four wait 0.5 s longer than the four before.
	server := taking(time.Second)
	o, _ := play(t, loadgen.OpenLoop{Rate: 8, Arrival: loadgen.Constant, Requests: 400}, loadgen.Series{Sender: server, MaxInFlight: 4})
	for i, sample := range o.samples[:400] {
		near(t, "wait", &sample.Queued, float64(i/4)/2, 1e-6)
	}
	p := o.point
	near(t, "offered", p.OfferedRate, 8, 1e-6)
	near(t, "achieved", p.AchievedRate, 4, 1e-6)
	near(t, "capacity", p.Capacity, 4, 0.1)
	near(t, "in flight", p.InFlight, 4, 0.1)
	if o.err != nil || server.peak != 4 || !p.Valid || !p.Overloaded || p.ClientError != nil {
		t.Errorf("peak %d, %v: %+v", server.peak, o.err, p)
	}
	record := results.Record{Rates: []results.Point{p}}
	if found := record.Diagnose(); len(found) != 1 || found[0].Cause != results.CauseInFlightCap {
		t.Errorf("diagnoses %+v", found)
	}
}

func TestWaitIsPartOfTTFT(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last results.Sample
		_, err := loadgen.Replay{Offsets: []time.Duration{0, 0}}.Run(t.Context(), loadgen.Series{
			Sender: newClient(t, script{100 * ms, text(0, "a"), 200 * ms, text(0, "b"), finish(0, "length"), usage(2), done}, loadgen.Options{Stream: true}),
			Source: noPrompt, MaxInFlight: 1, Observe: func(s *results.Sample) error { last = *s; return nil },
		})
		if err != nil {
			t.Fatal(err)
		}
		figures{ttft: 0.4, latency: 0.6, tpot: []float64{0.2}, tokens: 2, source: results.TokensFromUsage}.check(t, last)
	})
}

func TestWaitingRequestHoldsNoPromptAndTimesOutUnsent(t *testing.T) {
	var built atomic.Int64
	server := &fakeServer{serve: func(number, _ int) (time.Duration, results.ErrorClass) {
		if int(built.Load()) != number && number <= 4 {
			t.Errorf("%d prompts were built when request %d went out", built.Load(), number)
		}
		return time.Second, ""
	}}
	// Of a burst of 30, four go out within the timeout. The replay goes on.
	o, course := play(t, loadgen.Replay{Offsets: append(make([]time.Duration, 30), time.Minute)}, loadgen.Series{
		Sender: server, MaxInFlight: 1, Timeout: 3500 * ms,
		Source: func(string, int) loadgen.Request { built.Add(1); return loadgen.Request{Class: "chat"} },
	})
	for i, sample := range o.samples[:30] {
		near(t, "latency", &sample.Latency, map[bool]float64{true: float64(i + 1), false: 3.5}[i < 4], 1e-9)
		if sample.Unsent() != (i > 3) || (sample.Error == results.ClassTimeout) != (i > 3) || sample.Class != "chat" {
			t.Errorf("%+v", sample)
		}
	}
	if o.err != nil || server.received != 5 || o.point.Failed != 26 || o.point.ClientAtFault() || len(course.Outages) > 0 {
		t.Errorf("%d received, %v, outages %v: %+v", server.received, o.err, course.Outages, o.point)
	}
}

func TestOnlyAServerThatHangsHasAnOutageUnderACap(t *testing.T) {
	phases := loadgen.Phases{Arrival: loadgen.Constant, Phases: results.LoadPhases{{From: 4, Rate: 4, Duration: time.Minute}, {From: 1, Rate: 1, Duration: time.Minute}}}
	series := loadgen.Series{Sender: taking(time.Second), MaxInFlight: 2, Timeout: 10 * time.Second, MaxOutage: time.Hour}
	o, course := play(t, phases, series)
	if o.err != nil || o.point.Failed == 0 || len(course.Outages) > 0 || course.Phases[0].Requests != 240 || course.Phases[1].Requests != 60 {
		t.Errorf("%v, %d failed, outages %+v", o.err, o.point.Failed, course.Outages)
	}
	// Six requests hang, two at a time for 10 s each.
	series.Sender = &fakeServer{serve: func(number, _ int) (time.Duration, results.ErrorClass) {
		if number > 10 && number <= 16 {
			return time.Hour, ""
		}
		return 100 * ms, ""
	}}
	phases.Phases = phases.Phases[1:]
	if _, course = play(t, phases, series); len(course.Outages) != 1 {
		t.Fatalf("outages %+v", course.Outages)
	}
	near(t, "start", &course.Outages[0].Start, 10, 0.01)
	near(t, "end", new(course.Outages[0].End()), 40, 0.01)
}

func twoTurns(string, int) loadgen.Request {
	return loadgen.Request{Next: func(string) (loadgen.Request, time.Duration) { return loadgen.Request{}, 500 * ms }}
}

func TestLaterTurnsWaitInOrderOfDueTime(t *testing.T) {
	o, _ := play(t, loadgen.Replay{Offsets: []time.Duration{0, 250 * ms, 1750 * ms}}, loadgen.Series{Sender: taking(time.Second), Source: twoTurns, MaxInFlight: 1})
	var got [][2]float64
	for _, sample := range o.samples {
		got = append(got, [2]float64{sample.Start, sample.Queued})
	}
	if want := [][2]float64{{0, 0}, {0.25, 0.75}, {1.5, 0.5}, {1.75, 1.25}, {2.5, 1.5}, {4.5, 0.5}}; !slices.Equal(got, want) {
		t.Errorf("starts and waits are %v, want %v", got, want)
	}
}

func TestSharesDivideTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := func(index, most int) (peak int, err error) {
			server := taking(time.Second)
			_, err = loadgen.Replay{Offsets: make([]time.Duration, 30)}.Run(t.Context(), loadgen.Series{
				Sender: server, Source: noPrompt, MaxInFlight: most, Share: &loadgen.Share{Index: index, Count: 3, Origin: time.Now()},
				Observe: func(*results.Sample) error { return nil },
			})
			return server.peak, err
		}
		for index, want := range []int{3, 2, 2} {
			if peak, err := run(index, 7); peak != want || err != nil {
				t.Errorf("share %d had %d in flight, %v", index, peak, err)
			}
		}
		if _, err := run(2, 2); err == nil {
			t.Error("a share without a slot ran")
		}
	})
}

func TestStoppingCallsOffTheWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		time.AfterFunc(1500*ms, stop)
		server, classes := taking(time.Second), map[results.ErrorClass]int{}
		_, err := loadgen.Replay{Offsets: make([]time.Duration, 10)}.Run(ctx, loadgen.Series{
			Sender: server, Source: noPrompt, MaxInFlight: 1, Observe: func(s *results.Sample) error { classes[s.Error]++; return nil },
		})
		if err == nil || server.received != 2 || classes[""] != 1 || classes[results.ClassCancelled] != 9 {
			t.Errorf("%d received, %v, %v", server.received, classes, err)
		}
	})
}
