package report

import (
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

func drawing(watts float64) edit {
	return func(r *results.Record) {
		for i := range r.Latencies {
			r.Latencies[i].OutputTokensMean, r.Latencies[i].GPU = new(500.0), &results.GPUUsage{PowerWatts: &watts}
		}
	}
}

func warmCache(r *results.Record) { r.Latencies[0].CacheHitRate = new(0.99) }

func TestWarmCacheMarksItsRowInTheLeaderboard(t *testing.T) {
	row := leaderboard(prepared(t, a100(warmCache), a6000())).Rows[0]
	if !row.Bad || !slices.Contains(row.Cells, "warm prefix cache") {
		t.Errorf("got %+v", row)
	}
}

func TestLeaderboardFigures(t *testing.T) {
	two := func(r *results.Record) { r.GPUCounts["NVIDIA A100"] = 2 }
	runs, err := Options{HourlyPrices: map[string]float64{"A6000": 0.6}}.prepare([]*results.Run{
		a6000(priced(9)), sweepRun("h100", a100Rows[:2], priced(3)), a100(priced(1.8), two, drawing(675)), sweepRun("l40s", nil),
	})
	if err != nil {
		t.Fatal(err)
	}
	// The A100s serve 1.337 requests/s, on the line between their rows at 2.85 and 3.71 s, so a million take 207.8 h at 3.60.
	want := []string{
		"2 × A100|1.34|batch 5.0|3.60|748|1.50|1.01|ok",
		"H100|at least 1.05|closed loop|3.00|at most 794|-|-|ok",
		"A6000|0.64|batch 2.4|0.60|260|-|-|ok",
		"L40S|-|-|-|-|-|-|no sweep",
	}
	for i, row := range leaderboard(runs).Rows {
		if got := strings.Join(row.Cells, "|"); got != want[i] {
			t.Errorf("got %q, want %q", got, want[i])
		}
	}
	if got := choice(runs); !strings.Contains(got, "serves 1.34 requests/s, but H100 may serve more than was measured. No run is shown to cost the least: A6000 costs 260") {
		t.Errorf("got %q", got)
	}
}

func TestNoWinnerIsNamedAmongRunsThatDoNotCompare(t *testing.T) {
	for name, change := range map[string]edit{
		"simulated": simulated, "imported": imported, "warm cache": warmCache,
		"limit":    func(r *results.Record) { r.SLO.Limit = 3 },
		"workload": func(r *results.Record) { r.GenerationParams.MaxOutputTokens = 8 },
	} {
		if got := choice(prepared(t, a100(change), a6000())); got != "" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestParetoFrontHoldsOnlyUnbeatenMeasuredRuns(t *testing.T) {
	runs := prepared(t, a100(priced(2)), a6000(priced(1)), sweepRun("l40s", a6000Rows, priced(1.5)), sweepRun("h100", a100Rows, priced(0.1), simulated))
	want := plotter.XYs{{X: *runs[0].SLO.Throughput, Y: 2}, {X: *runs[1].SLO.Throughput, Y: 1}}
	if got := paretoChart(runs).series[0].points; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestImportedRunsSaySoEverywhere(t *testing.T) {
	stored := a100(imported)
	for file, c := range chartsOf(prepared(t, stored)) {
		if !strings.HasPrefix(c.title, "Imported: ") {
			t.Errorf("%s has the title %q", file, c.title)
		}
	}
	var markdown strings.Builder
	if err := Markdown(&markdown, stored); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{textOf(t, stored), pageOf(t, stored), markdown.String()} {
		if !strings.Contains(text, "Imported: acme/chat-24b serves 1.34") || !strings.Contains(text, "by batch size (imported)") {
			t.Errorf("no mark in:\n%s", text)
		}
	}
	if got, want := markedAll(prepared(t, stored, a100(simulated), a6000()), "3 runs"), "Partly simulated, partly imported: 3 runs"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestRatingsOnDifferentScalesSaySo(t *testing.T) {
	rated := func(rating float64, anchor string) edit {
		return func(r *results.Record) { r.CeloRating, r.CeloRatingAnchor = &rating, anchor }
	}
	for anchor, warnings := range map[string]int{"a": 0, "b": 2} {
		html := pageOf(t, a100(rated(1200, "a")), a6000(rated(1300, anchor)))
		if !strings.Contains(html, "Rating against throughput within 3.7 s") || strings.Count(html, "different anchors") != warnings {
			t.Errorf("with the anchors a and %s: %d warnings", anchor, strings.Count(html, "different anchors"))
		}
	}
}

func TestAnOpenLoopThatFinishedMoreThanWasOfferedKeepsItsTokenRate(t *testing.T) {
	r := prepared(t, poisson(limits(10, nil), point(2, func(p *results.Point) { p.Throughput, p.OutputTokensMean = new(4.1), new(50.0) })))[0]
	if got := r.rate() + ", " + whole(r.tokenRate()); got != "at least 4.00, 200" {
		t.Errorf("got %s", got)
	}
}
