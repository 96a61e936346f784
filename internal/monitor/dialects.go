package monitor

import (
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// maxCount is the largest whole number that a float64 holds exactly.
const maxCount = 1 << 53

// dialect names an engine's metrics without their prefix. Of several names the first that is present
// counts, since some releases serve the old beside the new. docs/telemetry.md names the releases.
type dialect struct {
	engine                              string
	running, waiting, kvUse             []string
	outputTokens, preemptions           []string
	prefixHits, prefixQueries, prefills []string
}

var dialects = []dialect{{
	engine: "vllm", running: []string{"num_requests_running"}, waiting: []string{"num_requests_waiting"},
	kvUse:        []string{"kv_cache_usage_perc", "gpu_cache_usage_perc"},
	outputTokens: []string{"generation_tokens_total"}, preemptions: []string{"num_preemptions_total"},
	prefixHits:    []string{"prefix_cache_hits_total", "gpu_prefix_cache_hits_total"},
	prefixQueries: []string{"prefix_cache_queries_total", "gpu_prefix_cache_queries_total"},
}, {
	engine: "sglang", running: []string{"num_running_reqs"}, waiting: []string{"num_queue_reqs"}, kvUse: []string{"token_usage"},
	outputTokens: []string{"generation_tokens_total"}, preemptions: []string{"num_retracted_requests_total"},
	prefills: []string{"prefill_effective_tokens_total"},
}, {
	engine: "llamacpp", running: []string{"requests_processing"}, waiting: []string{"requests_deferred"},
	outputTokens: []string{"tokens_predicted_total"},
}}

func engineMetrics() map[string]bool {
	wanted := map[string]bool{}
	for _, d := range dialects {
		for _, name := range slices.Concat(d.running, d.waiting, d.kvUse, d.outputTokens, d.preemptions, d.prefixHits, d.prefixQueries, d.prefills) {
			wanted[d.engine+":"+name] = true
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
	state := results.ServerReading{
		Running: total(d.running), Waiting: total(d.waiting), KVUse: mean(distinct(first(d.kvUse), 1)),
		OutputTokens: total(d.outputTokens), Preemptions: total(d.preemptions),
		PrefixHits: total(d.prefixHits), PrefixQueries: total(d.prefixQueries),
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
