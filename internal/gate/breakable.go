package gate

import (
	"cmp"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Require judges a stored run by requirements alone.
func Require(run *results.Run, rules []require.Rule) (results.Verdict, error) {
	if err := run.Record.CheckMeasured("be gated"); err != nil {
		return results.Verdict{}, failure.Input("%w", err)
	}
	loadspec.Recover(&run.Record, run.Dir)
	if err := (&side{run: run}).checkBreakable(rules); err != nil {
		return results.Verdict{}, err
	}
	if err := run.AddPercentiles(require.Figures(rules)...); err != nil {
		return results.Verdict{}, failure.Input("--require: %w", err)
	}
	return require.Judge(&run.Record, rules), nil
}

// checkBreakable refuses a requirement that this side could not miss.
func (s *side) checkBreakable(rules []require.Rule) error {
	ceiling := s.ceiling()
	for _, rule := range rules {
		if err := ceiling.Check(rule); err != nil {
			return failure.Input("--require: %w", err)
		}
	}
	return nil
}

func (s *side) ceiling() require.Ceiling {
	if s.run == nil {
		return ceilingOf(s.scenario)
	}
	record, ceiling := &s.run.Record, ceilingOf(scenarios.Default())
	timeout, _ := time.ParseDuration(record.Load["sweep.timeout"])
	ceiling.Timeout, ceiling.OutputTokens = cmp.Or(timeout, ceiling.Timeout), record.MaxOutputTokens
	ceiling.StressTimeout = max(ceiling.StressTimeout, ceiling.Timeout)
	// A record holds neither another tool's timeout nor that of its stress check, but they were no shorter than its times.
	atLeast := func(timeout *time.Duration, seconds float64) {
		if seconds > timeout.Seconds() {
			*timeout = time.Duration(10 * seconds * float64(time.Second))
		}
	}
	for _, point := range record.Points() {
		if slow := cmp.Or(point.LatencyP99, point.LatencyP90); slow != nil && record.Imported != nil {
			atLeast(&ceiling.Timeout, *slow)
		}
	}
	for _, attempt := range record.Stress {
		atLeast(&ceiling.StressTimeout, attempt.Percentiles["99"])
	}
	return ceiling
}

func ceilingOf(s *scenarios.Scenario) require.Ceiling {
	return require.Ceiling{Timeout: s.Sweep.Timeout, StressTimeout: s.Stress.Timeout, OutputTokens: s.GenerationParams.MaxOutputTokens}
}
