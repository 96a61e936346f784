package importer

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/results"
)

func TestPage(t *testing.T) {
	run := imported(t, 1, "testdata/page.txt")[0]
	r := run.Record
	near(t, "throughput_3p7s", r.Throughput3p7s, 0.81, 0) // batch size 3 over 3.7 s
	near(t, "win_ratio", r.WinRatio, 0.25, 0)
	if r.CeloRating != nil || r.FamilyFriendlyScore != nil || r.FamilyFriendlyStandardError != nil || r.GenerationParams.TopK != nil {
		t.Errorf("what was never measured is not null: %+v", r.Quality)
	}
	if r.SubmissionID != "example-model_v3" || r.Simulated || r.Setup.GPU != "a6000" || r.Setup.Quantization != "fp8" || len(r.Warnings) > 0 ||
		!slices.Equal(r.GenerationParams.StoppingWords, []string{"\n", "it's", "é", "True"}) {
		t.Errorf("got %+v", r)
	}
	if len(r.Stages) != 3 || *r.Stages[0].Seconds != 12.5 || r.Stages[1].Status != results.StageSkipped || r.Stages[1].Reason != "not amd cluster" {
		t.Errorf("got %+v", r.Stages)
	}
	if len(r.Stress) != 2 || r.Stress[0].Passed || !r.Stress[1].Passed {
		t.Fatalf("got %+v", r.Stress)
	}
	samples := samplesOf(t, run, r.Stress[0].Series)
	if samples[0].Error != results.ClassTimeout || samples[0].Latency != 20 || samples[1].Start != 20 || strings.Contains(samples[0].Detail, "other") {
		t.Errorf("got %+v and %+v", samples[0], samples[1])
	}
}

func TestPageCopiedWithColoursAndNoBreakSpaces(t *testing.T) {
	run := imported(t, 1, edited(t, "page.txt", "Failed to", "\x1b[32mFailed to", "read timeout=20", "read\u00a0timeout=20", "\n", "\r\n"))[0]
	if r := run.Record; *r.Stress[0].Mean != 11 || len(r.Warnings) > 0 {
		t.Errorf("got %+v, %q", r.Stress[0], r.Warnings)
	}
}

func TestPageThatDisagreesWithItself(t *testing.T) {
	for want, edit := range map[string][]string{
		"throughput_3p7s as 0.9, but its other keys give 0.81": {"3p7s: 0.81", "3p7s: 0.9"},
		"win_ratio as 0.3, but its other keys give 0.25":       {"ratio: 0.25", "ratio: 0.3"},
		"model_size as 7B, but its other keys give 8B":         {"8B", "7B"},
		"p50 as 1.6 s and its requests give 1.5 s":             {"percentile: 1.5", "percentile: 1.6"},
		"they count at the timeout":                            {"mean time: 11.0", "mean time: 11.1"},
		"attempt 1, so the record holds the page's own":        {"Read timed out. (read timeout=20)", "Connection refused"},
		"attempt 2, so the record holds the page's own":        {"in 1.0s", "in 1.0s\nReceived healthy response to inference request in 9.0s"},
		"the end of the stage VLLMUploader,":                   {"Pipeline stage VLLMUploader completed", ""},
	} {
		run := imported(t, 1, edited(t, "page.txt", edit...))[0]
		if r := run.Record; len(r.Warnings) != 1 || !warned(run, want) || *r.Throughput3p7s != 0.81 || *r.Stress[0].Mean != 11 || *r.Stress[1].Mean != 1.5 {
			t.Errorf("got %q, want %q", r.Warnings, want)
		}
	}
}

func TestPageIDNeverOverwritesOrLeavesTheFolder(t *testing.T) {
	parent := t.TempDir()
	for _, c := range [][2]string{{"example-model_v3", "example-model_v3"}, {"example-model_v3", "example-model_v4"}, {"../out", "example-model_v5"}} {
		runs, err := Import(parent, 3.7, edited(t, "page.txt", "submission_id: example-model_v3", "simulated: True\nsubmission_id: "+c[0]))
		if err != nil || runs[0].Dir != filepath.Join(parent, c[1]) || runs[0].Record.SubmissionID != c[1] || !runs[0].Record.Simulated {
			t.Fatalf("%s: got %+v, %v", c[0], runs, err)
		}
	}
}

func TestRealPages(t *testing.T) {
	for _, c := range []struct {
		file                       string
		throughput, lastStressMean float64
		attempts, warnings         int
		scored                     bool
	}{
		{"a100-sweep.txt", 1.35, 1.8133666038513183, 1, 0, true},
		{"a6000-sweep.txt", 0.64, 2.648408126831055, 1, 1, true},
		{"vllm-fp8-retried-stress.txt", 0, 1.3677544275919595, 2, 2, false},
		{"vllm-unquantized.txt", 0, 3.887806431452433, 1, 0, false},
	} {
		r := imported(t, 1, testbed.SharedData(t, "pages/"+c.file))[0].Record
		if len(r.Stress) != c.attempts || len(r.Warnings) != c.warnings || (r.FamilyFriendlyScore != nil) != c.scored || (r.Throughput3p7s == nil) != (c.throughput == 0) {
			t.Fatalf("%s: got %+v", c.file, r)
		}
		if near(t, c.file, r.Stress[c.attempts-1].Mean, c.lastStressMean, 1e-12); c.throughput > 0 {
			near(t, c.file, r.Throughput3p7s, c.throughput, 0)
		}
	}
}
