package report

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

// sampled stores a sweep of that many requests a point, with two cards' readings. At batch size 2 one request fails, and one takes 90 s.
func sampled(tb testing.TB, requests int, batchSizes ...int) *results.Run {
	tb.Helper()
	stored, err := runfile.Create(tb.TempDir(), a100(noPoints).Record)
	if err != nil {
		tb.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for n, batch := range batchSizes {
		window := results.Window{Series: fmt.Sprint("batch-", batch), Origin: stored.Record.Timestamp.Add(time.Duration(n) * 24 * time.Hour), Open: 1, Close: 100}
		series, err := runfile.NewSeries(stored, window.Series)
		if err != nil {
			tb.Fatal(err)
		}
		tally := results.NewTally(results.Criteria{MaxFailureRate: 0.05})
		for i := range requests {
			sample := results.Sample{
				Index: i, Phase: results.Measured, Start: 100 * float64(i) / float64(requests), Latency: float64(batch) * math.Exp(random.NormFloat64()/5),
				TTFT: new(0.2 + random.Float64()/10), TPOT: []float64{0.02 + random.Float64()/100}, InputTokens: new(1024), OutputTokens: new(64),
				TokenSource: results.TokensFromUsage, Status: 200, GapsMicros: slices.Repeat([]int64{20117}, 63),
			}
			switch {
			case sample.Start < window.Open:
				sample.Phase = results.WarmUp
			case batch == 2 && i == requests/2:
				sample.Error, sample.Detail = results.ClassServer, `said ,"gaps_us":[1]}`
			case batch == 2 && i == requests/20:
				sample.Latency = 90
			}
			tally.Add(&sample)
			if err := series.Write(&sample); err != nil {
				tb.Fatal(err)
			}
		}
		var readings []results.Reading
		for second := range 100 {
			for card, watts := range []float64{200, 300} {
				readings = append(readings, results.Reading{
					Time: window.Origin.Add(time.Duration(second) * time.Second),
					GPU:  &results.GPUReading{UUID: fmt.Sprint(card), PowerWatts: &watts, Utilization: new(watts / 500)},
				})
			}
		}
		if err := errors.Join(series.Commit(), runfile.SaveReadings(stored, window.Series, slices.Values(readings))); err != nil {
			tb.Fatal(err)
		}
		tally.EndWindow(window)
		point := tally.Point()
		point.BatchSize = batch
		stored.Record.Latencies = append(stored.Record.Latencies, point)
	}
	stored.Record.Derive()
	if err := runfile.Save(stored); err != nil {
		tb.Fatal(err)
	}
	return stored
}

func TestTimelineKeepsWhatStandsOut(t *testing.T) {
	timeline := chartsOf(prepared(t, sampled(t, 5000, 1, 2)))["timeline"]
	drawn := map[string]int{}
	for _, s := range timeline.series {
		drawn[s.name] = len(s.points)
	}
	x, y := timeline.extent()
	if drawn["failed"] != 1 || drawn["warm-up or cool-down"] == 0 || drawn["measured"] > mostTimelineRequests || y.high != 90 {
		t.Errorf("drew %v, up to %v s", drawn, y.high)
	}
	if x.high > 210 {
		t.Errorf("two windows of 100 s, a day apart, take %v s", x.high)
	}
	for i, want := range []float64{50, 500} {
		if _, y := timeline.below[i].extent(); math.Abs(y.low-want) > 1e-9 || math.Abs(y.high-want) > 1e-9 {
			t.Errorf("%s runs over %v, want %v", timeline.below[i].yLabel, y, want)
		}
	}
}

func TestTimelineShowsACarriedRequestOnce(t *testing.T) {
	stored, err := runfile.Create(t.TempDir(), a100(searched).Record)
	if err != nil {
		t.Fatal(err)
	}
	// The first visit's request runs from 0 to 4 s, and the second visit begins at 3 s.
	for i, samples := range [][]results.Sample{
		{{Phase: results.Measured, Latency: 4}},
		{{Phase: results.Carried, Start: -3, Latency: 4}, {Phase: results.Measured, Latency: 2}},
	} {
		window := results.Window{Series: fmt.Sprint("visit-", i), Origin: time.Unix(int64(3*i), 0)}
		series, err := runfile.NewSeries(stored, window.Series)
		if err != nil {
			t.Fatal(err)
		}
		for _, sample := range samples {
			err = errors.Join(err, series.Write(&sample))
		}
		stored.Record.Latencies[i].Windows = []results.Window{window}
		if err := errors.Join(err, series.Commit(), runfile.Save(stored)); err != nil {
			t.Fatal(err)
		}
	}
	want := []request{{at: 0, latency: 4}, {at: 3, latency: 2}}
	if got := prepared(t, stored)[0].readRequests().timeline; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDistributionPassesThroughTheRecordsPercentiles(t *testing.T) {
	stored := sampled(t, 300, 2)
	p, marks := stored.Record.Latencies[0], chartsOf(prepared(t, stored))["distribution"].series[1].points
	for i, want := range []*float64{p.LatencyP50, p.LatencyP90, p.LatencyP99} {
		if math.Abs(marks[i].X-*want) > 1e-9 {
			t.Errorf("p%v is drawn at %v, and recorded as %v", marks[i].Y, marks[i].X, *want)
		}
	}
}

func TestDamagedSamplesCostOnlyTheirCharts(t *testing.T) {
	stored := sampled(t, 50, 1, 5)
	if err := os.WriteFile(filepath.Join(stored.Dir, "samples", "batch-5.jsonl"), []byte("{}\n{\"start\":1,\"lat"), 0o600); err != nil {
		t.Fatal(err)
	}
	if html := pageOf(t, stored); !strings.Contains(html, "batch-5.jsonl:2") || strings.Contains(html, "Timeline") || !strings.Contains(html, "against throughput") {
		t.Errorf("got:\n%s", between(html, "<main>", "<figure"))
	}
}

func TestOnlyARunsOwnScenarioIsShown(t *testing.T) {
	stored := sampled(t, 10, 1)
	stored.Record.Environment.Command = []string{"bench", "run", "my $HOME.yaml"}
	if err := os.WriteFile(filepath.Join(stored.Dir, runpath.Scenario), []byte("model: <mine>\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if html := pageOf(t, stored); !strings.Contains(html, "model: &lt;mine&gt;") || !strings.Contains(html, "bench run &#39;my $HOME.yaml&#39;") {
		t.Errorf("got:\n%s", between(html, "To reproduce", "<footer>"))
	}
	copied := a6000(func(r *results.Record) { r.Timestamp = r.Timestamp.Add(time.Hour) })
	copied.Dir = stored.Dir
	if strings.Contains(pageOf(t, copied), "mine") {
		t.Error("a copied record shows the scenario beside it")
	}
}

// Set BENCH_KEEP to a folder to keep the run, and time the command on it.
func BenchmarkAMillionSamples(b *testing.B) {
	stored, dir := sampled(b, 250_000, 1, 2, 4, 8), b.TempDir()
	if keep := os.Getenv("BENCH_KEEP"); keep != "" {
		if err := os.CopyFS(keep, os.DirFS(stored.Dir)); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		if err := Write(dir, stored); err != nil {
			b.Fatal(err)
		}
	}
	info, err := os.Stat(filepath.Join(dir, pageFile))
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(info.Size())/1e6, "page-MB")
}
