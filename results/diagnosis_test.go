package results_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

// The causes themselves are tested on the simulator, in internal/measure/monitor. These are the cases that it cannot make.
func TestDiagnosesFollowTheEvidence(t *testing.T) {
	type record = results.Record
	type point = results.Point
	queue := func(engine string, running float64) *results.ServerUsage {
		return &results.ServerUsage{Engine: engine, Replicas: 1, RunningMean: &running, RunningMax: &running, WaitingMean: &running, KVUseMean: new(0.2), KVUseMax: new(0.3)}
	}
	for name, c := range map[string]struct {
		change func(*record, *point)
		cause  results.Cause
		says   string
	}{
		"flat throughput alone": {change: func(*record, *point) {}},
		"SGLang's cap":          {func(_ *record, p *point) { p.Server = queue("sglang", 4) }, results.CauseSequenceCap, "--max-running-requests to 8 "},
		"llama.cpp's slots": {func(_ *record, p *point) {
			p.Server = queue("llamacpp", 4)
			p.Server.KVUseMean, p.Server.KVUseMax = nil, nil
		}, results.CauseSequenceCap, "--parallel to 8 "},
		"a cap on each replica": {func(_ *record, p *point) {
			p.Server = queue("vllm", 4)
			p.Server.Replicas, p.Server.RunningMax = 2, new(2.0)
		}, results.CauseSequenceCap, "--max-num-seqs to 4 "},
		"a queue and no KV gauge": {change: func(_ *record, p *point) {
			p.Server = queue("vllm", 4)
			p.Server.KVUseMean, p.Server.KVUseMax = nil, nil
		}},
		"a queue that may be for prefill": {change: func(_ *record, p *point) { p.Server = queue("vllm", 256) }},
		"a cap that the command states": {func(r *record, p *point) {
			p.Server, r.Environment.ServerCommand = queue("vllm", 256), []string{"vllm", "--max-num-seqs", "8", "--max_num_seqs=256"}
		}, results.CauseSequenceCap, "above 256"},
		"a queue under the stated cap": {change: func(r *record, p *point) {
			p.Server, r.Environment.ServerCommand = queue("vllm", 4), []string{"vllm", "--max-num-seqs", "8"}
		}},
		"SGLang's retractions": {func(_ *record, p *point) { p.Server = &results.ServerUsage{Engine: "sglang", Preemptions: new(30.0)} },
			results.CauseKVPressure, "--mem-fraction-static"},
		"one preemption": {change: func(_ *record, p *point) { p.Server = &results.ServerUsage{Engine: "vllm", Preemptions: new(1.0)} }},
		"a power cap that costs little": {change: func(r *record, p *point) {
			r.Latencies[0].GPU = &results.GPUUsage{SMClockMHz: new(1980.0)}
			p.GPU = &results.GPUUsage{SMClockMHz: new(1850.0), Throttled: new(1.0), Slowed: new(0.02), ThrottleReasons: []string{"power", "thermal"}}
		}},
		"a power brake": {func(_ *record, p *point) {
			p.GPU = &results.GPUUsage{Slowed: new(0.5), ThrottleReasons: []string{"hardware"}}
		},
			results.CausePowerThrottling, "power supply"},
		"hits among a request's choices": {change: func(r *record, p *point) {
			r.BestOf, p.Server = 8, &results.ServerUsage{Engine: "vllm", PrefixHitRate: new(0.875)}
		}},
		"hits in a conversation": {change: func(r *record, p *point) { r.Workload.Turns, p.CacheHitRate = 4, new(0.7) }},
		"reused prompts":         {func(r *record, p *point) { r.Workload.ReusePrompts, p.CacheHitRate = true, new(0.9) }, results.CauseWarmCache, "--reuse-prompts"},
		"a late client hides the server": {func(_ *record, p *point) {
			p.Valid, p.ClientTooSlow, p.ClientLag, p.Server = false, true, new(0.5), queue("vllm", 4)
		}, results.CauseClient, "500 ms late"},
	} {
		r := &record{Latencies: []point{row(4, 2, 2), row(8, 2, 4)}}
		top := &r.Latencies[1]
		top.Requests, top.InputTokensMean, top.OutputTokensMean = 200, new(1024.0), new(64.0)
		c.change(r, top)
		got := r.Diagnose()
		if len(got) != min(len(c.cause), 1) || c.cause != "" && (got[0].Cause != c.cause || !strings.Contains(got[0].Evidence+got[0].Advice, c.says)) {
			t.Errorf("%s: got %q, want %q with %q", name, got, c.cause, c.says)
		}
	}
}

func TestOnlyASlowBeginningIsASlowStart(t *testing.T) {
	for _, c := range []struct{ times, want []float64 }{
		{[]float64{20, 9, 1, 2, 1, 1, 1}, []float64{20, 9}},
		{[]float64{20, 1, 1, 20, 1, 1, 1}, nil},
		{[]float64{1, 20, 1, 1, 1, 1, 1}, nil},
		{[]float64{0.5, 0.1, 0.1, 0.1, 0.1, 0.1}, nil},
		{[]float64{20, 1, 1}, nil},
		{nil, nil},
	} {
		var samples []results.Sample
		for _, seconds := range c.times {
			samples = append(samples, results.Sample{Latency: seconds})
		}
		if got := results.NewStressAttempt(samples, 0).SlowStart; !slices.Equal(got, c.want) {
			t.Errorf("%v: got %v, want %v", c.times, got, c.want)
		}
	}
}

func TestPromptsAmongChoices(t *testing.T) {
	for name, c := range map[string]struct {
		server  results.ServerUsage
		usage   *float64
		choices int
		want    results.Cause
		says    string
	}{
		"SGLang looks two choices up three times": {results.ServerUsage{Engine: "sglang", PrefixHitRate: new(0.66)}, nil, 2, "", ""},
		"and its usage always shows a hit":        {results.ServerUsage{Engine: "sglang"}, new(0.99), 2, "", ""},
		"a warm SGLang":                           {results.ServerUsage{Engine: "sglang", PrefixHitRate: new(0.95)}, nil, 2, results.CauseWarmCache, "95%"},
		"vLLM looks them up twice":                {results.ServerUsage{Engine: "vllm", PrefixHitRate: new(0.66)}, nil, 2, results.CauseWarmCache, "66%"},
		"four choices that share a prompt":        {results.ServerUsage{Engine: "vllm", PrefixHitRate: new(0.72), PrefixBlock: new(16.0)}, new(0.96), 4, "", ""},
		"a prompt that is shorter than a block":   {results.ServerUsage{Engine: "vllm", PrefixHitRate: new(0.0), PrefixBlock: new(128.0)}, nil, 4, results.CauseRepeatedPrefill, "4.0 times. It shares only whole blocks of 128"},
		"half of the prompt lies past its block":  {results.ServerUsage{Engine: "vllm", PrefixHitRate: new(0.498), PrefixBlock: new(1088.0)}, nil, 16, results.CauseRepeatedPrefill, "8.0 times"},
		"no cache":                                {results.ServerUsage{Engine: "vllm", PrefixBlock: new(0.0)}, nil, 4, results.CauseRepeatedPrefill, "is off"},
		"one choice has nothing to share":         {results.ServerUsage{Engine: "vllm", PrefixBlock: new(0.0)}, nil, 1, "", ""},
	} {
		record := results.Record{BestOf: c.choices, Latencies: []results.Point{{BatchSize: 1, InputTokensMean: new(96.0), CacheHitRate: c.usage, Server: &c.server}}}
		got := append(record.Diagnose(), results.Diagnosis{})[0]
		if got.Cause != c.want || !strings.Contains(got.Evidence, c.says) {
			t.Errorf("%s: got %+v, want %q and %q", name, got, c.want, c.says)
		}
	}
}
