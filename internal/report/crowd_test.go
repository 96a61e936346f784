package report

import (
	"bytes"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/results"
)

// nights is a run a night, of twelve models in turn. Each is a little faster than the one before, but for the last.
func nights(count int) []*results.Run {
	runs := make([]*results.Run, count)
	for i := range runs {
		speed := 1 + float64(i%(count-1))/float64(count)/2
		var rows [][5]float64
		for _, row := range a100Rows {
			rows = append(rows, [5]float64{row[0], row[1] * speed, row[2] / speed, row[3] / speed, row[4] / speed})
		}
		runs[i] = sweepRun("a100", rows, func(r *results.Record) {
			r.ModelRepo, r.SubmissionID = fmt.Sprintf("acme/model-%d", i%12), fmt.Sprintf("night%04d", i)
			r.Timestamp, r.Warnings = time.Date(2026, 1, 1+i, 2, 0, 0, 0, time.UTC), []string{fmt.Sprintf("A remark on night %d.", i)}
		})
	}
	return runs
}

func TestAThousandRunsStayReadable(t *testing.T) {
	runs, dir := nights(1000), t.TempDir()
	if err := Write(dir, runs...); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(filepath.Join(dir, pageFile))
	if err != nil || len(page) > 2<<20 {
		t.Errorf("the page has %d bytes: %v", len(page), err)
	}
	ranking := between(string(page), `id="ranking"`, "</table>")
	for _, r := range runs {
		if !strings.Contains(ranking, r.Record.SubmissionID) {
			t.Fatalf("the ranking lacks %s", r.Record.SubmissionID)
		}
	}
	pictures, _ := filepath.Glob(filepath.Join(dir, "*.png"))
	for _, path := range append(pictures, filepath.Join(dir, "all-runs.png")) {
		data, _ := os.ReadFile(path)
		if size, err := png.DecodeConfig(bytes.NewReader(data)); err != nil || size.Height > size.Width {
			t.Errorf("%s is %d by %d pixels: %v", filepath.Base(path), size.Width, size.Height, err)
		}
	}

	// Nights 993 to 998 are the best of six models, and 999 is the newest.
	const choice = "7 of 1000 runs: the best of each of the top 6 of 12 kinds, and the newest"
	text := textOf(t, runs...)
	bars, _ := os.ReadFile(filepath.Join(dir, "ranking.svg"))
	for name, shown := range map[string]string{"the terminal": text, "the ranking's chart": string(bars)} {
		if !strings.Contains(shown, choice) || !strings.Contains(shown, "night0993") || !strings.Contains(shown, "night0999") || strings.Contains(shown, "night0992") {
			t.Errorf("%s has another choice of runs: %.3000s", name, shown)
		}
	}
	if lines := strings.Count(text, "\n"); lines > 40 || len(text) > 4000 || !bytes.Contains(page, []byte(choice)) || !strings.Contains(text, "a warning: 1000.") {
		t.Errorf("the terminal gets %d lines:\n%s", lines, text)
	}
}

func TestTooManyRunsAreRefused(t *testing.T) {
	runs := make([]*results.Run, MostRuns+1)
	for i := range runs {
		runs[i] = new(results.Run)
	}
	if err := Write(t.TempDir(), runs...); err == nil || !strings.Contains(err.Error(), "at most 10000 runs") {
		t.Errorf("the error is %v", err)
	}
}

func BenchmarkManyRuns(b *testing.B) {
	for _, count := range []int{1000, MostRuns} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			runs, dir := nights(count), b.TempDir()
			b.ReportAllocs()
			for b.Loop() {
				if err := Write(dir, runs...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// The slow, cheap card is not among the fastest kinds, and the newest of its runs is not its best.
func TestACrowdShowsItsParetoFront(t *testing.T) {
	runs := nights(Crowd)
	for _, r := range runs {
		priced(2)(&r.Record)
	}
	best := a6000(priced(1), func(r *results.Record) { r.SubmissionID = "best-cheap" })
	worse := a6000(priced(1.5), func(r *results.Record) { r.SubmissionID = "worse-cheap" })
	if text := textOf(t, append(runs, worse, best)...); !strings.Contains(text, "best-cheap") || strings.Contains(text, "worse-cheap") {
		t.Error(text)
	}
}
