package results

import (
	"fmt"
	"math"
	"slices"
)

const (
	// Throughput is flat when it grows by less than the load to this power: 15% for twice the load.
	flatGrowth = 0.2
	// Loads nearer than this factor differ mostly by noise.
	leastLoadStep = 1.5
	// Prefill is the limit past the first share of the server's time, and decode under the second.
	mostlyPrefill, mostlyDecode = 0.6, 0.4
	// TPOT must grow by this factor to show that requests slow each other down.
	contended = 1.3
)

// flattened returns the heaviest load and a lighter one, if the throughput has stopped growing between them.
func flattened(points []Point) (before, top *Point) {
	if len(points) < 2 {
		return nil, nil
	}
	top = &points[len(points)-1]
	if top.BatchSize == 0 {
		// Later rates only pile a longer backlog on the first that was too high.
		if i := slices.IndexFunc(points, func(p Point) bool { return p.Overloaded }); i > 0 {
			return &points[i-1], &points[i]
		}
		return nil, nil
	}
	for i := len(points) - 2; i >= 0; i-- {
		if step := top.Load() / points[i].Load(); step >= leastLoadStep {
			// In a closed loop throughput is as uncertain as the mean latency.
			noise := math.Hypot(top.StdErr[MeanLatency] / *top.LatencyMean, points[i].StdErr[MeanLatency] / *points[i].LatencyMean)
			if *top.Throughput / *points[i].Throughput * (1+2*noise) < math.Pow(step, flatGrowth) {
				return &points[i], top
			}
			break
		}
	}
	return nil, nil
}

// saturation says where the time goes once throughput is flat. Under load TTFT is mostly waiting,
// so the cost of a prefill is taken from the lightest load alone.
func (r *Record) saturation(points []Point) []Diagnosis {
	points = slices.DeleteFunc(usablePoints(points), func(p Point) bool {
		return !positive(p.Throughput, p.LatencyMean, p.TTFTMean, p.TPOTMean) || p.Load() <= 0 || buffered(p)
	})
	before, top := flattened(points)
	if top == nil || *top.LatencyMean <= *before.LatencyMean {
		return nil
	}
	light, words := &points[0], r.engine().Advice()
	flat := fmt.Sprintf("From %s to %s throughput went only from %.3g to %.3g requests/s.", before.Label(), top.Label(), *before.Throughput, *top.Throughput)
	if top.Overloaded {
		flat = fmt.Sprintf("At %s the server finished only %.3g requests/s.", top.Label(), *top.Throughput)
	}
	replicas := float64(max(r.Setup.Replicas, 1))
	// The first token costs a step of decode too.
	prefill := max(*light.TTFTMean-*light.TPOTMean, 0)
	share := prefill * *top.Throughput / replicas
	// At most, all of TTFT is prefill, and an overloaded server has read every prompt that came.
	mostShare := *light.TTFTMean * max(*top.Throughput, top.Rate) / replicas
	waitShare := (*top.TTFTMean - *before.TTFTMean) / (*top.LatencyMean - *before.LatencyMean)
	slowed := *top.TPOTMean >= contended**light.TPOTMean
	split := fmt.Sprintf("%s Prefill of a prompt takes about %s (TTFT minus one token at %s), so prefill fills about %.0f%% of the server's time.",
		flat, secondsText(prefill), light.Label(), min(share, 1)*100)
	// A share well past the whole shows that TTFT holds something else, such as the network.
	prefillKnown := slowed && share <= 1.1 && readsPromptsAlone(light)

	switch {
	case prefillKnown && share >= mostlyPrefill:
		return diagnosis(CausePrefill, "Prefill is the limit",
			fmt.Sprintf("Shorten the prompts, or add compute: a faster GPU, more GPUs, or fp8 or int8 where the GPU computes in them. "+
				"If real prompts share a prefix, %s and measure with --shared-prefix. A larger batch only adds latency.", words.CacheOn),
			"%s", split)
	case slowed && waitShare < 0.3 && mostShare <= mostlyDecode:
		return diagnosis(CauseDecode, "Decode is the limit",
			fmt.Sprintf("Shorten the replies or lower best_of, or use faster memory or more GPUs. A larger batch only adds latency: bound it with %s.", words.Sequences),
			"%s TPOT rose from %s at %s to %s, and prefill fills at most %.0f%% of the server's time.",
			flat, secondsText(*before.TPOTMean), before.Label(), secondsText(*top.TPOTMean), math.Ceil(mostShare*100))
	case prefillKnown && waitShare < 0.3 && share > 0.3:
		return diagnosis(CausePrefillAndDecode, "Prefill and decode share the limit",
			fmt.Sprintf("Use a faster GPU or more GPUs, or shorten both prompts and replies. A larger batch only adds latency: bound it with %s.", words.Sequences),
			"%s Decode takes the rest.", split)
	case waitShare > 0.8 && (!slowed || share <= mostlyDecode):
		return diagnosis(CauseQueueing, "Requests wait before they start",
			fmt.Sprintf("The measurements do not show what they wait for. Check %s, the size of the KV cache, and any gateway's limit. "+
				"The engine's /metrics, over points of 10 s or more, can tell these apart.", words.Sequences),
			"%s TTFT rose from %s at %s to %s, while TPOT went from %s to %s.", flat, secondsText(*before.TTFTMean), before.Label(),
			secondsText(*top.TTFTMean), secondsText(*before.TPOTMean), secondsText(*top.TPOTMean))
	}
	return nil
}

// readsPromptsAlone reports that a point's TTFT is its prefill: nothing was in the way, and
// the prompts are long enough to outweigh a request's fixed costs.
func readsPromptsAlone(p *Point) bool {
	alone := p.BatchSize == 1 && !p.Sessions || (p.BatchSize == 0 || p.Sessions) && *p.Throughput**p.TTFTMean < 0.25
	return alone && positive(p.InputTokensMean, p.OutputTokensMean) && *p.InputTokensMean >= max(128, *p.OutputTokensMean)
}
