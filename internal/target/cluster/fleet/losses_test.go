package fleet_test

import (
	"context"
	"errors"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/target/cluster/fleet"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func TestLostWorkerInvalidatesThePointAndEndsTheSweep(t *testing.T) {
	closed, open := profiles.Sweep{BatchSizes: []int{3, 6, 9}}, profiles.Sweep{Rates: []float64{3, 6, 9}}
	for name, loss := range map[string]struct {
		sweep profiles.Sweep
		after time.Duration
		cause func(*rig)
		words string
	}{
		"silent":          {closed, 8 * time.Second, func(r *rig) { r.links[2].set(true, 0) }, "silent for 30s"},
		"silent schedule": {open, 8 * time.Second, func(r *rig) { r.links[2].set(true, 0) }, "silent for 30s"},
		"between windows": {closed, 0, func(r *rig) { r.links[2].set(true, 0) }, "silent for 30s"},
		"evicted":         {closed, 8 * time.Second, func(r *rig) { r.cancels[2]() }, "told to stop"},
		"late":            {open, 0, func(r *rig) { r.links[2].set(false, 3*time.Second) }, "after the common start"},
	} {
		t.Run(name, func(t *testing.T) {
			run, err := runfile.Create(t.TempDir(), results.Record{ModelRepo: "m"})
			if err != nil {
				t.Fatal(err)
			}
			sweep := loss.sweep
			sweep.Requests, sweep.Criteria, sweep.Expected = 90, criteria, time.Second
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, fixedServer(), 3)
				_, subject := r.lead()
				subject.Run = run
				sweep.OnPoint = func(all []results.Point, _ results.Point) error {
					if len(all) == 1 {
						time.AfterFunc(loss.after, func() { loss.cause(r) })
					}
					return nil
				}
				points, err := sweep.Run(t.Context(), subject)
				if err != nil || len(points) != 2 || !points[0].Valid || points[1].Valid || !points[1].ClientAtFault() || points[1].Requests >= 90 {
					t.Fatalf("%+v, %v", points, err)
				}
				record := results.Record{Latencies: points}
				record.SetWarnings(nil)
				mentions(t, record.Warnings, "load worker 2", loss.words, "--resume")
				if err := <-r.ends[2]; err == nil {
					t.Error("the lost worker ended without an error")
				}

				_, subject = newRig(t, fixedServer(), 3).lead()
				subject.Run, sweep.Earlier, sweep.OnPoint = run, points, nil
				points, err = sweep.Run(t.Context(), subject)
				if err != nil || len(points) != 3 || !points[1].Valid || points[1].Requests != 90 {
					t.Errorf("resumed: %+v, %v", points, err)
				}
			})
		})
	}
}

func TestFollowerStopsItsLoadWhenTheLeaderIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fixedServer(), 2)
		_, subject := r.lead()
		began := time.Now()
		time.AfterFunc(5*time.Second, func() { r.links[0].set(true, 0) })
		points, err := profiles.Sweep{BatchSizes: []int{2}, Duration: time.Hour}.Run(t.Context(), subject)
		if err != nil {
			t.Fatal(err)
		}
		mentions(t, points[0].InvalidReason, "no route to the bucket")
		mentions(t, <-r.ends[1], "the leader, was silent")
		if took := time.Since(began); took > 40*time.Second {
			t.Errorf("the load went on for %v", took)
		}
	})
}

func TestFleetOutlivesAWindowThatEndsInAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, subject := newRig(t, fixedServer(), 2).lead()
		full := errors.New("the disk is full")
		series := loadgen.Series{Sender: subject.Sender, Source: subject.Source, Observe: func(*results.Sample) error { return full }}
		if _, err := leader.Drive(t.Context(), loadgen.ClosedLoop{Workers: 2, Requests: 9}, series); !errors.Is(err, full) {
			t.Errorf("a failed observer gave %v", err)
		}
		_, err := leader.Drive(t.Context(), loadgen.Replay{}, series)
		mentions(t, err, "a replay needs offsets")
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if _, err := (profiles.Sweep{BatchSizes: []int{2}}).Run(ctx, subject); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an interrupted sweep gave %v", err)
		}
		points, err := profiles.Sweep{BatchSizes: []int{4}, Requests: 8}.Run(t.Context(), subject)
		if err != nil || !points[0].Valid || points[0].Requests != 8 {
			t.Errorf("%+v, %v", points, err)
		}
	})
}

func TestLeadSaysWhyAWorkerIsNotReady(t *testing.T) {
	clockAhead := func(content []byte) []byte {
		return regexp.MustCompile(`"Written":"[^"]*"`).ReplaceAll(content, []byte(`"Written":"`+time.Now().Add(3*time.Second).Format(time.RFC3339Nano)+`"`))
	}
	for words, arrange := range map[string]func(*rig){
		"workers [2] were not ready after 15 minutes":           func(*rig) {},
		"worker 2 failed: cannot prepare the requests: no rows": func(r *rig) { r.follow(2, errors.New("no rows")) },
		"worker 2 failed: its clock is at least":                func(r *rig) { r.links[2].edit = clockAhead; r.follow(2, nil) },
		"failed: the leader's clock is at least":                func(r *rig) { r.links[0].edit = clockAhead },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, fixedServer(), 3)
			arrange(r)
			r.follow(1, nil)
			_, err := fleet.Lead(t.Context(), r.fleet(0))
			mentions(t, err, words)
			if err := <-r.ends[1]; err != nil && r.links[0].edit == nil {
				t.Errorf("the sound worker was not dismissed: %v", err)
			}
		})
	}
}

func TestWorkersMeetMinutesApartAmongAnEarlierFleetsObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fixedServer(), 3)
		r.sweep(profiles.Sweep{BatchSizes: []int{3}, Requests: 6})
		r.follow(1, nil)
		time.Sleep(2 * time.Minute)
		time.AfterFunc(5*time.Minute, func() { r.follow(2, nil) })
		leader, err := fleet.Lead(t.Context(), r.fleet(0))
		if err != nil {
			t.Fatal(err)
		}
		defer leader.Close()
		subject := r.subject(0)
		subject.Drive = leader.Drive
		points, err := profiles.Sweep{BatchSizes: []int{6}, Requests: 12}.Run(t.Context(), subject)
		if err != nil {
			t.Fatal(err)
		}
		within(t, "throughput", points[0].Throughput, 6, 1e-6)
	})
}
