package fleet_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// overTime is what a run showed. Its times count from the first slice's start.
type overTime struct {
	results.Record
	point results.Point
	// lateness is the longest that a slice was announced after its end.
	lateness, took float64
}

func phased(t *testing.T, list string) profiles.Sweep {
	sweep := profiles.Sweep{Arrival: loadgen.Constant, Slice: 5 * time.Second, Expected: time.Second, GivenWarmUp: new(4 * time.Second)}
	for text := range strings.SplitSeq(list, ",") {
		phase, err := results.ParsePhase(text)
		if err != nil {
			t.Fatal(err)
		}
		sweep.Phases = append(sweep.Phases, phase)
	}
	return sweep
}

// runOverTime calls arrange before the load, whose window opens about 5 s later: a second's notice, and the warm-up.
func runOverTime(t *testing.T, workers int, sweep profiles.Sweep, arrange func(*rig)) (run overTime) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fixedServer(), workers)
		_, subject := r.lead()
		sweep.Criteria = criteria
		sweep.OnCourse = func(course results.Course) error {
			run.AddCourse(course)
			for _, slice := range course.Slices {
				run.lateness = max(run.lateness, time.Since(course.Origin).Seconds()-*slice.Start-slice.Seconds)
			}
			return nil
		}
		if arrange != nil {
			arrange(r)
		}
		points, err := sweep.Run(t.Context(), subject)
		if err != nil || len(points) != 1 {
			t.Fatal(points, err)
		}
		run.point, run.took = points[0], time.Since(run.SlicesFrom).Seconds()
		if opened := run.point.Windows[0].Origin.Add(time.Duration(run.point.Windows[0].Open * 1e9)); opened.Sub(run.SlicesFrom).Abs() > time.Millisecond {
			t.Errorf("the window opened at %v, and its slices at %v", opened, run.SlicesFrom)
		}
	})
	return run
}

func requests(points []results.Point) (counts []int) {
	for _, point := range points {
		counts = append(counts, point.Requests)
	}
	return counts
}

// A request takes one second, so a batch size is also a rate. No batch size falls at the very moment that a request ends.
func TestWorkersGiveOneWorkersPhasesAndSlices(t *testing.T) {
	for list, want := range map[string]string{
		"2/s:10s,8/s:10s,2/s..6/s:20s": "[20 80 80]",
		"2:10s,5:10s,7:9.99s,2:10s":    "[20 50 70 20]",
		"1:60s":                        "[60]",
		"3/s:10s,0/s:20s,4:10s":        "[30 0 40]",
		"4:9.99s,0/s:10s":              "[40 0]",
		"4/s:10s,0.05/s:20s":           "[40 1]",
	} {
		alone := runOverTime(t, 1, phased(t, list), nil)
		for _, workers := range []int{1, 2, 3} {
			what, got := fmt.Sprintf("%s from %d workers", list, workers), runOverTime(t, workers, phased(t, list), nil)
			if counts := fmt.Sprint(requests(got.Phases)); counts != want || !got.point.Valid || got.point.Windows[0].Open != 4 {
				t.Errorf("%s: phases of %s requests, want %s: %+v", what, counts, want, got.point)
			}
			if counts, want := fmt.Sprint(requests(got.Slices)), fmt.Sprint(requests(alone.Slices)); counts != want {
				t.Fatalf("%s: slices of %s requests, want %s", what, counts, want)
			}
			for i, slice := range got.Slices {
				if want := alone.Slices[i]; want.Requests > 0 && (math.Abs(*slice.LatencyMean-1) > 1e-6 || math.Abs(*slice.Throughput-*want.Throughput) > 0.201) {
					t.Errorf("%s: slice %d is %+v, want %+v", what, i, slice, want)
				}
			}
			if got.lateness > alone.lateness+3 || got.took > alone.took+3 {
				t.Errorf("%s: slices came %.1f s late and it took %.1f s, against %.1f s and %.1f s", what, got.lateness, got.took, alone.lateness, alone.took)
			}
		}
	}
}

// refusing fails what is sent while its rig's server is down.
type refusing struct {
	loadgen.Sender
	rig *rig
}

func (s refusing) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	if s.rig.down.Load() {
		return loadgen.Reply{Sent: time.Now(), Sample: results.Sample{Error: results.ClassConnect}}
	}
	return s.Sender.Send(ctx, request)
}

func downFor(length time.Duration) func(*rig) {
	return func(r *rig) {
		time.AfterFunc(15*time.Second, func() { r.down.Store(true) })
		time.AfterFunc(15*time.Second+length, func() { r.down.Store(false) })
	}
}

func TestMergedLoadLivesThroughAnOutageUpToItsLimit(t *testing.T) {
	timed := func(sweep profiles.Sweep) profiles.Sweep {
		sweep.Duration, sweep.Expected, sweep.GivenWarmUp = time.Minute, time.Second, new(4*time.Second)
		return sweep
	}
	for name, sweep := range map[string]profiles.Sweep{
		"rate":         phased(t, "6/s:60s"),
		"batch size":   phased(t, "6:60s"),
		"joined later": phased(t, "1:15s,6:45s"),
		"listed rate":  timed(profiles.Sweep{Rates: []float64{6}, Arrival: loadgen.Constant}),
		"listed batch": timed(profiles.Sweep{BatchSizes: []int{6}}),
	} {
		sweep.MaxOutage = 30 * time.Second
		// The server refuses from 10 s to 30 s, and serves the requests that it has for a second more.
		got := runOverTime(t, 3, sweep, downFor(20*time.Second))
		if len(got.Outages) != 1 || got.point.EndedSweep || got.took < 60 {
			t.Fatalf("%s: %+v in %.1f s: %+v", name, got.Outages, got.took, got.point)
		}
		// Each worker fails ten times before it slows to about its usual pace.
		if o := got.Outages[0]; o.Start < 9.5 || o.Start > 11.5 || o.End() < 29.5 || o.End() > 31.5 || o.RecoverySeconds == nil || got.point.Failed > 200 {
			t.Errorf("%s: %+v, and %d failed", name, o, got.point.Failed)
		}

		got = runOverTime(t, 3, sweep, downFor(time.Hour))
		if len(got.Outages) != 1 || !got.Outages[0].Ongoing || got.took < 39.5 || got.took > 47 || got.point.ClientAtFault() {
			t.Errorf("%s: a dead server gave %+v in %.1f s", name, got.Outages, got.took)
		}
		mentions(t, got.point.InvalidReason, "--max-outage")
	}
}

func TestLostWorkerLeavesNoLighterPhaseOrSlice(t *testing.T) {
	for _, list := range []string{"6/s:10s,6/s:20s,6/s:60s", "6:10s,6:20s,6:60s"} {
		for _, lose := range []func(*rig){func(r *rig) { r.links[2].set(true, 0) }, func(r *rig) { r.cancels[2]() }} {
			got := runOverTime(t, 3, phased(t, list), func(r *rig) { time.AfterFunc(24*time.Second, func() { lose(r) }) })
			if len(got.Phases) != 2 || got.Phases[0].Requests != 60 || !got.Phases[0].Valid || !got.Phases[1].CutShort || got.Phases[1].Valid || got.Phases[1].Verdict == results.Pass {
				t.Errorf("%s: %+v", list, got.Phases)
			}
			for _, slice := range got.Slices {
				if math.Abs(float64(slice.Requests)-6*slice.Seconds) > 1.01 || *slice.Start+slice.Seconds > 19.1 {
					t.Errorf("%s: %d requests in %v s from %v s", list, slice.Requests, slice.Seconds, *slice.Start)
				}
			}
			mentions(t, got.point.InvalidReason, "load worker 2")
		}
	}
}
