package sim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// load is an engine's state. As in vLLM, each choice counts as a request.
type load struct {
	running, waiting                        int64
	kvUse                                   float64
	preemptions, promptTokens, outputTokens int64
	prefixHits, prefixQueries               int64
}

const metricsType = "text/plain; version=0.0.4; charset=utf-8"

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	now := s.engine.load()
	w.Header().Set("Content-Type", metricsType)
	for _, metric := range []struct {
		name, kind, help string
		value            float64
	}{
		{"num_requests_running", "gauge", "Sequences in the batch.", float64(now.running)},
		{"num_requests_waiting", "gauge", "Sequences in the queue.", float64(now.waiting)},
		{"kv_cache_usage_perc", "gauge", "Share of the KV cache in use, from 0 to 1.", now.kvUse},
		{"num_preemptions_total", "counter", "Requests sent back to the queue for lack of KV cache.", float64(now.preemptions)},
		{"prompt_tokens_total", "counter", "Prompt tokens read.", float64(now.promptTokens)},
		{"generation_tokens_total", "counter", "Tokens generated.", float64(now.outputTokens)},
		{"prefix_cache_queries_total", "counter", "Prompt tokens looked up in the prefix cache.", float64(now.prefixQueries)},
		{"prefix_cache_hits_total", "counter", "Prompt tokens found there.", float64(now.prefixHits)},
	} {
		if s.config.fixedTimings() && strings.HasPrefix(metric.name, "kv_") || !s.config.PrefixCache && strings.HasPrefix(metric.name, "prefix_") {
			continue // there is no cache to be empty
		}
		fmt.Fprintf(w, "# HELP vllm:%[1]s %[2]s\n# TYPE vllm:%[1]s %[3]s\nvllm:%[1]s{engine=\"0\",model_name=\"%[4]s\"} %[5]s\n",
			metric.name, metric.help, metric.kind, labelEscaper.Replace(s.config.Model), strconv.FormatFloat(metric.value, 'f', -1, 64))
	}
	totals := s.timings.byMetric()
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		fmt.Fprintf(w, "# TYPE vllm:%[1]s summary\nvllm:%[1]s_sum%[2]s %[3]g\nvllm:%[1]s_count%[2]s %[4]g\n",
			name, `{engine="0",model_name="`+labelEscaper.Replace(s.config.Model)+`"}`, totals[name].seconds, totals[name].count)
	}
}
