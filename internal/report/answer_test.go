package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

// stating replaces parts of the derived answer, so that a test of its wording does not depend on the fit.
func stating(stored *results.Run, change func(*results.SLO)) *results.Run {
	change(stored.Record.SLO)
	return stored
}

func atRate(rate float64, stored *results.Run) *results.Run {
	return stating(stored, func(s *results.SLO) { s.Throughput, s.Rate = &rate, &rate })
}

func searched(r *results.Record) { r.Setup.Search = true }

// cappedAt3 is a search whose loads above batch size 3 met HTTP 429, well within 9 s.
func cappedAt3() *results.Run {
	return sweepRun("a6000", a6000Rows, searched, limits(9, nil), invalid(3, 4), func(r *results.Record) {
		for i := 3; i < 5; i++ {
			r.Latencies[i].Errors = map[results.ErrorClass]int{results.ClassRateLimited: 39, results.ClassReset: 1}
		}
		r.Latencies[0].Windows = []results.Window{{Successes: 8}} // the last visit, which found the server alive
	})
}

func everyForm(t *testing.T, runs ...*results.Run) map[string]string {
	t.Helper()
	var markdown strings.Builder
	if err := Markdown(&markdown, runs...); err != nil {
		t.Fatal(err)
	}
	return map[string]string{"terminal": textOf(t, runs...), "page": between(pageOf(t, runs...), "<header>", "</header>"), "Markdown": markdown.String()}
}

func TestWhatStandsBesideTheAnswer(t *testing.T) {
	requests := func(n int) *results.Run { return stating(a100(), func(s *results.SLO) { s.Requests = n }) }
	for name, c := range map[string]struct {
		run         *results.Run
		want, never string
	}{
		"unsteady": {stating(a100(), func(s *results.SLO) { s.Steady = new(false) }), "at batch size 5.0, but the server was unsteady", "cannot exclude"},
		"steady":   {stating(a100(), func(s *results.SLO) { s.Steady = new(true) }), "at batch size 5.0.", "unsteady"},
		"cap":      {cappedAt3(), "more load makes requests fail (HTTP 429 at batch size 4).", "invalid"},
		"peak":     {stating(a100(), func(s *results.SLO) { s.Binding = results.BoundByPeak }), "more load lowers it.", "limit first"},
		// 0.9048^30 = 0.05
		"few requests": {requests(30), "With only 30 requests near the answer, it cannot exclude far slower ones that make up to 9.5% of the traffic.", "unsteady"},
		"enough":       {requests(300), "serves 1.34", "cannot exclude"},
		"at least": {
			a100(searched, limits(9, nil), func(r *results.Record) { r.Load = map[string]string{"sweep.max_batch_size": "10"} }),
			"raise --max-batch-size", "interval",
		},
		"narrow interval": {
			stating(a6000(), func(s *results.SLO) { s.Throughput, s.Interval = new(0.656), &[2]float64{0.6494, 0.6626} }),
			"serves 0.656 requests/s within 3.7 s on one A6000, at batch size 2.4 (95% interval: 0.649 to 0.663", "anywhere",
		},
		"vague load": {
			stating(a100(), func(s *results.SLO) {
				s.Interval, s.LoadAtLeast, s.LoadAtMost = &[2]float64{1, 1.6}, new(3.0), new(8.0)
			}),
			"The batch size may be anywhere from 3.0 to 8.0.", "bends",
		},
	} {
		for form, text := range everyForm(t, c.run) {
			lead, _, _ := strings.Cut(text, "####")
			if !strings.Contains(text, c.want) || form != "terminal" && strings.Contains(lead, c.never) {
				t.Errorf("%s, %s: want %q, and no %q, in:\n%s", name, form, c.want, c.never, text)
			}
		}
	}
}

func TestAnUnsteadyFigureIsMarkedWhereverItStands(t *testing.T) {
	unsteady := func(s *results.SLO) { s.Steady = new(false) }
	runs := prepared(t, stating(a100(invalid(5), drawing(300)), unsteady), stating(a6000(), unsteady))
	rows := leaderboard(runs).Rows
	for place, text := range map[string]string{
		"row with another problem": strings.Join(rows[0].Cells, " "), "row": strings.Join(rows[1].Cells, " "),
		"choice": choice(runs), "tile": runs[0].tiles()[0].Name, "bar": rankingChart(runs).bars[0].label,
		"legend": runs[0].legendLabel(true), "ring": tradeoffChart(runs).callouts[0].label,
	} {
		if !strings.Contains(text, "unsteady") {
			t.Errorf("%s: %q", place, text)
		}
	}
}

func TestProbesPastACapAreNoProblem(t *testing.T) {
	row := comparisonTable(prepared(t, cappedAt3())).Rows[0]
	if want := []string{"0.73", "-", "batch 3.0 (cap)", "mean latency 9 s", "ok"}; row.Bad || !slices.Equal(row.Cells[1:], want) {
		t.Errorf("got %+v", row)
	}
	listed := cappedAt3()
	listed.Record.Setup.Search = false
	if got := prepared(t, listed)[0].briefResult(); got != "2 invalid points" {
		t.Errorf("listed points that failed give %q", got)
	}
}

func TestTilesDrawNoLineAcrossABend(t *testing.T) {
	ttftTile := func(stored *results.Run) (found tile) {
		for _, each := range prepared(t, stored)[0].tiles() {
			if strings.Contains(each.Name, "first token") {
				found = each
			}
		}
		return found
	}
	timed := func(r *results.Record) {
		for i := range r.Points() {
			p := &r.Points()[i]
			p.TTFTP50, p.TTFTMean = new(p.Load()/10), new(p.Load()/10)
		}
	}
	queues := sweepRun("a100", [][5]float64{{1, 1, 1, 1, 1}, {32, 8, 4, 4, 4}}, timed, limits(0, results.Limits{"ttft_mean": 0.6}), func(r *results.Record) {
		r.Latencies[0].Server = &results.ServerUsage{RunningMean: new(1.0), WaitingMean: new(0.0)}
		r.Latencies[1].Server = &results.ServerUsage{RunningMean: new(16.0), WaitingMean: new(16.0)}
	})
	for name, c := range map[string]struct {
		run  *results.Run
		want tile
	}{
		"between two points":  {atRate(3, poisson(timed)), tile{"300.0", "ms to the first token, p50, interpolated"}},
		"before an overload":  {atRate(3, poisson(timed, point(2, overload))), tile{}},
		"before a full batch": {queues, tile{"100.0", "ms to the first token, p50"}},
	} {
		if got := ttftTile(c.run); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	if text := textOf(t, queues); !strings.Contains(text, "Requests queue in the server at batch size 32 and not at batch size 1") {
		t.Errorf("no bend in:\n%s", text)
	}
}

func TestLinesLeaveOutASearchsRoughPoints(t *testing.T) {
	// The point at batch size 5 has 200 requests and the others 8, whose means so err five times as much.
	sized := func(relativeError float64) edit {
		return func(r *results.Record) {
			for i := range r.Latencies {
				if p := &r.Latencies[i]; p.BatchSize == 5 {
					p.StdErr = map[results.Figure]float64{results.MeanLatency: relativeError * *p.LatencyMean}
				} else {
					p.Requests = 8
				}
			}
		}
	}
	for name, c := range map[string]struct {
		run  *results.Run
		want []float64
	}{
		"quiet":  {a100(searched, sized(0.002)), []float64{1, 3, 5, 8, 10}},
		"noisy":  {a100(searched, sized(0.02)), []float64{5}},
		"listed": {a100(sized(0.02)), []float64{1, 3, 5, 6, 8, 10}},
	} {
		var joined []float64
		drawn := 0
		for _, s := range throughputChart(byBatch)(prepared(t, c.run)).series {
			for _, p := range s.points {
				if drawn++; s.pen.line.Width > 0 {
					joined = append(joined, p.X)
				}
			}
		}
		if !slices.Equal(joined, c.want) || drawn != len(a100Rows) {
			t.Errorf("%s: %d points are drawn, and the line joins %v, want %v", name, drawn, joined, c.want)
		}
	}
}
