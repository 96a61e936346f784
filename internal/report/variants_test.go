package report

import (
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/results"
)

// variantRun has a latency for batch sizes 1, 2 and so on, each with a standard error of 1%.
func variantRun(mode string, gibibytes int64, latencies []float64, edits ...edit) *results.Run {
	var rows [][5]float64
	for i, latency := range latencies {
		batch := float64(i + 1)
		rows = append(rows, [5]float64{batch, batch / latency, latency, latency, latency})
	}
	return sweepRun("a100", rows, append([]edit{func(r *results.Record) {
		r.UID, r.SubmissionID, r.Setup.Quantization = mode, "run-"+mode, mode
		r.Weights, r.LoadSeconds = &results.Weights{Bytes: gibibytes << 30}, new(float64(gibibytes))
		for i, latency := range latencies {
			p := &r.Latencies[i]
			p.StdErr = map[results.Figure]float64{results.MeanLatency: latency / 100}
			p.GPU = &results.GPUUsage{MemoryBytesMax: new(72.0 * gibibyte)}
			p.Server = &results.ServerUsage{Engine: "vllm", KVTokens: new(float64(72-gibibytes) * 1000)}
		}
	}}, edits...)...)
}

func comparisonOf(t *testing.T, runs ...*results.Run) string {
	t.Helper()
	var out strings.Builder
	if err := Text(&out, runs...); err != nil {
		t.Fatal(err)
	}
	_, comparison, _ := strings.Cut(out.String(), "Variants against ")
	return strings.Join(strings.Fields(comparison), " ")
}

func TestVariantsAreComparedWithTheirReference(t *testing.T) {
	slow, quick := []float64{2, 3, 4}, []float64{1.6, 3.03, 4}
	full := variantRun("none", 48, slow)
	following := func(baseline *results.Run) edit {
		return func(r *results.Record) {
			r.Fidelity = &results.Fidelity{Baseline: "earlier", BaselineRunID: baseline.Record.RunID, Agreement: new(0.97), AgreementInterval: &[2]float64{0.95, 0.98}}
		}
	}
	small := variantRun("fp8", 24, quick)
	for name, c := range map[string]struct {
		runs []*results.Run
		want []string
	}{
		// Two errors of 1% on 9 degrees of freedom each, and t = 2.101 for 18: the ratio is known within a factor of 1.0302.
		"figures": {[]*results.Run{variantRun("fp8", 24, quick, following(full)), full}, []string{
			"none on one A100", "fp8 24.00 72.00 48000 24.00 97.00% 95.00% to 98.00%",
			"batch 1 fp8 0.62 +25.0 +21.3 to +28.8 1.60 -20.0 -22.3 to -17.6", "3.03 (+1.0) -2.0 to +4.0",
			"fp8 against none: weights 50% smaller; GPU memory the same size (the engine takes a fixed share of the card); KV cache 100% larger; " +
				"throughput +25.0% at batch 1, no change beyond noise in throughput at batch 2 and batch 3 (-3.9% to +3.0%); " +
				"no change beyond noise in throughput within the limits (",
			"the same next token at 97.00% of positions (95.00% to 98.00%).", "cannot show a machine's drift",
		}},
		"a named baseline comes before the unquantized": {[]*results.Run{variantRun("none", 48, slow, following(small)), small}, []string{"none against fp8: weights 100% larger"}},
		"another's fidelity":                            {[]*results.Run{full, variantRun("int4", 12, quick, following(small))}, []string{"the same next token as earlier at", "not this table's reference"}},
		"what is missing": {[]*results.Run{full, variantRun("fp8", 24, quick, noPoints)}, []string{
			"not measured: GPU memory, speed at a load that both have, the change in throughput within the limits and fidelity.",
		}},
		"an invalid point": {[]*results.Run{full, variantRun("fp8", 24, quick, invalid(0))}, []string{"fp8 has a problem", "not compared at batch 1: a side has no valid"}},
		"a search": {[]*results.Run{full, variantRun("fp8", 24, []float64{2, 3, 3.5, 4}, func(r *results.Record) { r.Setup.Search = true })}, []string{
			"not compared at batch 4: searches visit different loads",
		}},
		"only a bound":             {[]*results.Run{full, variantRun("fp8", 24, []float64{1, 1, 1})}, []string{"within the limits at least 3.00 requests/s against 0.7"}},
		"an earlier release's run": {[]*results.Run{full, a100()}, []string{"(with no interval, so perhaps noise)", "131.2", "includes any wait"}},
		"several nights": {[]*results.Run{full, small, variantRun("fp8", 12, quick, func(r *results.Record) { r.Timestamp = r.Timestamp.Add(time.Hour) })}, []string{
			"the latest is compared", "weights 75% smaller",
		}},
	} {
		got := comparisonOf(t, c.runs...)
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: no %q in\n%s", name, want, got)
			}
		}
	}
}

func TestUnlikeRunsAreNoVariants(t *testing.T) {
	for name, differently := range map[string]edit{
		"card":      func(r *results.Record) { r.Setup.GPU = "h100" },
		"cards":     func(r *results.Record) { r.Setup.Cards = 2 },
		"workload":  func(r *results.Record) { r.Environment.WorkloadHash = "other" },
		"model":     func(r *results.Record) { r.ModelRepo = "acme/other" },
		"a repeat":  func(r *results.Record) { r.Setup.Quantization = "none" },
		"simulated": simulated,
	} {
		if got := comparisonOf(t, variantRun("none", 48, []float64{2}), variantRun("fp8", 24, []float64{1}, differently)); got != "" {
			t.Errorf("%s: %s", name, got)
		}
	}
}
