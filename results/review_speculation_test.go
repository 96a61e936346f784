package results

import (
	"strings"
	"testing"
)

func TestSpeculationIsDoubtedOnlyOnRandomWords(t *testing.T) {
	drafting := &ServerUsage{Speculates: true, AcceptanceLength: new(3.5)}
	for name, c := range map[string]struct {
		workload Workload
		server   *ServerUsage
		want     string
	}{
		"synthetic":      {Workload{Source: "synthetic", Output: "forced"}, drafting, "3.50 at batch size 4. With random words, and replies forced"},
		"a trace":        {Workload{Source: "trace.csv", SyntheticText: true, Output: "natural"}, drafting, "With random words drafts"},
		"no drafts":      {Workload{Source: "synthetic"}, &ServerUsage{Speculates: true}, "made no drafts at batch size 4"},
		"a dataset":      {Workload{Source: "chats.jsonl"}, drafting, ""},
		"no speculation": {Workload{Source: "synthetic"}, &ServerUsage{}, ""},
	} {
		r := Record{Workload: c.workload}
		r.Latencies = []Point{{BatchSize: 4, Server: c.server}}
		said := ""
		for _, w := range r.Findings() {
			if w.Code == "synthetic_speculation" {
				said += r.Sentence(w)
			}
		}
		if !strings.Contains(said, c.want) || (said == "") != (c.want == "") {
			t.Errorf("%s: %q", name, said)
		}
	}
}
