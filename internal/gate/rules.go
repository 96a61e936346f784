// Package gate decides whether a candidate is worse than a baseline. Requests of one run
// share a queue and are no independent samples, so the round is the sample.
package gate

import (
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/require"
)

const mostRounds = 1000

// Rules are what a comparison is judged by. The limits are shares: 0.03 is 3% worse.
type Rules struct {
	// FailAt is the least slowdown that fails, once it is beyond doubt.
	FailAt float64
	// PassBelow and PassBelowPoint are what the slowdown must surely be under, over the sweep and at each point.
	PassBelow, PassBelowPoint float64
	// Gated are figures to judge beside throughput and mean latency.
	Gated []string
	// Allowed are the differences that would otherwise make runs incomparable.
	Allowed  []string
	Required []require.Rule
}

// DefaultRules have the error rates in docs/gating.md.
func DefaultRules() Rules { return Rules{FailAt: 0.03, PassBelow: 0.05, PassBelowPoint: 0.10} }

var (
	alwaysGated = []string{"throughput", "latency_mean"}
	alwaysShown = []string{"latency_p50", "latency_p90", "latency_p99", "ttft_mean", "ttft_p90", "tpot_mean"}
	allowable   = []string{"workload", "gpu", "simulated", "imported"}
)

// Gateable lists the figures that a comparison can judge.
func Gateable() []string {
	return slices.DeleteFunc(require.Names(), func(name string) bool {
		timing := require.IsTime(name) && slices.Contains([]string{"late", "ttft", "tpot", "itl_"}, name[:4])
		return !timing && !slices.Contains([]string{"throughput", "goodput", "output_tokens_per_second", "gpu.joules_per_output_token"}, name)
	})
}

// Check refuses rules that could never decide.
func (r Rules) Check() error {
	for _, name := range r.Gated {
		if !slices.Contains(Gateable(), name) {
			return failure.Input("%w", require.Unknown(name, Gateable()))
		}
	}
	for _, name := range r.Allowed {
		if !slices.Contains(allowable, name) {
			return failure.Input("--allow-difference takes workload, gpu, simulated or imported, not %q", name)
		}
	}
	if !(r.FailAt >= 0 && r.FailAt <= r.PassBelow && r.PassBelow > 0 && r.PassBelow <= r.PassBelowPoint) {
		return failure.Input("the limits must rise from --fail-at (%g%%) to --pass-below (%g%%) to --pass-below-point (%g%%)",
			100*r.FailAt, 100*r.PassBelow, 100*r.PassBelowPoint)
	}
	return nil
}

func (r Rules) gated() []string { return distinct(slices.Concat(alwaysGated, r.Gated)) }

func distinct(names []string) (found []string) {
	for _, name := range names {
		if !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}
