package results_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/results"
)

func create(t *testing.T, parent string) *results.Run {
	run, err := runfile.Create(parent, results.Record{ModelRepo: "org/model", Latencies: a100Rows})
	if err != nil {
		t.Error(err)
	}
	return run
}

func TestConcurrentRunsGetTheirOwnVersions(t *testing.T) {
	parent := t.TempDir()
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() { _, _ = runfile.Create(parent, results.Record{ModelRepo: "org/model"}) })
	}
	runs.Wait()
	if err := os.RemoveAll(filepath.Join(parent, "org-model_v3")); err != nil {
		t.Fatal(err)
	}
	if id := create(t, parent).Record.SubmissionID; id != "org-model_v9" {
		t.Errorf("the ninth run is %s", id)
	}
}

func TestRunOpensByFolderOrFile(t *testing.T) {
	run := create(t, t.TempDir())
	for _, path := range []string{run.Dir, filepath.Join(run.Dir, "record.json")} {
		opened, err := results.Open(path)
		if err != nil || opened.Dir != run.Dir || !cmp.Equal(opened.Record.Latencies, a100Rows) {
			t.Errorf("%s: %v, %+v", path, err, opened)
		}
	}
}

func TestOpenNamesTheCause(t *testing.T) {
	for content, want := range map[string]string{
		`{"format": 2, "latencies": "other"}`: "upgrade bench",
		`{"name": "package"}`:                 `no "format" key`,
		`{"format": 1, "latenc`:               "not a run's record",
		`{"format": 1, "latencies": 4}`:       "damaged",

		`{"format": 1, "latencies": [{"latency_mean": 1e308}]}`:             "latencies.latency_mean holds 1e+308",
		`{"format": 1, "rates": [{"repeats": [{"throughput": 1e-320}]}]}`:   "rates.repeats.throughput holds 1e-320",
		`{"format": 1, "stress": [{"percentiles": {"50": -1e308}}]}`:        "stress.percentiles holds -1e+308",
		`{"format": 1, "slo": {"throughput": 1, "interval": [0, 1.7e308]}}`: "slo.interval holds 1.7e+308",
	} {
		path := filepath.Join(t.TempDir(), "record.json")
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := results.Open(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s gave %v", content, err)
		}
	}
}

func TestSeriesIsWholeOrNamedPartial(t *testing.T) {
	run := create(t, t.TempDir())
	sample := &results.Sample{Index: 3, Phase: results.Measured, Start: 0.1, Latency: 2, TTFT: new(0.25), TPOT: []float64{0.02}, GapsMicros: []int64{7, 8}}
	for name, commit := range map[string]bool{"kept": true, "dropped": false} {
		series, err := runfile.NewSeries(run, name)
		if err != nil || series.Write(sample) != nil || commit && series.Commit() != nil {
			t.Fatal("cannot write", name, err)
		}
		series.Close()
	}
	if files, _ := os.ReadDir(filepath.Join(run.Dir, "samples")); len(files) != 2 || files[0].Name() != "dropped.jsonl.partial" {
		t.Errorf("files = %v", files)
	}
	var got []*results.Sample
	for read, err := range run.Samples("kept") {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, read)
	}
	if diff := cmp.Diff([]*results.Sample{sample}, got); diff != "" {
		t.Error(diff)
	}
	if _, err := runfile.NewSeries(run, "../outside"); err == nil {
		t.Error("a series may not leave the folder")
	}
}

func TestRecordOpensAsEditorsSaveIt(t *testing.T) {
	const text = "{\r\n\"format\": 1, \"model_repo\": \"a/b\"}\r\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, saved := range []string{"\xef\xbb\xbf" + text, utf16} {
		path := filepath.Join(t.TempDir(), "baseline.json")
		if err := os.WriteFile(path, []byte(saved), 0o644); err != nil {
			t.Fatal(err)
		}
		if run, err := results.Open(path); err != nil || run.Record.ModelRepo != "a/b" {
			t.Errorf("%q: %v", saved[:3], err)
		}
	}
}
