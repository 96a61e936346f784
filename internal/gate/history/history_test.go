package history

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

func night(n int, latency float64, edits ...func(*results.Record)) Stored {
	r := &results.Record{
		Format: 1, SubmissionID: fmt.Sprint("m_v", n), Outcome: results.OutcomePassed, Timestamp: time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC),
		GPUCounts: map[string]int{"H100": 1}, SLO: &results.SLO{Limit: 3.7, Throughput: new(8 / latency)},
		Latencies: []results.Point{{BatchSize: 1, Valid: true, LatencyMean: &latency}, {BatchSize: 2 + n, Valid: true, LatencyMean: new(9.0)}},
	}
	for _, edit := range edits {
		edit(r)
	}
	return Stored{filepath.Join("runs", r.SubmissionID, runpath.Record), r}
}

func analysed(t *testing.T, stored ...Stored) History {
	t.Helper()
	found, err := Analyse(stored, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestSeriesNeverMix(t *testing.T) {
	for i, edit := range []func(*results.Record){
		func(r *results.Record) { r.Setup.Scenario = "other" },
		func(r *results.Record) { r.Setup.Variant = "other" },
		func(r *results.Record) { r.ModelRepo = "other" },
		func(r *results.Record) { r.Setup.Replicas = 2 },
		func(r *results.Record) { r.GPUCounts["H100"] = 2 },
		func(r *results.Record) { r.Environment.WorkloadHash = "other" },
		func(r *results.Record) { r.Simulated = true },
	} {
		if found := analysed(t, night(1, 1), night(2, 1, edit), night(3, 1)); len(found.Series) != 2 {
			t.Errorf("edit %d: %d series", i, len(found.Series))
		}
	}
}

func TestOnlyMeasuredFiguresCount(t *testing.T) {
	found := analysed(t, night(0, 1), night(0, 1),
		night(1, 1, func(r *results.Record) { r.Latencies[0].Valid, r.SLO.Throughput, r.SLO.AtLeast = false, nil, new(5.0) }),
		night(2, 1, func(r *results.Record) { r.SLO.Limit = 2 }),
		night(3, 1, func(r *results.Record) { r.Outcome = "" }),
		night(4, 1, func(r *results.Record) { r.Stages = []results.Stage{{Name: "profile", Status: results.StageFailed}} }),
		night(5, 1),
		night(6, 2, func(r *results.Record) { r.Gate = &results.Verdict{Method: "paired", Baseline: "m_v5"} }),
	)
	var got []string
	for _, figure := range found.Series[0].Figures {
		values, _ := json.Marshal(figure.Values)
		got = append(got, fmt.Sprintf("%s %s %s", figure.Name, figure.At, values))
	}
	for _, run := range found.LeftOut {
		got = append(got, run.ID+" "+run.Reason)
	}
	if want := []string{
		"slo.throughput 2 s [null,null,8,null]", "slo.throughput 3.7 s [8,null,null,null]", "latency_mean batch size 1 [1,null,1,2]",
		"m_v3 unfinished", "m_v4 stopped at profile", "m_v5 the baseline of a live comparison",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestABaselineIsLeftOutWithoutItsCandidate(t *testing.T) {
	found := analysed(t, night(1, 1), night(2, 1, func(r *results.Record) { r.Setup.Side = "baseline" }))
	if len(found.Series[0].Runs) != 1 || len(found.LeftOut) != 1 || found.LeftOut[0].ID != "m_v2" {
		t.Errorf("got %+v", found)
	}
}

func TestWarmCachesAreOneWarning(t *testing.T) {
	warm := func(r *results.Record) { r.Latencies[0].CacheHitRate = new(0.9) }
	got := analysed(t, night(1, 1, warm), night(2, 1, warm), night(3, 1)).Series[0].Warnings
	if len(got) != 1 || !strings.Contains(got[0], "results of m_v2") || !strings.Contains(got[0], "2 of the series' 3 runs") {
		t.Errorf("got %q", got)
	}
	if got := analysed(t, night(1, 1)).Series[0].Warnings; got != nil {
		t.Errorf("a cold cache gives %q", got)
	}
}

func TestLoadTakesRecordsAsSaved(t *testing.T) {
	dir := t.TempDir()
	record, _ := json.Marshal(night(1, 1).Record)
	for name, text := range map[string]string{
		"a/b/record.json": string(record), "marked.json": "\ufeff" + string(record), "array.json": "[" + string(record) + "]",
		"package.json": `{"name": "other"}`, "cut.json": string(record[:80]), "c/record.json": "null", "newer.json": `{"format":2,"submission_id":7}`,
	} {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	found, warnings, err := Load(t.Context(), dir)
	if err != nil || len(found) != 3 || len(warnings) != 3 || !strings.Contains(warnings[1], "cut.json") || !strings.Contains(warnings[2], "upgrade bench") {
		t.Errorf("%d records, warnings %q, error %v", len(found), warnings, err)
	}
}
