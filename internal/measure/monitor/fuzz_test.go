package monitor

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/engine"
)

func FuzzAnyPageGivesReadingsThatCanBeStored(f *testing.F) {
	f.Add("# TYPE vllm:num_requests_running gauge\nvllm:num_requests_running{engine=\"0\"} 3\nvllm:kv_cache_usage_perc NaN\nvllm:num_preemptions_total +Inf\n")
	f.Add("sglang:num_running_reqs{tp_rank=\"1\",priority=\"\"} 1e3 1700000000\nllamacpp:requests_deferred -1\n")
	f.Add("DCGM_FI_DEV_POWER_USAGE{gpu=\"0\",UUID=\"GPU-a\",modelName=\"A \\\"b\\\"\"} 250.5\nDCGM_FI_DEV_GPU_UTIL{gpu=\"0\",UUID=\"GPU-a\"} 2147483632\n")
	wanted := engineMetrics()
	for _, field := range dcgmFields {
		wanted[dcgmField+field.name] = true
	}
	s := new(Monitor).newScraper("", nil, nil, wanted)
	f.Fuzz(func(t *testing.T, text string) {
		found, err := s.parse(strings.NewReader(text))
		if err != nil {
			return
		}
		var states []any
		for _, name := range engine.Names() {
			state, _ := readEngine(name, found)
			if use := state.KVUse; use != nil && (*use < 0 || *use > 1) {
				t.Errorf("the KV cache's share is %v", *use)
			}
			states = append(states, state)
		}
		cards, _ := (&dcgmWatch{chosen: []string{"all"}}).choose(found)
		for _, c := range cards {
			states = append(states, c.state)
		}
		if stored, err := json.Marshal(states); err != nil || strings.Contains(string(stored), `_watts":-`) {
			t.Errorf("%s: %v", stored, err)
		}
	})
}
