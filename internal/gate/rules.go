// Package gate decides whether a candidate is worse than a baseline. Requests of one run
// share a queue and are no independent samples, so the round is the sample.
package gate

import (
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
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

// DefaultRules have the error rates in docs/accuracy.md.
func DefaultRules() Rules { return Rules{FailAt: 0.03, PassBelow: 0.05, PassBelowPoint: 0.10} }

var (
	alwaysGated = []string{"throughput", "latency_mean"}
	alwaysShown = []string{"latency_p50", "latency_p90", "latency_p95", "latency_p99", "ttft_mean", "ttft_p90", "tpot_mean"}
	allowable   = []string{"workload", "gpu", "simulated", "imported"}
)

// Gateable reports a metric that a comparison can judge.
func Gateable(m results.Metric) bool { return m.Source == results.FromPoint && m.Better != 0 }

// Check refuses rules that could never decide.
func (r Rules) Check() error {
	for _, name := range r.Gated {
		if _, err := results.FindMetric(name, Gateable); err != nil {
			return failure.Input("%w", err)
		}
	}
	for _, name := range r.Allowed {
		if !slices.Contains(allowable, name) {
			return failure.Input("--allow-difference takes workload, gpu, simulated or imported, not %q", name)
		}
	}
	if !(r.FailAt >= 0 && r.FailAt <= r.PassBelow && r.PassBelow > 0 && r.PassBelow <= r.PassBelowPoint) {
		return failure.Input("the thresholds must be in rising order: --fail-at (%g%%), --pass-below (%g%%), --pass-below-point (%g%%)",
			100*r.FailAt, 100*r.PassBelow, 100*r.PassBelowPoint)
	}
	return nil
}

func (r Rules) gated() []string { return distinct(slices.Concat(alwaysGated, r.Gated)) }

// figures lists those that the rules name. Requirements are on the candidate alone.
func (r Rules) figures(withRequired bool) (figures []results.Figure) {
	if withRequired {
		figures = require.Figures(r.Required)
	}
	for _, name := range r.Gated {
		figures = append(figures, results.Figure(name))
	}
	return figures
}

func distinct(names []string) (found []string) {
	for _, name := range names {
		if !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}
