package profiles_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// storedRun measures into a folder. Its record is what bench would store, with invented telemetry. At killedAt, if that
// is set, it takes a copy as kill -9 would leave it.
func storedRun(t *testing.T, server virtual.Server, sweep profiles.Sweep, killedAt float64, changes ...func(profiles.Subject) profiles.Subject) (run, killed *results.Run) {
	t.Helper()
	run = &results.Run{Dir: t.TempDir(), Record: results.Record{SLO: &results.SLO{Limits: sweep.Criteria.Limits}, Mix: sweep.Criteria.Mix}}
	record, mu := &run.Record, new(sync.Mutex)
	sweep.Criteria.MaxFailureRate, sweep.Timeout, sweep.GivenWarmUp = 0.01, time.Minute, new(2*time.Second)
	sweep.OnCourse = func(course results.Course) error {
		for _, points := range [][]results.Point{course.Slices, course.Phases} {
			for i := range points {
				points[i].GPU = &results.GPUUsage{Utilization: new(*points[i].Start / 1000)}
			}
		}
		mu.Lock()
		defer mu.Unlock()
		record.AddCourse(course)
		return nil
	}
	killed = &results.Run{Dir: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		clock := loadgen.Clock{Speed: 10, Start: time.Now()}
		subject := server.StartOn(clock, 1)
		subject.Run = run
		for _, change := range changes {
			subject = change(subject)
		}
		if killedAt > 0 {
			time.AfterFunc(clock.Wall(time.Duration(killedAt*float64(time.Second))), func() {
				mu.Lock()
				defer mu.Unlock()
				killed.Record = *record
				killed.Record.Slices = slices.Clone(record.Slices)
				if err := os.CopyFS(killed.Dir, os.DirFS(run.Dir)); err != nil {
					t.Error(err)
				}
			})
		}
		points, err := sweep.Run(t.Context(), subject)
		if err != nil {
			t.Fatal(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for i := range points {
			points[i].GPU = &results.GPUUsage{Utilization: new(0.5)}
		}
		switch {
		case len(sweep.Phases) > 0:
			record.Overall = &points[0]
		case points[0].Rate > 0:
			record.Rates = points
		default:
			record.Latencies = points
		}
	})
	record.Derive()
	record.SetWarnings(nil)
	return run, killed
}

// sameSamples makes a subject whose load is that of a stored run, played back.
func sameSamples(run *results.Run) func(profiles.Subject) profiles.Subject {
	return func(subject profiles.Subject) profiles.Subject {
		subject.Drive = func(_ context.Context, _ loadgen.Loop, series loadgen.Series) (results.Window, error) {
			for _, point := range run.Record.Points() {
				i := slices.IndexFunc(point.Windows, func(w results.Window) bool { return w.Series == series.Name })
				if i < 0 {
					continue
				}
				if series.Began != nil {
					series.Began(point.Windows[i].Origin)
				}
				for sample, err := range run.Samples(series.Name) {
					if err == nil {
						err = series.Observe(sample)
					}
					if err != nil {
						return results.Window{}, err
					}
				}
				return point.Windows[i], nil
			}
			return results.Window{}, fmt.Errorf("no series %s", series.Name)
		}
		return subject
	}
}

// inClasses makes every third request one of another class.
func inClasses(subject profiles.Subject) profiles.Subject {
	subject.Drive = func(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (results.Window, error) {
		observe := series.Observe
		series.Observe = func(sample *results.Sample) error {
			sample.Class = []string{"batch", "chat", "chat"}[sample.Index%3]
			return observe(sample)
		}
		return loop.Run(ctx, series)
	}
	return subject
}

// failingIn refuses the requests that are sent in a stretch of the series.
func failingIn(from, to float64) func(profiles.Subject) profiles.Subject {
	return down([2]float64{from * 10, to * 10}) // its clock runs ten times as fast as storedRun's
}

func asStored(t *testing.T, value any) (keys any) {
	t.Helper()
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &keys)
	}
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestJudgingAgainEqualsARunThatHadTheLimits(t *testing.T) {
	spread := virtual.Servers()[1]
	mix := []results.Class{{Name: "chat", Weight: 2}, {Name: "batch", Weight: 1}}
	for name, c := range map[string]struct {
		server     virtual.Server
		sweep      profiles.Sweep
		own, other results.Limits
		changes    []func(profiles.Subject) profiles.Subject
	}{
		"repeats": {spread, profiles.Sweep{BatchSizes: []int{2, 8, 16}, Requests: 60, Repeats: 2}, results.Limits{"latency_p80": 3.5}, results.Limits{results.MeanLatency: 2.2, "latency_p75": 2.6}, nil},
		"rates":   {spread, profiles.Sweep{Rates: []float64{1, 3}, Duration: 40 * time.Second}, results.Limits{results.MeanLatency: 9}, results.Limits{"latency_p90": 2.2}, nil},
		"classes": {
			spread, profiles.Sweep{BatchSizes: []int{2, 16}, Duration: 40 * time.Second, Criteria: results.Criteria{Mix: mix}},
			results.Limits{"batch.latency_p80": 9}, results.Limits{"chat.latency_p75": 2.5}, []func(profiles.Subject) profiles.Subject{inClasses},
		},
		"a spike and an outage": {
			tenASecond, profiles.Sweep{Phases: phasesOf(t, "2/s:10s", "20/s:5s", "0/s:2s", "4/s:40s"), Slice: 2 * time.Second, Bounded: results.BoundedFailures{InOutages: true}},
			results.Limits{results.MeanLatency: 20}, results.Limits{"latency_p90": 0.6}, []func(profiles.Subject) profiles.Subject{failingIn(40, 44)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.sweep.Criteria.Limits = c.own
			run, _ := storedRun(t, c.server, c.sweep, 0, c.changes...)
			c.sweep.Criteria.Limits = c.other
			want, _ := storedRun(t, c.server, c.sweep, 0, sameSamples(run))
			before, again := asStored(t, run.Record), *run
			if cmp.Equal(before, asStored(t, want.Record)) {
				t.Fatal("the limits make no difference")
			}

			again.JudgeAgain(c.other)
			if mark := again.Record.JudgedAgain; mark.Lacking != "" || !cmp.Equal(mark.OwnLimits, c.own) {
				t.Errorf("it is marked %+v", mark)
			}
			again.Record.JudgedAgain = nil
			if diff := cmp.Diff(asStored(t, want.Record), asStored(t, again.Record)); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(before, asStored(t, run.Record)); diff != "" {
				t.Errorf("a copy of the record changed: %s", diff)
			}
		})
	}
}

// In the spike, request i comes at i/20 s and takes 0.2 s and a tenth more for each pair before it. So the first 18 of 200 keep 1.05 s,
// give or take a pair. The 100 that are left at its end clear at 10 - 2 a second, and the wait is under 0.85 s after (10 - 0.85) / 0.8 s.
func TestJudgingAgainByArithmetic(t *testing.T) {
	sweep := profiles.Sweep{Phases: phasesOf(t, "2/s:20s", "20/s:10s", "2/s:60s"), Arrival: loadgen.Constant, Slice: 5 * time.Second}
	sweep.Criteria.Limits = results.Limits{results.MeanLatency: 30}
	run, _ := storedRun(t, tenASecond, sweep, 0)
	lone := results.Run{Dir: t.TempDir(), Record: run.Record}
	for _, r := range []*results.Run{run, &lone} {
		r.JudgeAgain(results.Limits{results.MeanLatency: 1.05})
		if p := r.Record.Phases; p[0].Verdict != results.Pass || p[1].Verdict != results.Fail || r.Record.Slices[6].Verdict != results.Fail || r.Record.Slices[9].Verdict != results.Pass {
			t.Errorf("the verdicts are %s and %s", p[0].Verdict, p[1].Verdict)
		}
	}
	closeTo(t, "the spike's attainment", run.Record.Phases[1].Attainment, 18.0/200, 2.0/200)
	closeTo(t, "its goodput", run.Record.Phases[1].Goodput, 18.0/10, 0.3)
	closeTo(t, "the recovery", run.Record.Overall.RecoverySeconds, 11.4, 0.6)

	if r := lone.Record; !strings.Contains(r.JudgedAgain.Lacking, "not beside") || r.Overall.Goodput != nil || r.Phases[1].Attainment != nil || r.Slices[0].Goodput != nil {
		t.Errorf("without samples it keeps figures of the earlier limits, or says %q", r.JudgedAgain.Lacking)
	}
}

func TestJudgingAgainRefusesSamplesThatWereCut(t *testing.T) {
	run, _ := storedRun(t, roomy, profiles.Sweep{BatchSizes: []int{2}, Requests: 20, Criteria: within(results.Limits{results.MeanLatency: 1})}, 0)
	if err := os.Truncate(filepath.Join(run.Dir, "samples", "batch-2.jsonl"), 0); err != nil {
		t.Fatal(err)
	}
	run.JudgeAgain(results.Limits{results.MeanLatency: 0.1})
	if r := run.Record; !strings.Contains(r.JudgedAgain.Lacking, "do not give") || r.Latencies[0].Goodput != nil || r.Latencies[0].Requests != 20 {
		t.Errorf("it says %q of %+v", r.JudgedAgain.Lacking, r.Latencies[0])
	}
}

func TestAKillLosesAtMostTheLastSlice(t *testing.T) {
	// The request that is sent 5.5 s after the warm-up hangs for half a minute.
	hang := func(subject profiles.Subject) profiles.Subject {
		return withFault(func(ctx context.Context, second func() float64, serve func(context.Context) loadgen.Reply) loadgen.Reply {
			sent, now := time.Now(), second()
			reply := serve(ctx)
			if now > 74.5 && now < 75.5 {
				time.Sleep(3 * time.Second)
				reply.Sample.Latency = time.Since(sent).Seconds()
			}
			return reply
		})(subject)
	}
	for name, c := range map[string]struct {
		sweep   profiles.Sweep
		changes []func(profiles.Subject) profiles.Subject
		// cut lists the slices before the last that have unfinished requests.
		cut    []int
		phases []results.Result
	}{
		"a pause":        {profiles.Sweep{Phases: phasesOf(t, "4/s:10s", "0/s:30s", "4/s:4s")}, nil, nil, []results.Result{results.Pass, ""}},
		"a hung request": {profiles.Sweep{Phases: phasesOf(t, "4/s:10s", "8/s:10s", "4/s:24s")}, []func(profiles.Subject) profiles.Subject{hang}, []int{2}, []results.Result{results.Inconclusive, results.Pass, results.Inconclusive}},
		"a hung server":  {profiles.Sweep{Phases: phasesOf(t, "4/s:44s")}, []func(profiles.Subject) profiles.Subject{frozen(210, 400)}, []int{9, 10, 11}, []results.Result{results.Inconclusive}},
		"a timed point":  {profiles.Sweep{Rates: []float64{4}, Duration: 44 * time.Second}, []func(profiles.Subject) profiles.Subject{hang}, []int{2}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.sweep.Arrival, c.sweep.Slice, c.sweep.Criteria.Limits = loadgen.Constant, 2*time.Second, results.Limits{results.MeanLatency: 0.5}
			whole, killed := storedRun(t, roomy, c.sweep, 2+25.2, c.changes...)
			stored := len(killed.Record.Slices)
			if err := killed.RecoverCourse(); err != nil {
				t.Fatal(err)
			}
			got := killed.Record
			if stored > 9 || len(got.Slices) != 13 {
				t.Fatalf("%d slices were stored and it now has %d; want 12 and a part", stored, len(got.Slices))
			}
			for i, slice := range got.Slices[:12] {
				want := whole.Record.Slices[i]
				if i >= stored {
					want.GPU = nil
				}
				switch {
				case slices.Contains(c.cut, i):
					if !slice.CutShort || slice.Valid || slice.LatencyMean != nil || slice.Attainment != nil || slice.Verdict != results.Inconclusive {
						t.Errorf("slice %d has unfinished requests, and is %+v", i, slice)
					}
				case slice.CutShort || slice.Requests != want.Requests || slice.Verdict != want.Verdict || !cmp.Equal(slice.GPU, want.GPU) ||
					!cmp.Equal(slice.LatencyP99, want.LatencyP99) || !cmp.Equal(slice.Throughput, want.Throughput):
					t.Errorf("slice %d: %s", i, cmp.Diff(asStored(t, want), asStored(t, slice)))
				}
			}
			var verdicts []results.Result
			for _, phase := range got.Phases {
				verdicts = append(verdicts, phase.Verdict)
			}
			if !slices.Equal(verdicts, c.phases) {
				t.Errorf("the phases have %v, want %v", verdicts, c.phases)
			}
			if name == "a hung request" {
				closeTo(t, "the first phase, which ends where that request began,", &got.Phases[0].Seconds, 5.3, 0.2)
			}
			if ticks, _ := filepath.Glob(filepath.Join(whole.Dir, "samples", "*.partial")); len(ticks) > 0 {
				t.Errorf("a run that ended left %v", ticks)
			}
		})
	}
}

// A search leaves few requests far from its own answer, where that of other limits may lie.
func TestASearchJudgedAgainCoversTheTruth(t *testing.T) {
	missed, answers := 0, 0
	for _, server := range virtual.Servers() {
		if server.Speed != nil || *trials <= 2 && server.Name != "spread" && server.Name != "queue-cap" {
			continue
		}
		for loads, arrival := range map[string]loadgen.Arrival{"batches": "", "rates": loadgen.Poisson} {
			t.Run(server.Name+"/"+loads, func(t *testing.T) {
				var runs []*results.Run
				for seed := range int64(*trials) {
					run := &results.Run{Dir: t.TempDir(), Record: results.Record{Setup: results.Setup{Search: true}, SLO: &results.SLO{Limit: 3.7}}}
					sweep := profiles.Sweep{Arrival: arrival, Seed: seed + 1, MaxBatchSize: 64, Timeout: 2 * time.Minute, Criteria: within(run.Record.SLO.All())}
					synctest.Test(t, func(t *testing.T) {
						subject := server.StartOn(loadgen.Clock{Speed: 100, Start: time.Now()}, uint64(seed+1))
						subject.Run = run
						points, err := sweep.Run(t.Context(), subject)
						if run.Record.Latencies = points; err != nil {
							t.Fatal(err)
						} else if arrival != "" {
							run.Record.Latencies, run.Record.Rates = nil, points
						}
					})
					runs = append(runs, run)
				}
				for _, known := range []virtual.Truth{{Limit: 2}, {Limit: 2.7}, {Limit: 5}, {Percentile: 90, Limit: 2.8}} {
					known.Server, known.Requests = server, min(8000**trials, 100_000)
					truth, figure := known.OverBatchSizes, results.Timings()[0].Figure(known.Percentile)
					if arrival != "" {
						truth = known.OverRates
					}
					want, missedBefore, answersBefore, width := truth(), missed, answers, 0.0
					slack := 0.5 / math.Sqrt(float64(known.Requests))
					for _, stored := range runs {
						run := *stored
						run.JudgeAgain(results.Limits{figure: known.Limit})
						answer := *run.Record.SLO
						if answer.Interval == nil {
							continue
						}
						width += (answer.Interval[1] - answer.Interval[0]) / 2 / *answer.Throughput
						if answers++; !(searched{answer: answer}).covers(want, slack) {
							missed++
							t.Logf("%.3f in %.3f from %d requests misses", *answer.Throughput, *answer.Interval, answer.Requests)
							logPoints(t, run.Record.Points())
						}
					}
					t.Logf("%s %g s: truth %.3f, missed by %d of %d, half-width %.0f%%", figure, known.Limit, want,
						missed-missedBefore, answers-answersBefore, 100*width/float64(max(answers-answersBefore, 1)))
				}
			})
		}
	}
	if t.Logf("%d of %d intervals miss the truth", missed, answers); answers == 0 || tooOften(missed, answers, 0.05) {
		t.Fail()
	}
}
