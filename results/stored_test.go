package results

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The folders under testdata were written by a release. They are never changed: every later one must read all of them.

// lostFrom lists the keys of an old document that a new one lacks, or has with another value.
func lostFrom(old, now any, path string) (lost []string) {
	switch old := old.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range old {
			lost = append(lost, lostFrom(value, now[key], path+"."+key)...)
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(old) {
			return []string{path}
		}
		for i := range old {
			lost = append(lost, lostFrom(old[i], now[i], path+"[]")...)
		}
	default:
		if !cmp.Equal(old, now) {
			lost = append(lost, path)
		}
	}
	return lost
}

func checkWhole(t *testing.T, stored []byte, read any, name string) {
	t.Helper()
	var old, now any
	written, err := json.Marshal(read)
	if err != nil || json.Unmarshal(stored, &old) != nil || json.Unmarshal(written, &now) != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if lost := lostFrom(old, now, ""); len(lost) > 0 {
		t.Errorf("%s loses %v", name, lost)
	}
}

func TestReleasedRunsOpenWhole(t *testing.T) {
	folders, _ := filepath.Glob("testdata/format-*/*")
	if len(folders) == 0 {
		t.Fatal("no stored runs")
	}
	for _, dir := range folders {
		run, err := Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		record, _ := os.ReadFile(filepath.Join(dir, "record.json"))
		checkWhole(t, record, run.Record, dir)
		for _, point := range run.Record.Points() {
			tally := NewTally(Criteria{Limits: run.Record.SLO.All(), MaxFailureRate: 1})
			for _, window := range point.Windows {
				linesOf := func(name string) []string {
					text, _ := os.ReadFile(filepath.Join(dir, "samples", name+".jsonl"))
					return strings.Split(string(text), "\n")
				}
				samples, readings := linesOf(window.Series), linesOf(window.Series+".readings")
				for sample, err := range run.Samples(window.Series) {
					if err != nil {
						t.Fatal(err)
					}
					checkWhole(t, []byte(samples[0]), sample, window.Series)
					samples = samples[1:]
					tally.Add(sample)
				}
				for reading, err := range run.Readings(window.Series) {
					if err != nil {
						t.Fatal(err)
					}
					checkWhole(t, []byte(readings[0]), reading, window.Series)
					readings = readings[1:]
				}
				if len(samples) > 1 || len(readings) > 1 {
					t.Errorf("%s: lines of %s were not read", dir, window.Series)
				}
				tally.EndWindow(window)
			}
			if again := tally.Point(); len(point.Windows) > 0 && (again.Requests != point.Requests || math.Abs(*again.LatencyP90-*point.LatencyP90) > 1e-9) {
				t.Errorf("%s, %s: the samples give %d requests and a p90 of %v", dir, point.Label(), again.Requests, *again.LatencyP90)
			}
		}
	}
}
