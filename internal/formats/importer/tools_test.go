package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The tools wrote these files against `bench sim --ttft 50ms --itl 10ms`. The figures are their own, or
// for guidellm 0.1, which saves none, were worked out from its requests.
func TestFurtherToolsKeepTheirFigures(t *testing.T) {
	for file, want := range map[string]struct {
		load                      string
		throughput, latency, ttft float64
	}{
		"guidellm-0.1.0.json.gz":                        {"5 requests/s", 2.11, 1.6375, 0.0601},
		"guidellm-0.2.1.json.gz":                        {"5 requests/s", 19.33, 0.2101, 0.1459},
		"guidellm-0.3.1.json.gz":                        {"batch size 1", 5.355, 0.1745, 0.1036},
		"guidellm-0.4.0.json.gz":                        {"batch size 2", 10.52, 0.1526, 0.0837},
		"guidellm-0.5.3.json.gz":                        {"batch size 2", 14.64, 0.1314, 0.0603},
		"llmperf/acme-small_60_8_summary.json":          {"batch size 2", 761.84 / 60, 0.1246, 0.0540},
		"inference-perf/stage_1_lifecycle_metrics.json": {"batch size 2", 7.895, 0.1225, 0.0518},
		"inference-perf-rate.json":                      {"4 requests/s", 3.155, 0.1264, 0.0557},
	} {
		t.Run(file, func(t *testing.T) {
			p := imported(t, 1, "testdata/"+file)[0].Record.Points()[0]
			if p.Label() != want.load || !p.Valid {
				t.Errorf("got %+v", p)
			}
			near(t, "throughput", p.Throughput, want.throughput, 0.01)
			near(t, "latency", p.LatencyMean, want.latency, 0.001)
			near(t, "TTFT", p.TTFTMean, want.ttft, 0.001)
			near(t, "TPOT", p.TPOTMean, 0.01, 0.001) // llmperf's own inter_token_latency_s is 0.0138
		})
	}
}

func TestAWholeFolderMayBeGiven(t *testing.T) {
	for folder, points := range map[string]int{"inference-perf": 2, "llmperf": 1} {
		paths, _ := filepath.Glob("testdata/" + folder + "/*")
		if r := imported(t, 1, paths...)[0].Record; len(r.Latencies) != points || r.ModelRepo != "acme/small" || r.Imported.Tool != folder {
			t.Errorf("%s: got %+v", folder, r)
		}
	}
	for file, want := range map[string]string{
		"inference-perf/summary_lifecycle_metrics.json":     "give inference-perf's stage_N_lifecycle_metrics.json",
		"llmperf/acme-small_60_8_individual_responses.json": "give the same run's _summary.json",
	} {
		if _, err := Import(t.TempDir(), 1, "testdata/"+file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

func TestUnrelatedResultsStayApartAndAJoinIsStated(t *testing.T) {
	at := func(load, extra string, pairs ...string) string {
		return edited(t, "vllm.json", append(pairs, `"max_concurrency": 2`, extra+`"max_concurrency": `+load)...)
	}
	if run := imported(t, 1, at("1", `"concurrency": "1", `), at("4", `"concurrency": "4", `))[0]; !warned(run, "2 results were joined") {
		t.Errorf("the join is not stated: %q", run.Record.Warnings)
	}
	for name, files := range map[string][]string{
		"metadata":        {at("1", `"gpu": "a100", `), at("4", `"gpu": "h100", `)},
		"a numeric one":   {at("1", `"tp": "1", `), at("4", `"tp": "4", `)},
		"SGLang's server": {at("1", `"server_info": {"port": 1}, `), at("4", `"server_info": {"port": 2}, `)},
		"a month":         {at("1", ""), at("4", "", "20261225", "20261125")},
	} {
		t.Run(name, func(t *testing.T) {
			if runs := imported(t, 2, files...); warned(runs[0], "joined") {
				t.Error("a lone result is called joined")
			}
		})
	}
	// Two folders with a sweep each.
	var paths []string
	for _, loads := range [][2]string{{"1", "3"}, {"2", "4"}} {
		first := at(loads[0], "")
		if err := os.Rename(at(loads[1], ""), first+"2"); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, first, first+"2")
	}
	imported(t, 2, paths...)
}

func TestAValidPointWithoutLatencySaysSo(t *testing.T) {
	run := imported(t, 1, edited(t, "vllm.json", `"latencies"`, `"unused"`))[0]
	if reason := run.Record.SLO.Reason; reason != "the end-to-end latency was not measured" {
		t.Errorf("the reason is %q", reason)
	}
}
