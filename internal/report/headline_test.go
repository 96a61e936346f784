package report

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/results"
)

func withInterval(low, high float64, stored *results.Run) *results.Run {
	return stating(stored, func(s *results.SLO) { s.Interval = &[2]float64{low, high} })
}

func serving(rate float64, gpu string, edits ...edit) *results.Run {
	return stating(sweepRun(gpu, a100Rows, edits...), func(s *results.SLO) { s.Throughput = &rate })
}

// nightly is a run as a fresh job stores it.
func nightly(day int, commit, branch string) *results.Run {
	stored := a100(func(r *results.Record) {
		r.SubmissionID, r.Timestamp = "model_v1", time.Date(2026, 3, day, 2, 0, 0, 0, time.UTC)
		r.Environment.Commit, r.Environment.Branch = commit, branch
	})
	stored.Dir = "store/" + stored.Record.ID()
	return stored
}

func TestATieIsCalledATie(t *testing.T) {
	for name, c := range map[string]struct {
		runs        []*results.Run
		want, never string
	}{
		"intervals overlap": {
			[]*results.Run{withInterval(0.9, 1.1, serving(1, "a100")), withInterval(1.05, 1.35, serving(1.2, "h100")), withInterval(0.4, 0.6, serving(0.5, "l4"))},
			"H100 and A100 tie for throughput within 3.7 s: the highest, 1.20 requests/s (95% interval: 1.05 to 1.35)", "serves the most",
		},
		"inside the other's interval": {
			[]*results.Run{serving(0.76, "a100"), withInterval(0.63, 0.84, serving(0.72, "h100"))}, "A100 and H100 tie for throughput", "times the next",
		},
		"apart": {
			[]*results.Run{withInterval(0.9, 1.1, serving(1, "a100")), withInterval(1.9, 2.1, serving(2, "h100"))},
			"H100 serves the most within 3.7 s: 2.00 requests/s (95% interval: 1.90 to 2.10), 2.00 times the next.", "tie for",
		},
		"no intervals": {[]*results.Run{serving(1, "a100"), serving(1.05, "h100")}, "1.05 times the next, though without intervals that may be noise", "tie for"},
		// A million requests take 277.8 hours at 1 a second, and half that at 2.
		"costs overlap": {
			[]*results.Run{withInterval(0.9, 1.1, serving(1, "a100", priced(1))), withInterval(1.9, 2.1, serving(2, "h100", priced(2.1)))},
			"A100 and H100 tie for cost: the lowest, 278 for a million requests, in the currency of its price of 1.00 an hour", "costs the least",
		},
		"costs apart": {
			[]*results.Run{withInterval(0.9, 1.1, serving(1, "a100", priced(1))), withInterval(1.9, 2.1, serving(2, "h100", priced(3)))},
			"A100 costs the least: 278 for a million requests", "tie for",
		},
		"a faster simulation": {
			[]*results.Run{serving(1, "a100"), serving(2, "h100"), serving(9, "b200", simulated)}, "H100 serves the most within 3.7 s, of the measured runs", "B200 serves",
		},
		"simulated cards": {
			[]*results.Run{serving(1, "a100", simulated, priced(1)), serving(2, "h100", simulated, priced(1))}, "Simulated", "the most",
		},
	} {
		for form, text := range everyForm(t, c.runs...) {
			if !strings.Contains(text, c.want) || strings.Contains(text, c.never) || name == "simulated cards" && strings.Contains(text, "the least") {
				t.Errorf("%s, %s: want %q, and no %q, in:\n%s", name, form, c.want, c.never, text)
			}
		}
	}
}

func TestOriginsAreRankedAndDrawnApart(t *testing.T) {
	runs := prepared(t, serving(9, "b200", simulated), serving(1, "a100"), serving(5, "l40s", imported), serving(2, "h100"))
	var got []string
	for _, board := range leaderboards(runs) {
		kind, _, _ := strings.Cut(board.Caption, ":")
		for _, row := range board.Rows {
			got = append(got, kind+" "+row.Cells[0])
		}
	}
	if want := []string{"Measured H100", "Measured A100", "Imported L40S", "Simulated B200"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := rankingChart(runs).bars[3].label; !strings.HasPrefix(got, "B200 (simulated)") {
		t.Errorf("the last bar is %q", got)
	}
	dashes := map[string]bool{}
	for _, s := range latency.chart(byBatch)(runs).series {
		dashes[fmt.Sprint(s.pen.line.Dashes)] = true
	}
	if len(dashes) != 3 {
		t.Errorf("three origins have the lines %v", dashes)
	}
}

func TestAChartsTitleIsTrueOfWhatItDraws(t *testing.T) {
	timed := func(r *results.Record) { r.Latencies[0].TTFTMean = new(0.1) }
	charts := chartsOf(prepared(t, a100(simulated, timed), a6000(imported), sweepRun("h100", a100Rows[3:])))
	for file, want := range map[string]string{
		"ttft": "Simulated: TTFT", "latency": "Partly simulated, partly imported: Latency",
	} {
		if got := charts[file].title; !strings.HasPrefix(got, want) {
			t.Errorf("%s has the title %q", file, got)
		}
	}
	if got := rankingChart(prepared(t, a100(), a6000(), spike())).title; got != "Throughput within 3.7 s" {
		t.Errorf("a run without a bar gave the ranking the title %q", got)
	}
	if svg, err := charts["ttft"].svg(); err != nil || strings.Contains(string(svg), "A6000") {
		t.Errorf("the legend names a run that is not drawn (error %v)", err)
	}
}

func TestSimulatedIsSaidOnceInEachPlace(t *testing.T) {
	html := pageOf(t, a100(simulated, priced(1.8)), a6000(simulated, priced(0.6)))
	count := func(text string) int { return strings.Count(strings.ToLower(text), "simulated") }
	// The title, the answer, the cost, and the sentence that explains the mark.
	if got := count(between(html, "<header>", "</header>")); got != 4 {
		t.Errorf("the header says it %d times", got)
	}
	ranking := between(html, `id="ranking"`, "</section>")
	if count(between(ranking, `class="caption"`, "</h3>")) != 1 || count(between(ranking, "<thead>", "</table>")) != 0 {
		t.Errorf("the ranking is:\n%s", ranking)
	}
	for _, figure := range strings.Split(html, "<figcaption>")[1:] {
		caption, rest, _ := strings.Cut(figure, "</figcaption>")
		if count(caption) != 1 || count(between(rest, `class="legend"`, "</figure>")) != 0 {
			t.Errorf("the chart %s", caption)
		}
	}
}

func TestOnlyWarningsThatTouchTheAnswerStayInSight(t *testing.T) {
	notes := func(texts ...string) edit { return func(r *results.Record) { r.SetWarnings(texts) } }
	late := func(figure string) edit {
		return func(r *results.Record) {
			w := results.Warning{Code: "client_error", BatchSize: 5, Detail: figure}
			r.CodedWarnings, r.Warnings = append(r.CodedWarnings, w), append(r.Warnings, r.Sentence(w))
		}
	}
	scored := func(r *results.Record) { r.Fidelity = &results.Fidelity{Warnings: []string{"Few prompts."}} }
	for name, c := range map[string]struct {
		runs          []*results.Run
		shown, folded string
	}{
		"notes":          {[]*results.Run{a100(imported, notes("It was stopped early.", "The fit was not estimated: no config."))}, "stopped early", "The fit"},
		"scores":         {[]*results.Run{a100(scored, notes("Something new."))}, "Something new", "Few prompts"},
		"only scores":    {[]*results.Run{a100(nothing, scored, notes("GPU telemetry is off"))}, "Few prompts", "telemetry"},
		"warm cache":     {[]*results.Run{a100(warmCache, notes("GPU telemetry is off"))}, "warm prefix cache", "telemetry"},
		"late client":    {[]*results.Run{a100(late("latency_mean"), late("itl_p99"))}, "the mean latency is", "the p99 ITL is"},
		"another origin": {[]*results.Run{a100(notes("Ours.")), a6000(imported, notes("Theirs."))}, "Ours", "Theirs"},
	} {
		shown, folded, _ := strings.Cut(between(pageOf(t, c.runs...), "<header>", "</header>"), "<details")
		if !strings.Contains(shown, c.shown) || strings.Contains(shown, c.folded) || !strings.Contains(folded, c.folded) {
			t.Errorf("%s: in sight:\n%s\nfolded:\n%s", name, shown, folded)
		}
	}
}

// A note that is reworded would come back into sight.
func TestEachAsideIsStillWritten(t *testing.T) {
	unseen := slices.Clone(asides)
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || path == "../report/warnings.go" {
			return err
		}
		source, err := os.ReadFile(path)
		unseen = slices.DeleteFunc(unseen, func(words string) bool { return strings.Contains(string(source), words) })
		return err
	})
	if err != nil || len(unseen) > 0 {
		t.Errorf("nothing writes %q (error %v)", unseen, err)
	}
}

func TestRunsThatSeekNoThroughputDoNotReadAsFailures(t *testing.T) {
	_, rest := lead(prepared(t, a100(), a6000(), sweepRun("h100", nil), sweepRun("l4", a100Rows[3:]), sweepRun("l40s", nil, failedStress)))
	want := []string{
		"Not ranked, since no sweep was asked for: H100.",
		"Not ranked, since no throughput was found within the limits: L4.",
		"Not ranked, since the run ended before its sweep: L40S.",
	}
	if !slices.Equal(rest, want) {
		t.Errorf("got %q", rest)
	}
}

func TestTheWorkloadGivesMeasuredLengths(t *testing.T) {
	lengths := func(in, out float64) edit {
		return func(r *results.Record) {
			for i := range r.Latencies {
				r.Latencies[i].InputTokensMean, r.Latencies[i].OutputTokensMean = &in, &out
			}
		}
	}
	// A request has 8 replies.
	for want, stored := range map[string]*results.Run{
		"up to 1,024 tokens in, up to 64 tokens out, best of 8": a100(),
		"1,024 tokens in, 64 tokens out, best of 8":             a100(lengths(1025, 512)),
		"18 tokens in on average, 40 tokens out on average":     a100(lengths(18, 320)),
	} {
		if got := prepared(t, stored)[0].workload(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheSetUpNamesTheRunAndOnlyTheGivenPrice(t *testing.T) {
	stored := nightly(1, "aaa", "main")
	stored.Record.Tags, stored.Record.Setup.HourlyPrice = map[string]string{"team": "search"}, new(7.77)
	for key, price := range map[string]string{"A100": "a card 2.5", "model_v1": "the deployment 2.5", stored.Record.ID(): "the deployment 2.5"} {
		runs, err := Options{HourlyPrices: map[string]float64{key: 2.5}}.prepare([]*results.Run{stored})
		if err != nil {
			t.Fatal(err)
		}
		var text string
		for _, row := range runs[0].setupTable().Rows {
			text += strings.Join(row.Cells, " ") + "\n"
		}
		for _, want := range []string{"Run id 20260301-020000-", "Commit aaa", "Branch main", "Tags team=search", "Hourly price of " + price} {
			if !strings.Contains(text, want) || strings.Contains(text, "7.77") {
				t.Errorf("with a price for %s, want %q in:\n%s", key, want, text)
			}
		}
	}
}
