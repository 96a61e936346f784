package predict

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Engines are those that the measurements were made on, and Formats the modes of quantization that they load.
var (
	Engines = []string{"vllm", "sglang"}
	Formats = []string{"none", "fp8", "fp8-block", "int8", "int4"}
)

var (
	// sizedFormat matches the names that package gpu gives to formats whose size it knows.
	sizedFormat = regexp.MustCompile(`^(none|(mxfp|nvfp|fp|int)\d+)$`)
	// otherWork matches the engines' flags under which a step is not the one that is priced.
	otherWork = regexp.MustCompile(`speculat|offload|lora|enforce.eager|disable.cuda.graph|disagg|kv.transfer`)
)

// checkScenario names the first part of a run that the cost model cannot price.
func checkScenario(cell *scenarios.Scenario) error {
	if !slices.Contains(Engines, cell.Deploy.Engine) {
		return failure.Input("cannot predict for the engine %.64q, which has no measurements; give --engine %s", cell.Deploy.Engine, strings.Join(Engines, " or "))
	}
	w, sweep := cell.Workload, cell.Sweep
	for _, part := range []struct {
		present bool
		name    string
	}{
		{len(w.Mix) > 0, "a mix of classes (workload.mix)"},
		{cell.API().Traits().Pools, "the " + w.API + " API (workload.api)"},
		{w.Images > 0, "images (workload.images)"},
		{w.Trace != "", "a trace (workload.trace)"},
		{w.Turns > 1, "conversations, whose earlier turns are cached (workload.turns)"},
		{w.SharedPrefix > 0, "a shared prefix, which is cached (workload.shared_prefix)"},
		{w.ReusePrompts, "repeated prompts, which are cached (workload.reuse_prompts)"},
		{w.Tools+w.ResponseFormat != "", "tools or a response format (workload.tools, workload.response_format)"},
		{w.Dataset != "", "a dataset, whose lengths only the server's tokenizer knows (workload.dataset)"},
		{w.Output == "natural", "replies that the model ends itself (workload.output)"},
		{len(sweep.Phases) > 0, "phases (sweep.phases)"},
		{sweep.Arrival == "ramp", "a ramp (sweep.arrival)"},
		{sweep.Cancel != "", "clients that hang up (sweep.cancel)"},
	} {
		if part.present {
			return failure.Input("cannot predict %s; measure it with bench run, or predict plain requests with bench predict MODEL --input-tokens N --output-tokens N", part.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sweep.Limits)) {
		if m := results.Figure(name).Metric(); m.Percentile > 0 && m.Timing.Key == "itl" {
			return failure.Input("cannot predict %s, since single gaps between tokens are not modelled; limit tpot_mean instead", name)
		}
	}
	return nil
}

func lacksRates(card gpu.Card) bool { return card.BandwidthGBPerSecond <= 0 || card.BF16TFLOPS <= 0 }

func findCard(name string) (gpu.Card, error) {
	card, known := cards.Lookup(strings.TrimSpace(name))
	switch {
	case !known:
		return card, fmt.Errorf("unknown GPU %.64q; the known ones are %s, and bench gpu says how to add one", name, strings.Join(cards.Names(), ", "))
	case lacksRates(card):
		return card, fmt.Errorf("cannot predict for the %s without its bandwidth_gb_per_second and bf16_tflops; add them to your GPU file", card.Name)
	}
	return card, nil
}
