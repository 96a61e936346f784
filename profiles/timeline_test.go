package profiles_test

import (
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// tenASecond has two slots of 0.2 s, and a queue.
var tenASecond = virtual.Server{IdleLatency: 0.2, Slots: 2, Slowdown: func(int) float64 { return 1 }}

// roomy takes 0.2 s whatever its load.
var roomy = virtual.Server{IdleLatency: 0.2, Slowdown: func(int) float64 { return 1 }}

// fast spares the load generator's idle ticks.
var fast = loadgen.Clock{Speed: 100}

// faulty passes each request through a fault, which gets the seconds since the server's start.
type faulty struct {
	loadgen.Sender
	born  time.Time
	fault func(ctx context.Context, second func() float64, serve func(context.Context) loadgen.Reply) loadgen.Reply
}

func (s faulty) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	second := func() float64 { return fast.Of(time.Since(s.born)).Seconds() }
	return s.fault(ctx, second, func(ctx context.Context) loadgen.Reply { return s.Sender.Send(ctx, request) })
}

func wall(seconds float64) time.Duration {
	return fast.Wall(time.Duration(seconds * float64(time.Second)))
}

// down kills the server in each stretch: requests under way break, and new ones are refused.
func down(stretches ...[2]float64) func(profiles.Subject) profiles.Subject {
	return withFault(func(ctx context.Context, second func() float64, serve func(context.Context) loadgen.Reply) loadgen.Reply {
		for _, stretch := range stretches {
			switch now := second(); {
			case now >= stretch[1]:
			case now >= stretch[0]:
				return loadgen.Reply{Sent: time.Now(), Sample: results.Sample{Error: results.ClassConnect}}
			default:
				killed, cancel := context.WithTimeout(ctx, wall(stretch[0]-now))
				defer cancel()
				reply := serve(killed)
				if !reply.Sample.OK() && ctx.Err() == nil {
					reply.Sample.Error = results.ClassReset
				}
				return reply
			}
		}
		return serve(ctx)
	})
}

func withFault(fault func(context.Context, func() float64, func(context.Context) loadgen.Reply) loadgen.Reply) func(profiles.Subject) profiles.Subject {
	return func(subject profiles.Subject) profiles.Subject {
		subject.Sender = faulty{subject.Sender, time.Now(), fault}
		return subject
	}
}

// frozen holds every request that comes in a stretch until its end.
func frozen(from, to float64) func(profiles.Subject) profiles.Subject {
	return withFault(func(ctx context.Context, second func() float64, serve func(context.Context) loadgen.Reply) loadgen.Reply {
		sent := time.Now()
		if now := second(); now >= from && now < to {
			select {
			case <-time.After(wall(to - now)):
			case <-ctx.Done():
			}
		}
		held := time.Since(sent).Seconds()
		reply := serve(ctx)
		if reply.Sent, reply.Sample.Latency = sent, reply.Sample.Latency+held; reply.Sample.TTFT != nil {
			*reply.Sample.TTFT += held
		}
		return reply
	})
}

func phasesOf(t *testing.T, texts ...string) (phases results.LoadPhases) {
	for _, text := range texts {
		phase, err := results.ParsePhase(text)
		if err != nil {
			t.Fatal(err)
		}
		phases = append(phases, phase)
	}
	return phases
}

// overTime has no warm-up and evenly spaced arrivals unless the sweep says otherwise, so that its times are the server's.
func overTime(t *testing.T, server virtual.Server, seed uint64, sweep profiles.Sweep, faults ...func(profiles.Subject) profiles.Subject) (record results.Record) {
	t.Helper()
	if sweep.GivenWarmUp == nil {
		sweep.GivenWarmUp = new(time.Duration)
	}
	if sweep.Arrival == "" && len(sweep.BatchSizes) == 0 {
		sweep.Arrival = loadgen.Constant
	}
	if sweep.Criteria.Limits == nil {
		sweep.Criteria.Limits = results.Limits{results.MeanLatency: 0.5}
	}
	sweep.Criteria.MaxFailureRate, sweep.Seed = 0.01, int64(seed)
	sweep.OnCourse = func(course results.Course) error {
		record.AddCourse(course)
		return nil
	}
	synctest.Test(t, func(t *testing.T) {
		subject := server.StartOn(fast, seed)
		for _, fault := range faults {
			subject = fault(subject)
		}
		points, err := sweep.Run(t.Context(), subject)
		if err != nil {
			t.Fatal(err)
		}
		record.Overall = &points[len(points)-1]
	})
	record.Derive()
	return record
}

func closeTo(t *testing.T, what string, got *float64, want, slack float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is missing, want %g", what, want)
	} else if math.Abs(*got-want) > slack {
		t.Errorf("%s is %g, want %g ± %g", what, *got, want, slack)
	}
}

// The spike leaves 100 requests waiting, which the server clears at 10 - 2 a second. The wait is under 0.3 s after (10 - 0.3) / 0.8 s.
func TestSpikeAndRecovery(t *testing.T) {
	for _, slice := range []time.Duration{time.Second, 7 * time.Second} {
		r := overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "2/s:20s", "20/s:10s", "2/s:60s"), Slice: slice})
		if len(r.Phases) != 3 || len(r.Slices) != int(math.Ceil(90/slice.Seconds())) || len(r.Outages) > 0 {
			t.Fatalf("%d phases, %d slices and the outages %v", len(r.Phases), len(r.Slices), r.Outages)
		}
		for i, want := range []struct {
			requests int
			verdict  results.Result
		}{{40, results.Pass}, {200, results.Fail}, {120, results.Fail}} {
			if got := r.Phases[i]; got.Requests != want.requests || got.Verdict != want.verdict {
				t.Errorf("phase %d has %d requests and the verdict %s, want %v", i+1, got.Requests, got.Verdict, want)
			}
		}
		closeTo(t, "the spike's throughput", r.Phases[1].Throughput, 10, 0.3)
		closeTo(t, "the spike's mean latency", r.Phases[1].LatencyMean, 0.2+5, 0.1)
		closeTo(t, "the recovery", r.Phases[2].RecoverySeconds, 12.1, 0.5)
		closeTo(t, "the run's recovery", r.Overall.RecoverySeconds, 12.1, 0.5)
		if r.Phases[1].RecoverySeconds != nil || r.Phases[1].Unrecovered {
			t.Error("the spike follows no breach")
		}
	}
}

func TestRecoveryMayTakeSeveralPhasesOrNeverCome(t *testing.T) {
	r := overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "15/s:4s", "18/s:10s", "2/s:5s", "2/s:30s")})
	closeTo(t, "the last phase's recovery", r.Phases[3].RecoverySeconds, 7.1, 0.5)
	closeTo(t, "the run's recovery", r.Overall.RecoverySeconds, 12.1, 0.5)
	r = overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "20/s:10s", "2/s:5s")})
	if !r.Phases[1].Unrecovered || r.Overall.Figure(results.Recovery) != nil {
		t.Errorf("the queue lasts 12 s, and the run has the recovery %v", r.Overall.Figure(results.Recovery))
	}
	r = overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "20/s:10s", "2/s:5s")})
	closeTo(t, "the recovery of a run without a breach", r.Overall.Figure(results.Recovery), 0, 0)
}

func TestPhasesFollowTheirLoads(t *testing.T) {
	for _, arrival := range []loadgen.Arrival{loadgen.Constant, loadgen.Poisson} {
		r := overTime(t, roomy, 2, profiles.Sweep{
			Phases:  phasesOf(t, "0/s..400/s:20s", "400/s..0/s:20s", "0/s:10s", "8:20s", "2:20s", "50/s:10s", "16:10s"),
			Arrival: arrival, Slice: 10 * time.Second, GivenWarmUp: new(3 * time.Second), Expected: 200 * time.Millisecond,
		})
		// A ramp's halves hold a quarter and three quarters of its requests, and a worker sends five a second.
		slack := map[loadgen.Arrival]float64{loadgen.Constant: 10, loadgen.Poisson: 90}[arrival]
		inSlices, inPhases := 0, 0
		for i, want := range []float64{1000, 3000, 3000, 1000, 0, 400, 400, 100, 100, 500, 800} {
			if i == 4 {
				slack = 10
			}
			closeTo(t, "a slice's requests", new(float64(r.Slices[i].Requests)), want, slack)
			closeTo(t, "its start", r.Slices[i].Start, 10*float64(i), 0)
			inSlices += r.Slices[i].Requests
		}
		for _, phase := range r.Phases {
			inPhases += phase.Requests
		}
		if len(r.Slices) != 11 || inSlices != r.Overall.Requests || inPhases != inSlices || len(r.Outages) > 0 {
			t.Errorf("%d slices hold %d requests, the phases %d and the run %d; outages %v", len(r.Slices), inSlices, inPhases, r.Overall.Requests, r.Outages)
		}
		closeTo(t, "requests in flight at batch size 8", r.Phases[3].InFlight, 8, 0.1)
	}
}

func TestEveryRequestOfPhasesHasItsOwnPrompt(t *testing.T) {
	var taken [1000]atomic.Int32
	overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "10/s:2s", "4:2s", "10/s:2s")}, func(s profiles.Subject) profiles.Subject {
		s.Source = func(_ string, index int) loadgen.Request {
			if taken[index].Add(1) > 1 {
				t.Errorf("prompt %d is sent again", index)
			}
			return loadgen.Request{}
		}
		return s
	})
}

func TestRunsLiveThroughOutages(t *testing.T) {
	for name, sweep := range map[string]profiles.Sweep{
		"a phase at a rate":       {Phases: phasesOf(t, "20/s:2m")},
		"a phase at a batch size": {Phases: phasesOf(t, "4:2m")},
		"a timed rate":            {Rates: []float64{20}, Duration: 2 * time.Minute},
		"a timed batch size":      {BatchSizes: []int{4}, Duration: 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := overTime(t, roomy, 1, sweep, down([2]float64{30, 33}, [2]float64{50, 58}))
			if len(r.Outages) != 2 || r.Overall.EndedSweep {
				t.Fatalf("outages %+v; %s", r.Outages, r.Overall.InvalidReason)
			}
			// A timed batch size opens its window after its warm-up.
			closeTo(t, "the first's start", &r.Outages[0].Start, 30, 0.7)
			closeTo(t, "its length", &r.Outages[0].Seconds, 3, 0.3)
			closeTo(t, "its recovery", r.Outages[0].RecoverySeconds, 0, 0)
			closeTo(t, "the longest", r.Overall.LongestOutage, 8, 0.3)
			closeTo(t, "the share that failed", r.Overall.Figure("failure_rate"), 11.0/120, 0.025)
		})
	}
}

func TestAServerThatStaysDeadEndsTheRun(t *testing.T) {
	for _, phase := range []string{"20/s:1h", "4:1h"} {
		r := overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, phase, "1/s:1h"), MaxOutage: 40 * time.Second, Slice: time.Second}, down([2]float64{30, 1e6}))
		if !r.Overall.EndedSweep || len(r.Outages) != 1 || !r.Outages[0].Ongoing || len(r.Phases) != 1 || !r.Phases[0].CutShort || !r.Overall.Unrecovered {
			t.Fatalf("%s: outages %+v, %d phases; %s", phase, r.Outages, len(r.Phases), r.Overall.InvalidReason)
		}
		if r.Phases[0].Verdict != results.Fail {
			t.Errorf("%s: the phase's verdict is %s", phase, r.Phases[0].Verdict)
		}
		closeTo(t, "the run's end", &r.Phases[0].Seconds, 70, 0.5)
	}
	refusing := withFault(func(context.Context, func() float64, func(context.Context) loadgen.Reply) loadgen.Reply {
		return loadgen.Reply{Sent: time.Now(), Sample: results.Sample{Error: results.ClassContextLength}}
	})
	r := overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "20/s:1h")}, refusing)
	closeTo(t, "the time given to a server that refuses every request", &r.Overall.Windows[0].Close, 0.5, 0.1)
}

func TestAnOutageMayBeginBeforeTheFirstReply(t *testing.T) {
	for _, phase := range []string{"20/s:30s", "8:30s"} {
		r := overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, phase)}, down([2]float64{0.1, 10}))
		closeTo(t, "the run's length", &r.Phases[0].Seconds, 30, 0)
		closeTo(t, "the outage", r.Overall.LongestOutage, 10, 0.5)
	}
}

// The queue of 100 requests lasts through the pause, and the wait is under 0.3 s after a further (8 - 0.3) / 0.8 s.
func TestRecoveryGoesOnThroughAPause(t *testing.T) {
	r := overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "20/s:10s", "0/s:2s", "2/s:40s")})
	closeTo(t, "the last phase's recovery", r.Phases[2].RecoverySeconds, 9.6, 0.5)
	closeTo(t, "the run's recovery", r.Overall.Figure(results.Recovery), 11.6, 0.5)
	r = overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "20/s:10s", "0/s:2s")})
	if got := r.Overall.Figure(results.Recovery); got != nil {
		t.Errorf("no request followed the spike, and the recovery is %g", *got)
	}
	r = overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "20/s:10s", "2/s:40s", "0/s:20s")})
	closeTo(t, "a recovery that ends before the pause", r.Overall.Figure(results.Recovery), 12.1, 0.5)
}

// unstreamed hides when a reply's output came. Every request takes as long as the given number of tokens.
func unstreamed(tokens func(second float64) int) func(profiles.Subject) profiles.Subject {
	return withFault(func(ctx context.Context, second func() float64, serve func(context.Context) loadgen.Reply) loadgen.Reply {
		count := tokens(second())
		reply := serve(ctx)
		longer := wall(0.2 * float64(count-1))
		time.Sleep(longer)
		reply.Sample.Latency += longer.Seconds()
		reply.Sample.TTFT, reply.Sample.GapsMicros, reply.Sample.OutputTokens = nil, nil, &count
		return reply
	})
}

func TestAHangShowsWithoutStreamsAndWithFewRequests(t *testing.T) {
	r := overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "10/s:40s")}, frozen(20, 26), unstreamed(func(float64) int { return 1 }))
	closeTo(t, "the hang of whole replies", r.Overall.LongestOutage, 6, 0.3)
	r = overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "4:40s")}, unstreamed(func(second float64) int {
		if second > 20 && second < 21 {
			return 50
		}
		return 1
	}))
	closeTo(t, "the outage that long replies make", r.Overall.LongestOutage, 0, 0)
	r = overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "1:40s")}, frozen(20, 30))
	closeTo(t, "the hang at batch size 1", r.Overall.LongestOutage, 10, 0.3)
	r = overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "2:40s"), Timeout: 3 * time.Second}, frozen(20, 28))
	closeTo(t, "the hang that outlasts two timeouts", r.Overall.LongestOutage, 8, 0.3)
}

func TestCreepLeavesOutSlicesThatTheClientHeldUp(t *testing.T) {
	var r results.Record
	for i := range 20 {
		r.Slices = append(r.Slices, results.Point{Start: new(float64(i)), Seconds: 1, Rate: 5, Requests: 5, LatencyMean: new(0.2)})
	}
	r.Slices[17].LatencyMean, r.Slices[17].ClientTooSlow = new(4.0), true
	r.Derive()
	closeTo(t, "the creep", &r.Creep.Latency.Change, 0, 0)
}

func TestAStallShowsWhereItHappened(t *testing.T) {
	r := overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "10/s:40s"), Slice: 2 * time.Second}, frozen(20, 26))
	for i, want := range map[int][2]float64{9: {0.2, 10}, 10: {5.25, 1}, 11: {3.25, 0}, 12: {1.25, 0}, 13: {0.2, 39}, 14: {0.2, 10}} {
		closeTo(t, "a slice's mean latency", r.Slices[i].LatencyMean, want[0], 0.01)
		closeTo(t, "its throughput", r.Slices[i].Throughput, want[1], 0.6)
		closeTo(t, "its offered rate", r.Slices[i].OfferedRate, 10, 0.5)
	}
	if len(r.Outages) != 1 || r.Outages[0].Failed != 0 || r.Outages[0].Stalled < 45 {
		t.Fatalf("outages %+v", r.Outages)
	}
	closeTo(t, "the stall", r.Overall.LongestOutage, 6, 0.2)

	r = overTime(t, roomy, 1, profiles.Sweep{Phases: phasesOf(t, "10/s:60s"), Timeout: 5 * time.Second}, frozen(20, 32))
	if len(r.Outages) != 1 || r.Outages[0].Failed == 0 || r.Outages[0].Stalled == 0 {
		t.Fatalf("a hang past the timeout gives the outages %+v", r.Outages)
	}
	closeTo(t, "the hang", r.Overall.LongestOutage, 12, 0.2)
}

func TestRecoveryAfterAnOutage(t *testing.T) {
	// After 5 s, 25 requests wait. They are cleared at 10 - 5 a second, so the wait is under 0.3 s after (2.5 - 0.3) / 0.5 s.
	r := overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "5/s:60s")}, frozen(20, 25))
	if len(r.Outages) != 1 {
		t.Fatalf("outages %+v", r.Outages)
	}
	closeTo(t, "the recovery", r.Outages[0].RecoverySeconds, 4.4, 0.4)
}

func TestBusyServersHaveNoOutage(t *testing.T) {
	flaky := withFault(func(ctx context.Context, second func() float64, serve func(context.Context) loadgen.Reply) loadgen.Reply {
		if rand.New(rand.NewPCG(uint64(second()*1e6), 1)).Float64() < 0.05 {
			return loadgen.Reply{Sent: time.Now(), Sample: results.Sample{Error: results.ClassServer}}
		}
		return serve(ctx)
	})
	for _, name := range []string{"tail-2x20", "log-normal", "queue-cap", "http-429"} {
		sweep := profiles.Sweep{Phases: phasesOf(t, "0.3/s:5m", "2/s:5m", "12/s:20s", "2/s:2m", "0/s:1m", "32:1m", "1:2m"), Arrival: loadgen.Poisson}
		if r := overTime(t, virtual.Named(name), 3, sweep); len(r.Outages) > 0 {
			t.Errorf("%s: outages %+v", name, r.Outages)
		}
	}
	if r := overTime(t, roomy, 3, profiles.Sweep{Phases: phasesOf(t, "30/s:5m"), Arrival: loadgen.Poisson}, flaky); len(r.Outages) > 0 {
		t.Errorf("stray failures give the outages %+v", r.Outages)
	}
}

func TestCreepsIntervalCoversTheTruth(t *testing.T) {
	const trials = 40
	for _, growth := range []float64{0, 0.3} {
		server := virtual.Named("tail-5x10")
		server.Slowdown, server.Speed = roomy.Slowdown, func(second float64) float64 { return math.Pow(1+growth, -second/600) }
		covered, sure := 0, 0
		for seed := range uint64(trials) {
			r := overTime(t, server, seed, profiles.Sweep{Phases: phasesOf(t, "1/s:10s", "6/s:10m"), Arrival: loadgen.Poisson})
			if trend := r.Creep.Latency; trend.Interval[0] <= growth && growth <= trend.Interval[1] {
				covered++
			}
			if r.Creep.Latency.Sure() {
				sure++
			}
		}
		t.Logf("growth %g: %d of %d cover, %d are sure", growth, covered, trials, sure)
		if covered < 35 || growth > 0 && sure < trials/3 {
			t.Errorf("with a growth of %g, %d of %d intervals cover and %d exclude zero", growth, covered, trials, sure)
		}
	}
}

func TestCreepInGPUMemory(t *testing.T) {
	var r results.Record
	for i := range 60 {
		r.Slices = append(r.Slices, results.Point{Start: new(10.0 * float64(i)), Seconds: 10, BatchSize: 8, GPU: &results.GPUUsage{MemoryBytesMax: new(4e10 + 1e6*float64(i))}})
	}
	r.Derive()
	closeTo(t, "the growth in 600 s", r.Figure("creep.gpu_memory_bytes.change"), 6e7, 1)
}

func TestGivenWarmUpIsLeftOut(t *testing.T) {
	for _, sweep := range []profiles.Sweep{{Phases: phasesOf(t, "4:10s")}, {BatchSizes: []int{4}, Requests: 50}, {Rates: []float64{10}, Requests: 50}} {
		sweep.GivenWarmUp = new(30 * time.Second)
		r := overTime(t, roomy, 1, sweep, frozen(10, 20))
		closeTo(t, "the window's opening", &r.Overall.Windows[0].Open, 30, 0.2)
		if closeTo(t, "the slowest", r.Overall.LatencyP99, 0.2, 0.001); len(r.Outages) > 0 {
			t.Errorf("the warm-up's outages %+v are kept", r.Outages)
		}
	}
}

func TestARequirementOnOutagesExcusesOnlyTheirFailures(t *testing.T) {
	var count atomic.Int64
	stray := withFault(func(ctx context.Context, _ func() float64, serve func(context.Context) loadgen.Reply) loadgen.Reply {
		if count.Add(1)%20 == 0 {
			return loadgen.Reply{Sent: time.Now(), Sample: results.Sample{Error: results.ClassServer}}
		}
		return serve(ctx)
	})
	sweep, outage := profiles.Sweep{Phases: phasesOf(t, "10/s:20s")}, down([2]float64{5, 9})
	if overTime(t, roomy, 1, sweep, outage).Overall.Valid {
		t.Error("a fifth of the requests failed, and the run is valid")
	}
	sweep.Bounded.InOutages = true
	if r := overTime(t, roomy, 1, sweep, outage); !r.Overall.Valid || r.Outages[0].Failed != r.Overall.Failed || r.Phases[0].Verdict != results.Fail {
		t.Errorf("%s; outages %+v, %d failed", r.Overall.InvalidReason, r.Outages, r.Overall.Failed)
	}
	if overTime(t, roomy, 1, sweep, outage, stray).Overall.Valid {
		t.Error("one in twenty of the other requests failed, and the run is valid")
	}
}

func TestACapKeepsTheServerBusyThroughLastingOverload(t *testing.T) {
	r := overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "20/s:1m", "20/s:1m"), MaxInFlight: 2, Timeout: 5 * time.Second})
	closeTo(t, "the throughput", r.Phases[1].Throughput, 10, 0.1)
	closeTo(t, "the share that waited in vain", r.Phases[1].Figure("failure_rate"), 0.5, 0.03)
	if len(r.Outages) > 0 {
		t.Errorf("outages %+v", r.Outages)
	}
}

func TestAStallSoonAfterASpikeIsAnEventOfItsOwn(t *testing.T) {
	r := overTime(t, tenASecond, 1, profiles.Sweep{Phases: phasesOf(t, "2/s:5s", "20/s:10s", "2/s:40s")}, frozen(36, 40))
	if len(r.Outages) != 1 {
		t.Fatalf("outages %+v", r.Outages)
	}
	closeTo(t, "the stall", &r.Outages[0].Seconds, 4, 0.1)
	closeTo(t, "the spike's recovery", r.Phases[2].RecoverySeconds, 12.1, 0.5)
}
