package scenarios_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/scenarios"
)

func TestPhasesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"sweep: {phases: [2/s:1m, 20/s..2/s:5m, 8:30s]}":                   "[2/s:1m0s 20/s..2/s:5m0s 8:30s]",
		"sweep:\n  phases: 2/s:60, 20..2/S:5 min, 8:30":                    "[2/s:1m0s 20/s..2/s:5m0s 8:30s]",
		"sweep:\n  phases:\n    - .5/s:1h\n    - 0/s:1s":                   "[0.5/s:1h0m0s 0/s:1s]",
		"sweep:\n  phases:\n    - 2/s: 1m\n    - 8: 30s":                   "[2/s:1m0s 8:30s]",
		"sweep: {phases: [2/s]}":                                           "is not a phase",
		"sweep: {phases: ['2..8:1m']}":                                     "is not a phase",
		"sweep: {phases: ['2.5:1m']}":                                      "is not a phase",
		"sweep: {phases: ['2/s:soon']}":                                    "must be a duration",
		"sweep: {phases: ['2/s:-1s']}":                                     "takes no time",
		"sweep: {phases: ['0:1m']}":                                        "for a pause, write 0/s",
		"sweep: {phases: ['0/s:1m']}":                                      "only pauses",
		"sweep: {phases: ['0.01/s:1s']}":                                   "too short for one request",
		"sweep: {phases: ['2/s:1m'], rates: [1]}":                          "keep one",
		"sweep: {phases: ['2/s:1m'], repeats: 2}":                          "list the phases again",
		"sweep: {phases: ['2/s:24h'], slice: 1s}":                          "make it at least 9s",
		"sweep: {slice: 1s}":                                               "a search keeps changing",
		"sweep: {batch_sizes: [1], max_outage: 1m}":                        "is for a run over time",
		"sweep: {phases: ['2/s:1m']}\ngate: {require: [failed@phase2<1]}":  "names phase 2, and sweep.phases lists 1",
		"sweep: {phases: ['2/s:1m']}\ngate: {require: [failed@3<1]}":       "which no phase holds",
		"sweep: {phases: ['2/s:1m']}\ngate: {require: [slo.throughput>1]}": "which phases do not measure",
		"sweep: {rates: [1]}\ngate: {require: [recovery_seconds<1]}":       "only a run over time",
	} {
		path := filepath.Join(t.TempDir(), "s.yaml")
		if err := os.WriteFile(path, []byte("model: m\ndeploy: {target: attach, url: 'http://127.0.0.1:1'}\n"+text), 0o644); err != nil {
			t.Fatal(err)
		}
		s, err := scenarios.Load(path)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(s.Sweep.LoadPhases())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s\ngives %s, want %s", text, got, want)
		}
	}
}
