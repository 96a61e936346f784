package require

import (
	"fmt"
	"time"

	"github.com/servebench/servebench/results"
)

// Ceiling is how far a run's times can go: a request that takes longer has failed, and is in no timing.
// A limit beyond that would pass every server.
type Ceiling struct {
	Timeout, StressTimeout time.Duration
	OutputTokens           int
}

// CheckLimit refuses a limit on a time that no request can break. The error reads well after the figure's name.
func (r Ceiling) CheckLimit(metric results.Metric, seconds float64) error {
	timeout, key := r.Timeout, "sweep.timeout"
	if metric.Source == results.FromStress {
		timeout, key = r.StressTimeout, "stress.timeout"
	}
	what, whole := fmt.Sprintf("%g s", seconds), seconds
	// Under a second it is a sound limit on a token, also where long replies would time out first.
	// A single gap may well be that long, so a percentile of ITL is exempt.
	eachToken := metric.Timing != nil && metric.Timing.PerToken && (metric.Timing.Key != "itl" || metric.Percentile == 0)
	if eachToken && seconds >= 1 && r.OutputTokens > 2 {
		what, whole = fmt.Sprintf("%g s for each of %d tokens", seconds, r.OutputTokens), seconds*float64(r.OutputTokens-1)
	}
	if timeout <= 0 || whole < timeout.Seconds() {
		return nil
	}
	return fmt.Errorf("can never be broken: %s is not within the request timeout of %g s. A bare number is seconds: write %gms if that was meant, or raise %s",
		what, timeout.Seconds(), seconds, key)
}

// Check refuses a rule that every run meets.
func (r Ceiling) Check(rule Rule) error {
	bound, atMost := rule.bound/rule.perUnit, rule.operator[0] == '<'
	switch {
	case atMost && rule.is("failure_rate") && bound >= 1:
		return fmt.Errorf("%.80q allows every failure; a bare number is a fraction, so write 1%% or 0.01 for one in a hundred", rule.Text)
	case atMost && rule.isTime() && !rule.is("think_mean") && !rule.onTrouble():
		if err := r.CheckLimit(rule.Metric, bound); err != nil {
			return fmt.Errorf("%.80q %w", rule.Text, err)
		}
	}
	return nil
}
