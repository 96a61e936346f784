package results_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

// lagged is a point of 200 replies of 2 s, whose first token takes 30 ms, after a client has changed them.
func lagged(criteria results.Criteria, window results.Window, change func(i int, s *results.Sample)) *results.Point {
	tally := results.NewTally(criteria)
	for i := range 200 {
		sample := &results.Sample{
			Phase: results.Measured, Start: float64(2 * i), Latency: 2, TTFT: new(0.03), ReadLag: 1e-4,
			TPOT: []float64{0.985}, GapsMicros: []int64{985_000, 985_000},
		}
		change(i, sample)
		tally.Add(sample)
	}
	window.Close = 400
	tally.EndWindow(window)
	return new(tally.Point())
}

func sentLate(s *results.Sample, lag float64) {
	s.SendLag, s.Latency, s.TTFT = lag, s.Latency+lag, new(*s.TTFT+lag)
}

func TestALagCountsOnlyAgainstTheFiguresThatItCanMove(t *testing.T) {
	busy := results.Window{WakeLag: 0.03, LongestLag: 0.06}
	for name, c := range map[string]struct {
		change func(int, *results.Sample)
		moved  string
	}{
		"late reads of single packets": {func(_ int, s *results.Sample) { s.ReadLag = 0.03 }, ""},
		"late sends":                   {func(_ int, s *results.Sample) { sentLate(s, 0.03) }, "ttft_mean"},
		"joined first tokens":          {func(_ int, s *results.Sample) { s.TTFT, s.GapsMicros[0] = new(0.06), 0 }, "ttft_mean"},
		"reads without stamps":         {func(_ int, s *results.Sample) { s.ReadLag, s.TTFT = 0, new(0.06) }, "ttft_mean"},
		"waiting workers":              {func(_ int, s *results.Sample) { s.Turnaround = 0.15 }, "throughput latency_mean ttft_mean tpot_mean"},
	} {
		point := lagged(results.Criteria{}, busy, c.change)
		for _, figure := range []results.Figure{"throughput", "latency_mean", "ttft_mean", "tpot_mean"} {
			if point.ClientMoved(figure) != strings.Contains(c.moved, string(figure)) {
				t.Errorf("%s: %s, with %+v", name, figure, point.ClientError)
			}
		}
		if low, high := point.ServerRange("ttft_mean"); !point.Valid || low > 0.03+1e-9 || high < 0.03-1e-9 {
			t.Errorf("%s: the TTFT is from %v to %v; %s", name, low, high, point.InvalidReason)
		}
		if warned := strings.Contains(strings.Join(derived(3.7, *point).Caveats(), ""), "ran late"); warned != (c.moved != "") {
			t.Errorf("%s: warned %t", name, warned)
		}
	}
}

func TestBurstsOnAPromptClientAreTheServers(t *testing.T) {
	// One timer in a thousand fired 3 ms late.
	point := lagged(results.Criteria{}, results.Window{WakeLag: 1e-6, LongestLag: 0.003}, func(_ int, s *results.Sample) { s.GapsMicros[0] = 0 })
	if point.ClientError != nil {
		t.Errorf("%+v", point.ClientError)
	}
}

func TestARareDelayMovesOnlyTheTail(t *testing.T) {
	point := lagged(results.Criteria{}, results.Window{}, func(i int, s *results.Sample) {
		if i < 4 {
			sentLate(s, 1)
		}
	})
	if low, _ := point.ServerRange("latency_p99"); math.Abs(low-2) > 1e-9 || point.ClientMoved("latency_mean") || point.ClientMoved("latency_p50") {
		t.Errorf("p99 from %v, with %+v", low, point.ClientError)
	}
}

func TestALagVoidsOnlyALimitWithinItsReach(t *testing.T) {
	for _, c := range []struct {
		limit, allowed float64
		valid          bool
	}{{0.02, 0, true}, {0.05, 0, false}, {0.07, 0, true}, {0.05, 0.02, false}, {0.05, 0.05, true}} {
		criteria := results.Criteria{Limits: results.Limits{"ttft_mean": c.limit}, MaxClientLag: c.allowed}
		point := lagged(criteria, results.Window{}, func(_ int, s *results.Sample) { sentLate(s, 0.03) })
		if point.Valid != c.valid || point.ClientAtFault() == c.valid {
			t.Errorf("%+v: %s", c, point.InvalidReason)
		}
	}
}

func TestTokensThatWereReadTogetherDoNotMissALimit(t *testing.T) {
	for wakeLag, clientAtFault := range map[float64]bool{0.0005: false, 0.1: true} {
		point := lagged(results.Criteria{Limits: results.Limits{"tpot_mean": 2}}, results.Window{WakeLag: wakeLag, LongestLag: 3 * wakeLag}, func(_ int, s *results.Sample) {
			s.TTFT, s.TPOT, s.GapsMicros, s.Marks = &s.Latency, nil, nil, []results.Mark{results.MarkHeld, results.MarkNoTPOT}
		})
		if point.ClientAtFault() != clientAtFault {
			t.Errorf("waking %v s late: %q", wakeLag, point.InvalidReason)
		}
	}
}

func TestAStalledClientDoesNotBlameTheServer(t *testing.T) {
	timeOut := func(_ int, s *results.Sample) { s.Error, s.Latency = results.ClassTimeout, 60 }
	for name, c := range map[string]struct {
		stall         float64
		change        func(int, *results.Sample)
		clientAtFault bool
	}{
		"all time out in a stall":       {48.8, timeOut, true},
		"all time out, with one hiccup": {0.3, timeOut, false},
		"the burst is turned away": {48.8, func(i int, s *results.Sample) {
			if i < 5 {
				sentLate(s, 5)
				s.Error = results.ClassRateLimited
			}
		}, true},
		"others are turned away": {1, func(i int, s *results.Sample) {
			if i%10 == 0 {
				s.Error = results.ClassRateLimited
			}
		}, false},
		"the burst leaves a backlog": {48.8, func(i int, s *results.Sample) {
			if s.Latency += float64(i); i < 4 {
				sentLate(s, 48.8)
			}
		}, true},
		"a backlog, with one hiccup": {0.3, func(i int, s *results.Sample) { s.Latency += float64(i) }, false},
	} {
		point := lagged(results.Criteria{MaxFailureRate: 0.01}, results.Window{OpenLoop: true, LongestStall: c.stall, Stalled: c.stall}, c.change)
		if point.ClientAtFault() != c.clientAtFault || point.Valid && !point.Overloaded {
			t.Errorf("%s: overloaded %t, %q", name, point.Overloaded, point.InvalidReason)
		}
	}
}

func TestAFigureThatTheClientBroughtToZeroIsMarked(t *testing.T) {
	// Three tokens of 20 ms are read at once.
	point := lagged(results.Criteria{Limits: results.Limits{"itl_p50": 0.01}}, results.Window{WakeLag: 0.03, LongestLag: 0.06}, func(_ int, s *results.Sample) {
		s.GapsMicros = []int64{60_000, 0, 0, 60_000, 0, 0}
	})
	if !point.ClientMoved("itl_p50") || point.Valid {
		t.Errorf("the median gap is %v and valid is %t, with %+v", *point.Figure("itl_p50"), point.Valid, point.ClientError)
	}
	point = lagged(results.Criteria{Limits: results.Limits{"ttft_p99": 0.05}}, results.Window{}, func(_ int, s *results.Sample) { sentLate(s, 0.03) })
	if !point.ClientMoved("goodput") {
		t.Errorf("the goodput is %v, with %+v", *point.Goodput, point.ClientError)
	}
}

func TestShortFrequentPausesMarkTheTailOfTheGaps(t *testing.T) {
	// A pause of 40 ms in every 90 tokens of 10 ms.
	point := lagged(results.Criteria{}, results.Window{WakeLag: 0.0008, LongestLag: 0.04}, func(_ int, s *results.Sample) {
		s.GapsMicros = append(slices.Repeat([]int64{10_000}, 86), 40_000, 0, 0, 0)
	})
	if !point.ClientMoved("itl_p99") || point.ClientMoved("latency_mean") {
		t.Errorf("the p99 gap is %v, with %+v", *point.ITLP99, point.ClientError)
	}
}
