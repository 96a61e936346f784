package live

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// screen is a view that keeps what it was last shown, and the plain lines.
type screen struct {
	progress.Unseen
	mu        sync.Mutex
	parts     []string
	figures   []progress.Figure
	remaining time.Duration
	log       strings.Builder
}

func (s *screen) Handler(string) slog.Handler {
	return slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: progress.LevelDetail})
}

func (s *screen) Status(_ string, remaining time.Duration, parts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts, s.remaining = parts, remaining
}

func (s *screen) Figures(_ string, figures []progress.Figure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.figures = figures
}

// shows checks the line at a moment, just after its tick.
func (s *screen) shows(t *testing.T, at time.Time, wanted ...string) {
	t.Helper()
	time.Sleep(time.Until(at) + time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	line := strings.Join(progress.WithFigures(s.parts, s.figures), ", ") + ", " + s.remaining.String() + " left"
	for _, want := range wanted {
		if text, unwanted := strings.CutPrefix(want, "!"); strings.Contains(line, text) == unwanted {
			t.Errorf("want %q in: %s", want, line)
		}
	}
}

// server answers by the time since it began. A reply has 10 tokens, and its first comes halfway.
type server struct {
	began time.Time
	reply func(at time.Duration) (latency time.Duration, failure results.ErrorClass)
}

func (s server) Send(ctx context.Context, _ loadgen.Request) loadgen.Reply {
	sent := time.Now()
	latency, failure := s.reply(sent.Sub(s.began))
	select {
	case <-time.After(latency):
	case <-ctx.Done():
		failure = results.ClassCancelled
	}
	sample := results.Sample{Latency: time.Since(sent).Seconds(), Error: failure}
	if failure == "" {
		sample.TTFT, sample.TPOT, sample.InputTokens, sample.OutputTokens = new(latency.Seconds()/2), []float64{0.01}, new(7), new(10)
		sample.GapsMicros = []int64{10_000, 10_000, 40_000}
	}
	return loadgen.Reply{Sent: sent, Sample: sample}
}

func steady(time.Duration) (time.Duration, results.ErrorClass) { return 220 * time.Millisecond, "" }

// watched starts a sweep, and returns its screen and the wait for its end. Every second request is of the class "chat".
func watched(t *testing.T, sweep profiles.Sweep, options Options, reply func(time.Duration) (time.Duration, results.ErrorClass), rules ...string) (*screen, func()) {
	t.Helper()
	view := new(screen)
	options.Progress, options.Criteria, options.Expected = progress.New(view, "", secret.NewSet()), sweep.Criteria, 220*time.Millisecond
	if options.Record == nil {
		options.Record = &results.Record{}
	}
	var err error
	if options.Rules, err = require.ParseAll(rules); err != nil {
		t.Fatal(err)
	}
	subject := profiles.Subject{
		Sender: server{time.Now(), reply},
		Source: func(_ string, i int) loadgen.Request { return loadgen.Request{Class: []string{"chat", "batch"}[i%2]} },
		Drive: func(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (results.Window, error) {
			return loop.Run(ctx, series)
		},
	}
	var running sync.WaitGroup
	running.Go(func() {
		defer options.Progress.EnterStage("profile", nil)()
		defer Watch(&subject, options)()
		if _, err := sweep.Run(t.Context(), subject); err != nil {
			t.Error(err)
		}
	})
	return view, running.Wait
}

func phases(t *testing.T, limits results.Limits, texts ...string) profiles.Sweep {
	t.Helper()
	sweep := profiles.Sweep{Arrival: loadgen.Constant, GivenWarmUp: new(time.Duration), Criteria: results.Criteria{Limits: limits, MaxFailureRate: 0.01}}
	for _, text := range texts {
		phase, err := results.ParsePhase(text)
		if err != nil {
			t.Fatal(err)
		}
		sweep.Phases = append(sweep.Phases, phase)
	}
	return sweep
}

func clockFromNow() func(seconds float64) time.Time {
	began := time.Now()
	return func(seconds float64) time.Time { return began.Add(time.Duration(seconds * float64(time.Second))) }
}

func TestASpikeAStallAndAnOutageShowWhileTheyLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at, sweep := clockFromNow(), phases(t, results.Limits{"ttft_p95": 0.5}, "10/s:20s", "200/s:20s", "10/s:60s", "0/s:20s", "0/s..10/s:10s")
		engine := func() *results.ServerUsage { return &results.ServerUsage{WaitingMean: new(4.0)} }
		view, wait := watched(t, sweep, Options{Record: &results.Record{Simulated: true}, Engine: engine}, func(at time.Duration) (time.Duration, results.ErrorClass) {
			switch seconds := at.Seconds(); {
			case seconds >= 20 && seconds < 40:
				return 1202 * time.Millisecond, ""
			case seconds >= 50 && seconds < 60:
				return time.Minute - at + 20*time.Millisecond, ""
			case seconds >= 75 && seconds < 85:
				return time.Millisecond, results.ClassConnect
			}
			return steady(at)
		}, "throughput@phase2>=250", "recovery_seconds<=5s", "requests>=1000")
		defer wait()
		view.shows(t, at(10), "phase 1 of 5, 10 requests/s (simulated)", "p95 TTFT 110ms (limit 500ms), throughput 10 req/s, output rate 100 tokens/s",
			"failures 0%, engine queue 4, p50 latency 220ms", "2m0s left", "!recover", "!at least")
		// More requests than are kept end in this stretch.
		view.shows(t, at(30), "phase 2 of 5, 200 requests/s", "p95 TTFT 601ms (BROKEN: limit 500ms)", "throughput 200 req/s (BROKEN: at least 250 req/s)", "in flight 24")
		view.shows(t, at(48), "phase 3 of 5", "p95 TTFT 110ms (limit 500ms), throughput 10 req/s,", "!BROKEN")
		view.shows(t, at(55), "NO REPLY for 5s, p95 TTFT - (limit 500ms), throughput 0 req/s, output rate 0 tokens/s, in flight 5", "p50 latency -", "1m15s left")
		view.shows(t, at(61), "!NO REPLY", "BROKEN: limit 500ms")
		view.shows(t, at(80), "NO SUCCESS for 5s (connect), p95 TTFT -", "throughput 0 req/s", "failures 100% (BROKEN: limit 1%)")
		view.shows(t, at(92), "p95 TTFT 110ms", "failures 0%,", "!NO ")
		view.shows(t, at(110), "phase 4 of 5, 0 requests/s", "p95 TTFT -", "throughput 0 req/s", "!NO ")
		view.shows(t, at(125), "phase 5 of 5, 5 on the way to 10 requests/s")
	})
}

func TestAClassAndTheGapsHaveTheirFigures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at, sweep := clockFromNow(), phases(t, results.Limits{"chat.ttft_p99_9": 0.1, "itl_p99": 0.05}, "200/s:11s")
		sweep.Criteria.Mix = []results.Class{{Name: "chat"}, {Name: "batch"}}
		sweep.Criteria.Mix[0].Workload.Stream, sweep.Criteria.Mix[1].Workload.Stream = true, true
		view, wait := watched(t, sweep, Options{}, func(time.Duration) (time.Duration, results.ErrorClass) { return 222 * time.Millisecond, "" }, "goodput>=90")
		defer wait()
		view.shows(t, at(10), "p99.9 TTFT (chat) 111ms (BROKEN: limit 100ms), p99 ITL 40ms (limit 50ms), goodput 100 req/s (at least 90 req/s)", "!engine queue", "!simulated")
	})
}

func TestSlowRepliesAreNoStallAndEachLoadStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at := clockFromNow()
		view, wait := watched(t, profiles.Sweep{BatchSizes: []int{1, 2}, Requests: 20}, Options{}, func(time.Duration) (time.Duration, results.ErrorClass) {
			return 10*time.Second + time.Millisecond, ""
		})
		defer wait()
		view.shows(t, at(11), "batch size 1", "p50 latency 10s", "!req/s")
		view.shows(t, at(119.5), "throughput 0.1 req/s", "/20", "!NO ")
		for second := 120.0; !strings.Contains(view.label(), "batch size 2"); second++ {
			view.shows(t, at(second), "!NO ")
		}
		view.shows(t, time.Now(), "throughput -", "p50 latency -")
	})
}

func (s *screen) label() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parts[0]
}

func TestPlainLinesComeOftenAtFirstAndNeverForASearch(t *testing.T) {
	for every, want := range map[time.Duration]int{2 * time.Second: 5, 0: 0} {
		synctest.Test(t, func(t *testing.T) {
			view, wait := watched(t, phases(t, results.Limits{"ttft_p95": 0.5}, "10/s:10s"), Options{LinesEvery: every}, steady)
			wait()
			if got := strings.Count(view.log.String(), "p95 TTFT 110ms (limit 500ms)"); got != want {
				t.Errorf("%d lines, want %d:\n%s", got, want, &view.log)
			}
		})
	}
}

func TestADaysLinesAreFewAndTellOfAnOutageAtOnce(t *testing.T) {
	// count gives the lines of a day, and those of them in its 20th hour's first two seconds.
	count := func(figures func(tick int) progress.Figure) (all, prompt int) {
		synctest.Test(t, func(*testing.T) {
			l := newLines(10 * time.Second)
			for tick := range 24 * 7200 {
				time.Sleep(tickInterval)
				if !l.due(1, []progress.Figure{figures(tick)}) {
					continue
				}
				if all++; tick/4 == 20*1800 {
					prompt++
				}
			}
		})
		return all, prompt
	}
	if all, prompt := count(func(tick int) progress.Figure { return progress.Figure{Broken: tick/60 == 20*120} }); all > 130 || prompt != 1 {
		t.Errorf("a day with one outage has %d lines, %d of them as it begins", all, prompt)
	}
	if all, _ := count(func(tick int) progress.Figure { return progress.Figure{Value: "1s", Broken: tick%3 == 0} }); all > 200 {
		t.Errorf("a day beside a limit has %d lines", all)
	}
}

func TestATrendScalesFromZero(t *testing.T) {
	if got := trendOf([]float64{0, 1, 2, 3, 7, 6.9}) + trendOf([]float64{0, 0}); got != "▁▂▃▄██▁▁" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkTick(b *testing.B) {
	board := newBoard(results.Criteria{Limits: results.Limits{results.MeanLatency: 3.7, "ttft_p95": 1}}, nil)
	r := newRecent(board.criteria, loadgen.Clock{}, 0)
	for i := range keptSamples {
		r.add(&results.Sample{Latency: float64(i%97) / 1e3, TTFT: new(float64(i%89) / 1e4), TPOT: []float64{0.01}, OutputTokens: new(10)})
	}
	for b.Loop() {
		figuresOf("", board.read(state{point: r.latest(time.Now().Add(time.Second), load{}).point(board.criteria)}))
	}
}
