package importer

import (
	"bytes"
	"compress/gzip"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/results"
)

// The tools wrote the files in testdata against `bench sim --ttft 100ms --itl 20ms`, and those named
// "failures" with `--fault error:every=3`. Only paths were taken out. page.txt is made up.

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := textfile.Read(filepath.Join("testdata", name), maxFileBytes)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// edited is a fixture with each old text replaced by the new one that follows it.
func edited(t *testing.T, name string, pairs ...string) string {
	t.Helper()
	text := fixture(t, name)
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("%s has no %q", name, pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return saved(t, text)
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func imported(t *testing.T, want int, paths ...string) []*results.Run {
	t.Helper()
	runs, err := Import(t.TempDir(), 3.7, paths...)
	if err != nil || len(runs) != want {
		t.Fatalf("got %d runs, want %d: %v", len(runs), want, err)
	}
	for i, run := range runs {
		if runs[i], err = results.Open(run.Dir); err != nil || runs[i].Record.Imported == nil {
			t.Fatalf("not stored as imported: %v", err)
		}
		if warned(run, "(sweep.") {
			t.Errorf("a warning names a setting of bench: %q", run.Record.Warnings)
		}
	}
	return runs
}

func warned(run *results.Run, text string) bool {
	return strings.Contains(strings.Join(run.Record.Warnings, "\n"), text)
}

func near(t *testing.T, name string, got *float64, want, within float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is null, want %g", name, want)
	} else if math.Abs(*got-want) > within {
		t.Errorf("%s is %g, want %g", name, *got, want)
	}
}

func samplesOf(t *testing.T, run *results.Run, series string) (samples []*results.Sample) {
	t.Helper()
	for sample, err := range run.Samples(series) {
		if err != nil {
			t.Fatal(err)
		}
		samples = append(samples, sample)
	}
	return samples
}

const (
	aiperf1 = "testdata/aiperf-1/profile_export_aiperf.json"
	aiperf2 = "testdata/aiperf-2/profile_export_aiperf.json"
)

func TestToolsAgreeWithTheServersFixedTimings(t *testing.T) {
	for _, c := range []struct {
		file, tool, load string
		// throughput and latency are from the tool's own summary of its last point.
		throughput, latency       float64
		requests, failed, samples int
		hasGaps                   bool
	}{
		{"vllm.json", "vllm bench serve", "batch size 2", 9.77852, 0.20422, 4, 0, 0, true},
		{"vllm-appended.jsonl", "vllm bench serve", "batch size 2", 9.84515, 0.20292, 4, 0, 0, true},
		{"vllm-rust.json", "vllm bench serve", "batch size 2", 9.93536, 0.20111, 4, 0, 4, true},
		{"vllm-failures.json", "vllm bench serve", "5 requests/s", 3.32298, 0.20767, 6, 2, 6, true},
		{"sglang.jsonl", "sglang", "batch size 2", 9.36450, 0.20767, 4, 0, 0, true},
		{"guidellm.json.gz", "guidellm", "batch size 2", 9.24217, 0.20314, 4, 0, 4, false},
		{"guidellm-failures.json.gz", "guidellm", "5 requests/s", 3.63636, 0.20545, 6, 2, 7, false},
		{"aiperf-2/profile_export_aiperf.json", "aiperf", "batch size 2", 12.42996, 0.12971, 4, 0, 6, true},
		{"aiperf-failures/profile_export_aiperf.json", "aiperf", "5 requests/s", 2.03964, 0.14017, 6, 2, 6, true},
	} {
		t.Run(c.file, func(t *testing.T) {
			run := imported(t, 1, "testdata/"+c.file)[0]
			r, model := run.Record, "HuggingFaceTB/SmolLM2-135M-Instruct"
			if c.tool == "sglang" {
				model = "unknown-model" // only an SGLang server tells it the name
			}
			p := r.Points()[len(r.Points())-1]
			if r.Imported.Tool != c.tool || r.ModelRepo != model || warned(run, "only the summary") || p.Label() != c.load || p.Requests != c.requests ||
				p.Failed != c.failed || p.Errors[results.ClassServer] != c.failed || p.Valid != (c.failed == 0) || (r.Outcome == results.OutcomePassed) != p.Valid {
				t.Errorf("got %+v of %s with %+v", r.Imported, r.ModelRepo, p)
			}
			near(t, "throughput", p.Throughput, c.throughput, 1e-5)
			near(t, "latency", p.LatencyMean, c.latency, 1e-5)
			near(t, "TTFT", p.TTFTP50, 0.105, 0.005)
			near(t, "TPOT", p.TPOTMean, 0.020, 0.001)
			if c.hasGaps {
				near(t, "ITL", p.ITLMean, 0.020, 0.001)
			} else if p.ITLMean != nil {
				t.Error("an ITL that the tool does not measure")
			}
			if p.Goodput != nil || p.ClientLag != nil || p.SendLagP99 != nil || (len(p.Windows) == 0) != (c.samples == 0) {
				t.Fatalf("figures that the tool does not measure: %+v", p)
			}
			for _, window := range p.Windows {
				samples, tally := samplesOf(t, run, window.Series), results.NewTally(results.Criteria{})
				for _, sample := range samples {
					if tally.Add(sample); sample.Start < 0 || sample.Start > 3 {
						t.Errorf("a request starts at %g s", sample.Start)
					}
				}
				if len(samples) != c.samples {
					t.Errorf("%d samples, want %d", len(samples), c.samples)
				}
				near(t, "the samples' latency", tally.Point().LatencyMean, c.latency, 1e-5)
				near(t, "the samples' TPOT", tally.Point().TPOTMean, 0.020, 0.001)
			}
		})
	}
}

func TestLoadsJoinInOneSweep(t *testing.T) {
	r := imported(t, 1, aiperf2, aiperf1, aiperf1, "testdata/aiperf-1/profile_export.jsonl")[0].Record
	if len(r.Latencies) != 2 || r.Latencies[0].BatchSize != 1 || r.Latencies[0].Sent != 3 || r.Latencies[1].Sent != 6 {
		t.Errorf("got %+v", r.Latencies)
	}
	atFour := []string{`"max_concurrency": 2`, `"max_concurrency": 4`}
	imported(t, 1, "testdata/vllm.json", edited(t, "vllm.json", atFour...))
	for name, other := range map[string]string{
		"the same load":  "testdata/vllm-rust.json",
		"an open loop":   "testdata/vllm-failures.json",
		"another tool":   aiperf1,
		"another model":  edited(t, "vllm.json", append(atFour, "SmolLM2", "Other")...),
		"longer prompts": edited(t, "vllm.json", append(atFour, `"total_input_tokens": 41`, `"total_input_tokens": 410`)...),
		"simulated":      edited(t, "vllm.json", append(atFour, `"label"`, `"simulated": true, "label"`)...),
	} {
		t.Run(name, func(t *testing.T) {
			if runs := imported(t, 2, "testdata/vllm.json", other); runs[1].Record.Simulated != (name == "simulated") {
				t.Error("the simulated mark is wrong")
			}
		})
	}
}

func TestWhatAFileLacksIsNull(t *testing.T) {
	run := imported(t, 1, edited(t, "vllm.json", `"latencies"`, `"unused"`, `"inf"`, "Infinity", `"p99_ttft_ms": 106.09148412997854`, `"p99_ttft_ms": NaN`))[0]
	if p := run.Record.Latencies[0]; p.LatencyMean != nil || p.TTFTP90 != nil || p.TTFTP99 != nil || run.Record.SLO.AtLeast != nil || !warned(run, "--percentile-metrics") {
		t.Errorf("got %+v, %q", p, run.Record.Warnings)
	}
	// Older releases list only the first token's time and the gaps.
	near(t, "latency", imported(t, 1, edited(t, "vllm-rust.json", `"latencies"`, `"unused"`, "e2el", "other"))[0].Record.Latencies[0].LatencyMean, 0.20111, 1e-5)
}

func TestCacheHitsAreImportedWithTheirWarning(t *testing.T) {
	for _, path := range []string{
		edited(t, "aiperf-1/profile_export_aiperf.json", `"total_usage_prompt_tokens"`, `"total_usage_prompt_cache_read_tokens": {"avg": 40}, "total_usage_prompt_tokens"`),
		edited(t, "sglang.jsonl", `"completed"`, `"cache_report": {"total_cached_tokens": 32, "total_prompt_tokens": 40}, "completed"`),
	} {
		r := imported(t, 1, path)[0].Record
		if near(t, "the hit rate", r.Points()[0].CacheHitRate, 0.8, 1e-9); !strings.Contains(r.WarmCacheWarning(), "80%") {
			t.Errorf("%s: the warning is %q", r.Imported.Tool, r.WarmCacheWarning())
		}
	}
	if rate := imported(t, 1, aiperf1)[0].Record.Points()[0].CacheHitRate; rate != nil {
		t.Errorf("a hit rate of %g that the server did not report", *rate)
	}
}

func TestGoodputAtUnknownLimitsIsLeftOutWithAWarning(t *testing.T) {
	run := imported(t, 1, edited(t, "vllm.json", `"request_goodput": null`, `"request_goodput": 4.5`))[0]
	if run.Record.Latencies[0].Goodput != nil || !warned(run, "request_goodput") || warned(imported(t, 1, "testdata/vllm.json")[0], "request_goodput") {
		t.Errorf("got %q", run.Record.Warnings)
	}
}

func TestAnotherRunsRequestsAreNotJoined(t *testing.T) {
	summary := edited(t, "aiperf-2/profile_export_aiperf.json")
	if err := os.WriteFile(summary+".jsonl", []byte(fixture(t, "aiperf-1/profile_export.jsonl")), 0o644); err != nil {
		t.Fatal(err)
	}
	if run := imported(t, 1, summary)[0]; len(run.Record.Latencies[0].Windows) > 0 || !warned(run, "of another run") {
		t.Errorf("got %q", run.Record.Warnings)
	}
	if run := imported(t, 1, "testdata/aiperf-2/profile_export.jsonl", summary)[0]; run.Record.Latencies[0].Sent != 6 {
		t.Error("the given requests were not joined")
	}
}

func TestSecretsAreNotStored(t *testing.T) {
	run := imported(t, 1, edited(t, "guidellm-failures.json.gz", "//127.0.0.1:18772", "//me:hunter2@127.0.0.1:18772/?key=hunter2",
		`"api_key": null`, `"api_key": "sk-hunter2"`, "HTTPStatusError(", "HTTPStatusError(wrong key sk-hunter2 "))[0]
	for _, name := range []string{"record.json", "samples/point-1.jsonl"} {
		if data, err := os.ReadFile(filepath.Join(run.Dir, name)); err != nil || strings.Contains(string(data), "hunter2") {
			t.Errorf("%s holds the secret, or %v", name, err)
		}
	}
}

func TestBadFilesLeaveNothing(t *testing.T) {
	for want, path := range map[string]string{
		"input: is empty":                    saved(t, " \n"),
		"input: is in no known format":       saved(t, "a,b\n1,2\n"),
		"input:1: is in no known format":     saved(t, `{"a": 1}`),
		"input:2: the JSON is cut short":     saved(t, fixture(t, "vllm-appended.jsonl")[:2000]),
		"input:3: invalid character":         saved(t, "{\n\"a\": 1,\n?}"),
		"deeper than the limit of 100":       saved(t, strings.Repeat(`{"a":`, 101)),
		"limit of 1000 benchmarks":           saved(t, strings.Repeat(`{"completed":1,"request_throughput":1,"request_rate":1}`, 1001)),
		"-4 is not a time":                   edited(t, "vllm.json", `"completed": 4`, `"completed": -4`),
		"no steady request_rate":             edited(t, "vllm.json", `"inf"`, `"trace"`),
		"differ in length":                   edited(t, "vllm-failures.json", `"input_lens": [8, `, `"input_lens": [`),
		"where aiperf writes ms":             edited(t, "aiperf-1/profile_export_aiperf.json", `"ms"`, `"us"`),
		"give the same run's":                "testdata/aiperf-1/profile_export.jsonl",
		"names no concurrency":               edited(t, "guidellm.json.gz", `"concurrent"`, `"trace"`),
		"has no generation_params":           saved(t, fixture(t, "page.txt")[:400]),
		"input:12: latencies:":               edited(t, "page.txt", "5.0}]", "5.0"),
		"input:6: num_wins:":                 edited(t, "page.txt", "num_wins: 50", "num_wins: 500"),
		"input:43: submission_id is given":   saved(t, strings.Repeat(fixture(t, "page.txt"), 2)),
		"missing: no such file or directory": "testdata/missing",
	} {
		parent := filepath.Join(t.TempDir(), "runs")
		_, err := Import(parent, 3.7, "testdata/vllm.json", path)
		if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), understood) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(parent); err == nil {
			t.Errorf("%q left a folder", want)
		}
	}
}

func TestAGzippedSummaryFindsItsGzippedRequests(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"profile_export_aiperf.json", "profile_export.jsonl"} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(fixture(t, "aiperf-1/"+name)))
		if err := errors.Join(err, w.Close(), os.WriteFile(filepath.Join(dir, name+".gz"), packed.Bytes(), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	run := imported(t, 1, filepath.Join(dir, "profile_export_aiperf.json.gz"))[0]
	if _, err := os.Stat(filepath.Join(run.Dir, "samples", "point-1.jsonl")); err != nil {
		t.Error(err)
	}
}
