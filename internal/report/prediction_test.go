package report

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/servebench/servebench/results"
)

// candidate is predicted to serve the throughput at 3.7 s, and its ranges reach from 0.8 to 1.25 times each figure.
func candidate(gpu string, cards int, throughput float64, edits ...edit) *results.Run {
	around := func(v float64) [2]float64 { return [2]float64{0.8 * v, 1.25 * v} }
	r := results.Record{
		ModelRepo: "acme/chat-24b", Predicted: true, BestOf: 8, MaxInputTokens: 1024, MaxOutputTokens: 64,
		Setup:      results.Setup{GPU: gpu, Cards: cards, Engine: "vllm", Quantization: "fp8"},
		Prediction: &results.Prediction{Fits: true, WeightBytes: 25e9, KVTokens: 312_400, LargestBatch: 200},
		SLO:        &results.SLO{Limit: 3.7, Throughput: &throughput, BatchSize: new(4.0), Interval: new(around(throughput))},
	}
	for _, row := range [][3]float64{{1, 0.4, 1.85}, {4, 1, 3.7}, {16, 1.6, 14.8}} {
		r.Latencies = append(r.Latencies, results.Point{
			BatchSize: int(row[0]), Valid: true, Throughput: new(row[1] * throughput), LatencyMean: &row[2],
			TTFTMean: new(row[2] / 10), TPOTMean: new(row[2] / 70), OutputTokensMean: new(512.0),
			Ranges: map[results.Figure][2]float64{results.Throughput: around(row[1] * throughput), results.MeanLatency: around(row[2])},
		})
	}
	for _, change := range edits {
		change(&r)
	}
	return &results.Run{Record: r}
}

func doubted(r *results.Record) {
	r.Prediction.Doubts = []string{"no latency was measured on the " + r.Setup.GPU}
}

func tooLarge(r *results.Record) {
	r.Prediction, r.Latencies, r.SLO = &results.Prediction{Problem: "its weights take 48 GB of " + r.Setup.GPU}, nil, nil
}

func markdownOf(t *testing.T, stored ...*results.Run) string {
	t.Helper()
	var out strings.Builder
	if err := Markdown(&out, stored...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPredictionsSaySoAndSpeakOfNoSamples(t *testing.T) {
	for _, stored := range [][]*results.Run{
		{candidate("l40s", 1, 2, doubted)},
		{candidate("l40s", 1, 2, doubted, priced(1)), candidate("h100", 2, 9, priced(3)), candidate("t4", 1, 0, tooLarge)},
	} {
		for file, c := range chartsOf(prepared(t, stored...)) {
			if !strings.HasPrefix(c.title, "Predicted: ") || strings.Contains(fmt.Sprint(c.legend), "Pareto") {
				t.Errorf("%s has the title %q and the legend %v", file, c.title, c.legend)
			}
		}
		for _, text := range []string{textOf(t, stored...), between(pageOf(t, stored...), "<main>", "<footer>"), markdownOf(t, stored...)} {
			for _, want := range []string{"Predicted: acme/chat-24b (fp8) would serve 2 requests/s", "1.6 to 2.5", "no latency was measured on the l40s", "312,400 tokens"} {
				if !strings.Contains(text, want) {
					t.Errorf("no %q in:\n%s", want, text)
				}
			}
			for _, unwanted := range []string{"95%", "p50", "Valid points", "Failed", "Not ranked", "Measurements"} {
				if strings.Contains(text, unwanted) {
					t.Errorf("%q in:\n%s", unwanted, text)
				}
			}
			if len(stored) > 1 && !strings.Contains(text, "does not fit: its weights take 48 GB of t4") {
				t.Errorf("no reason in:\n%s", text)
			}
		}
	}
}

func TestAPredictionBeatsNoMeasuredRun(t *testing.T) {
	runs := prepared(t, candidate("h100", 1, 50, priced(0.1)), a100(priced(2)), a6000(priced(1)))
	if got := choice(runs); !strings.HasPrefix(got, "A100 serves the most") || strings.Contains(got, "H100") {
		t.Errorf("got %q", got)
	}
	if front := paretoChart(runs).series[0].points; len(front) != 2 || front[0].Y != 2 {
		t.Errorf("the front is %v", front)
	}
	if bars := rankingChart(runs).bars; len(bars) != 2 {
		t.Errorf("the ranking has %d bars", len(bars))
	}
	if boards := leaderboards(runs); len(boards) != 2 || len(boards[0].Rows) != 2 || !strings.HasPrefix(boards[1].Caption, "Predicted: ") {
		t.Errorf("got %+v", boards)
	}
}

func TestTheChoiceAmongPredictionsNamesOverlaps(t *testing.T) {
	// The A100 makes 4 x 512 x 3600 tokens an hour for 1, so a million cost 0.136.
	got := choice(prepared(t, candidate("a100", 1, 4, priced(1)), candidate("h100", 1, 9, priced(4)), candidate("h200", 1, 10, priced(5))))
	const want = "Predicted: A100 is the cheapest at full load, at 0.136 for a million output tokens (range: 0.109 to 0.17). " +
		"H200 is the fastest within 3.7 s, at 10 requests/s (range: 8 to 12.5), but its range overlaps that of H100."
	if got != want {
		t.Errorf("got %q", got)
	}
}

func hundredCandidates() (stored []*results.Run) {
	for i := range 100 {
		edits := []edit{priced(float64(1 + i/10)), doubted, func(r *results.Record) { r.Setup.Quantization = []string{"none", "fp8"}[i%2] }}
		if i%10 < 3 {
			edits = append(edits, tooLarge)
		}
		stored = append(stored, candidate(fmt.Sprint("rtx600", i/10), 1<<(i%10/2), float64(i*i)/7, edits...))
	}
	return stored
}

func TestAHundredCandidatesFitATerminal(t *testing.T) {
	var out strings.Builder
	if err := (Options{WantedRate: 4000}).Text(&out, hundredCandidates()...); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	if len(lines) > 80 || slices.ContainsFunc(lines, func(line string) bool { return twwidth.Width(line) > terminalWidth }) || !strings.Contains(out.String(), "The best 10 of 70") {
		t.Errorf("%d lines:\n%s", len(lines), out.String())
	}
}

func TestAMeasuredTwinShowsThePredictionsError(t *testing.T) {
	measured := sweepRun("a100", [][5]float64{{1, 0.5, 2, 2, 2}, {4, 0.8, 5, 5, 5}, {8, 1, 8, 8, 8}, {32, 1, 32, 32, 32}})
	runs := prepared(t, candidate("a100", 1, 1), measured, candidate("h100", 1, 2))
	tables := twinTables(runs)
	if len(tables) != 1 {
		t.Fatalf("%d tables", len(tables))
	}
	// Batch size 8 lies at the geometric mean of 4 and 16.
	for i, want := range []string{"1|2|1.85|-7.5|yes|0.5|0.4|-20.0|yes", "4|5|3.7|-26.0|no|0.8|1|+25.0|yes", "~ 8|8|7.4|-7.5|yes|1|1.26|+26.5|no"} {
		if got := strings.Join(tables[0].Rows[i].Cells, "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if notes := strings.Join(tables[0].Notes, " "); !strings.Contains(notes, "13.7% on average, and its range holds 2 of 3 loads") || !strings.Contains(notes, "so far: 1 load") {
		t.Errorf("got %q", notes)
	}
	c := chartsOf(runs)["predicted-latency"]
	if c == nil || len(c.ribbons) != 1 || c.ribbons[0].high[1].Y != 1.25*3.7 || len(c.series[1].points) != 4 {
		t.Errorf("got %+v", c)
	}
}

func TestOnlyTheSameSetupIsATwin(t *testing.T) {
	unquantized := func(r *results.Record) { r.Setup.Quantization = "none" }
	unrecorded := func(r *results.Record) { r.Setup.Quantization = "" }
	for name, change := range map[string]edit{
		"model":     func(r *results.Record) { r.ModelRepo = "acme/other" },
		"card":      func(r *results.Record) { r.Setup.GPU = "h100" },
		"odd card":  func(r *results.Record) { r.Setup.GPU = "" },
		"count":     spreadOver(2, 0),
		"format":    unquantized,
		"input":     func(r *results.Record) { r.GenerationParams.MaxInputTokens = 2048 },
		"output":    func(r *results.Record) { r.Latencies[0].OutputTokensMean = new(100.0) },
		"simulated": simulated,
	} {
		if pairs := twinsOf(prepared(t, candidate("a100", 1, 1), a100(change))); len(pairs) > 0 {
			t.Errorf("another %s is a twin", name)
		}
	}
	folder := func(r *results.Record) { r.ModelRepo = "acme--" + path.Base(r.ModelRepo) }
	if pairs := twinsOf(prepared(t, candidate("a100", 1, 1), a100(folder))); len(pairs) != 1 {
		t.Errorf("a folder that is named org--name has %d twins", len(pairs))
	}
	if text := textOf(t, candidate("a100", 1, 1), a100(unrecorded)); !strings.Contains(text, "does not record its format") {
		t.Errorf("got:\n%s", text)
	}
	if pairs := twinsOf(prepared(t, candidate("a100", 1, 1), candidate("a100", 1, 1, unquantized), a100(unrecorded))); len(pairs) > 0 {
		t.Error("a run of an unknown format has a twin among two")
	}
}
