package formats

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

// VLLM writes a line for each valid point, as `vllm bench serve --append-result` does.
func VLLM(w io.Writer, records ...*results.Record) error {
	for _, r := range records {
		for _, point := range allPoints(r) {
			if !point.Valid {
				continue
			}
			var members []string
			for _, f := range vllmFields(r, &point) {
				value, err := json.Marshal(f.value)
				if err != nil {
					return err
				}
				if string(value) != "null" || f.key == "max_concurrency" {
					members = append(members, fmt.Sprintf("%q: %s", f.key, value))
				}
			}
			if _, err := fmt.Fprintf(w, "{%s}\n", strings.Join(members, ", ")); err != nil {
				return err
			}
		}
	}
	return nil
}

func vllmFields(r *results.Record, p *results.Point) []field {
	backend := given(map[string]string{"completions": "openai", "chat": "openai-chat", "embeddings": "openai-embeddings", "rerank": "vllm-rerank"}[r.Workload.API])
	var rate any = "inf"
	if p.Rate > 0 {
		rate = p.Rate
	}
	fields := []field{
		// That tool writes local time without a zone, and so the importer reads it.
		{"date", timestamp(r, time.Local, "20060102-150405")}, {"endpoint_type", backend}, {"backend", backend},
		{"label", r.SubmissionID}, {"model_id", r.ModelRepo}, {"num_prompts", given(p.Requests)},
		// That tool puts the pairs of --metadata here.
		{"simulated", given(r.Simulated)}, {"imported", given(importedFrom(r))}, {"arrival", given(p.Arrival)}, {"overloaded", given(p.Overloaded)},
		{"request_rate", rate}, {"burstiness", given(map[string]float64{"poisson": 1}[p.Arrival])}, {"max_concurrency", given(p.BatchSize)},
	}
	fields = append(fields, vllmTotals(p)...)
	fields = append(fields, field{"request_throughput", p.Throughput}, field{"request_goodput", p.Goodput}, field{"output_throughput", p.OutputTokensPerSecond})
	fields = append(fields, field{"total_token_throughput", p.Figure("total_tokens_per_second")})
	for _, timing := range results.Timings() {
		for _, name := range append(timing.Figures(), slices.Sorted(maps.Keys(p.Percentiles))...) {
			if m, value := name.Metric(), p.Figure(name); m.Timing == timing && value != nil {
				fields = append(fields, field{vllmKey(m), *value * 1000})
			}
		}
	}
	return fields
}

func vllmKey(m results.Metric) string {
	statistic := m.Statistic()
	if m.Percentile == 50 {
		statistic = "median"
	}
	return statistic + "_" + strings.Replace(m.Timing.Key, "latency", "e2el", 1) + "_ms"
}

// vllmTotals is empty for an imported point whose requests were not counted.
func vllmTotals(p *results.Point) (fields []field) {
	if p.Requests == 0 {
		return nil
	}
	completed := p.Requests - p.Failed
	// Readers of this format divide the totals by the duration, and must find our rates.
	if p.Throughput != nil && *p.Throughput > 0 {
		fields = append(fields, field{"duration", float64(completed) / *p.Throughput})
	}
	total := func(mean *float64) any {
		if mean == nil {
			return nil
		}
		return int64(math.Round(*mean * float64(completed)))
	}
	return append(fields, field{"completed", completed}, field{"failed", p.Failed},
		field{"total_input_tokens", total(p.InputTokensMean)}, field{"total_output_tokens", total(p.OutputTokensMean)})
}
