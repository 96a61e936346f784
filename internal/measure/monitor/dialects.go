package monitor

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

// maxCount is the largest whole number that a float64 holds exactly.
const maxCount = 1 << 53

// dialect names an engine's metrics without their prefix. Of several names the first that is present
// counts, since some releases serve the old beside the new. They are those of the pinned releases and of older vLLM.
type dialect struct {
	engine                                string
	running, waiting, kvUse               []string
	outputTokens, preemptions             []string
	prefixHits, prefixQueries, prefills   []string
	cacheConfig                           []string
	ttft, tpot, tokenGaps, queue, latency []totalNames
}

// totalNames are the counters of a sum of seconds and of its count.
type totalNames struct{ seconds, count string }

func histograms(names ...string) (totals []totalNames) {
	for _, name := range names {
		totals = append(totals, totalNames{name + "_seconds_sum", name + "_seconds_count"})
	}
	return totals
}

var dialects = []dialect{{
	engine: "vllm", running: []string{"num_requests_running"}, waiting: []string{"num_requests_waiting"},
	kvUse:        []string{"kv_cache_usage_perc", "gpu_cache_usage_perc"},
	outputTokens: []string{"generation_tokens_total"}, preemptions: []string{"num_preemptions_total"},
	prefixHits:    []string{"prefix_cache_hits_total", "gpu_prefix_cache_hits_total"},
	prefixQueries: []string{"prefix_cache_queries_total", "gpu_prefix_cache_queries_total"}, cacheConfig: []string{"cache_config_info"},
	ttft: histograms("time_to_first_token"), latency: histograms("e2e_request_latency"), queue: histograms("request_queue_time"),
	tpot: histograms("request_time_per_output_token"), tokenGaps: histograms("inter_token_latency", "time_per_output_token"),
}, {
	engine: "sglang", running: []string{"num_running_reqs"}, waiting: []string{"num_queue_reqs"}, kvUse: []string{"token_usage"},
	outputTokens: []string{"generation_tokens_total"}, preemptions: []string{"num_retracted_requests_total"},
	prefills: []string{"prefill_effective_tokens_total"},
	ttft:     histograms("time_to_first_token"), latency: histograms("e2e_request_latency"), queue: histograms("queue_time"),
	tpot: histograms("request_time_per_output_token"), tokenGaps: histograms("inter_token_latency", "time_per_output_token"),
}, {
	engine: "llamacpp", running: []string{"requests_processing"}, waiting: []string{"requests_deferred"},
	outputTokens: []string{"tokens_predicted_total"}, tokenGaps: []totalNames{{"tokens_predicted_seconds_total", "tokens_predicted_total"}},
}}

func engineMetrics() map[string]bool {
	wanted := map[string]bool{}
	for _, d := range dialects {
		for _, name := range slices.Concat(d.running, d.waiting, d.kvUse, d.outputTokens, d.preemptions, d.prefixHits, d.prefixQueries, d.prefills, d.cacheConfig) {
			wanted[d.engine+":"+name] = true
		}
		for _, names := range slices.Concat(d.ttft, d.tpot, d.tokenGaps, d.queue, d.latency) {
			wanted[d.engine+":"+names.seconds], wanted[d.engine+":"+names.count] = true, true
		}
	}
	return wanted
}

// read reports false for another engine's page.
func (d dialect) read(found page) (results.ServerReading, bool) {
	present := false
	first := func(names []string) []series {
		for _, name := range names {
			if all := found[d.engine+":"+name]; len(all) > 0 {
				present = true
				return all
			}
		}
		return nil
	}
	total := func(names []string) *float64 { return sum(distinct(first(names), maxCount)) }
	timed := func(all []totalNames) *results.Total {
		for _, names := range all {
			if seconds, count := total([]string{names.seconds}), total([]string{names.count}); seconds != nil && count != nil {
				return &results.Total{Seconds: *seconds, Count: *count}
			}
		}
		return nil
	}
	state := results.ServerReading{
		Running: total(d.running), Waiting: total(d.waiting), KVUse: mean(distinct(first(d.kvUse), 1)),
		OutputTokens: total(d.outputTokens), Preemptions: total(d.preemptions),
		PrefixHits: total(d.prefixHits), PrefixQueries: total(d.prefixQueries), PrefixBlock: prefixBlock(first(d.cacheConfig)),
		TTFT: timed(d.ttft), TPOT: timed(d.tpot), TokenGaps: timed(d.tokenGaps), Queue: timed(d.queue), Latency: timed(d.latency),
	}
	if prefills := first(d.prefills); prefills != nil {
		hits := slices.DeleteFunc(slices.Clone(prefills), func(s series) bool { return !strings.HasSuffix(s.labels["mode"], "_hit") })
		state.PrefixHits, state.PrefixQueries = sum(distinct(hits, maxCount)), total(d.prefills)
		// A release with this metric counts retractions too, but shows no count before the first.
		if first(d.preemptions) == nil {
			state.Preemptions = new(0.0)
		}
	}
	return state, present
}

// prefixBlock reads vLLM's settings, which are labels. One that is not set reads "None".
func prefixBlock(configs []series) *float64 {
	for _, config := range configs {
		if config.labels["enable_prefix_caching"] == "False" {
			return new(0.0)
		}
		for _, key := range []string{"cache_hit_alignment_tokens", "prefix_match_unit", "block_size"} {
			if tokens, err := strconv.ParseUint(config.labels[key], 10, 32); err == nil && tokens > 0 {
				return new(float64(tokens))
			}
		}
	}
	return nil
}

// distinct gives a value for each data-parallel engine. SGLang repeats a total by priority, and can repeat it
// for each rank that works on the same requests. It gives none if any value is out of range.
func distinct(all []series, most float64) []float64 {
	values := map[string]float64{}
	for _, s := range all {
		if s.labels["priority"] != "" {
			continue
		}
		if within(s.value, most) == nil {
			return nil
		}
		var key strings.Builder
		for _, name := range slices.Sorted(maps.Keys(s.labels)) {
			if name != "tp_rank" && name != "pp_rank" && name != "moe_ep_rank" {
				key.WriteString(name + "=" + s.labels[name] + "\x00")
			}
		}
		values[key.String()] = max(values[key.String()], s.value)
	}
	return slices.Sorted(maps.Values(values))
}
