package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// comparison gathers a verdict.
type comparison struct {
	results.Verdict
	rules               Rules
	look                look
	baseline, candidate *results.Record
	limits              results.Limits
	// gated names the figures to judge: the rules', and those that have a limit.
	gated []string
	pairs []contrast.Pair
	// unmatched names the baseline's points that the candidate lacks.
	unmatched []string
	// searched says that a search chose a side's points, and answered that the throughputs at the limits decide.
	searched, answered bool
	// answerLost says that the candidate keeps the limits at no load. That is then the first change.
	answerLost bool
	// drift is the part of any difference that the servers' own unsteadiness may explain, as a log ratio.
	drift float64
	// tests are the gated estimates, and sweeps those of them that are means over the sweep.
	tests, sweeps []test
}

func newComparison(baseline, candidate *results.Record, rules Rules, at look) *comparison {
	c := &comparison{rules: rules, look: at, baseline: baseline, candidate: candidate, limits: limitsOf(baseline, candidate), gated: rules.gated()}
	for _, figure := range slices.Sorted(maps.Keys(c.limits)) {
		c.gated = distinct(append(c.gated, string(figure)))
	}
	c.searched = baseline.Setup.Search || candidate.Setup.Search
	return c
}

// compare judges two runs that have ended.
func compare(baseline, candidate *results.Record, rules Rules, at look) (*comparison, error) {
	c := newComparison(baseline, candidate, rules, at)
	c.Verdict = require.Judge(candidate, rules.Required)
	c.Baseline, c.Simulated, c.Differences = baseline.SubmissionID, baseline.Simulated || candidate.Simulated, Differences(baseline, candidate)
	// Every fresh job calls its run the same.
	if c.BaselineRun = baseline.Provenance(); c.Baseline == c.Candidate && c.BaselineRun != nil {
		c.Baseline, c.Candidate = baseline.ID(), candidate.ID()
	}
	c.Imported = baseline.Imported != nil || candidate.Imported != nil
	c.Warnings = append(c.Warnings, baseline.Caveats()...)
	if err := checkComparable(baseline, candidate, rules.Allowed); err != nil {
		return c, err
	}
	if burstinessUnknown(baseline) || burstinessUnknown(candidate) {
		c.warn("A record does not say how bursty its arrivals were, so the loads may differ. Give the run's folder instead of its record.")
	}
	broke, err := c.judgeFault()
	// A candidate that breaks cuts the baseline's rounds short, perhaps before they have outweighed an early failure.
	if err := checkBaseline(baseline); err != nil && (at.rounds == 0 || !broke) {
		return c, err
	}
	if broke {
		return c, err
	}
	if slices.Contains(rules.Gated, "goodput") && baseline.SLO != nil && candidate.SLO != nil && !maps.Equal(baseline.SLO.All(), candidate.SLO.All()) {
		return c, failure.Input("goodput cannot be compared: the runs' limits differ (%s against %s); measure both with the same", baseline.SLO.All(), candidate.SLO.All())
	}
	if err := c.weigh(); err != nil {
		return c, err
	}
	if c.conclude(); c.answered || len(c.unmatched) == 0 {
		return c, nil
	}
	// Some of the points are enough to fail, but never to pass.
	missing := strings.Join(c.unmatched, ", ")
	if c.Result != results.Fail {
		return c, failure.Input("the runs cannot be compared: the candidate has no point at %s; sweep both over the same points", missing)
	}
	c.warn("The candidate has no point at %s, so nothing is known of it there. Sweep both over the same points.", missing)
	return c, nil
}

// weigh finds the changes. It needs only the points, so the runs may still be going.
func (c *comparison) weigh() error {
	c.pairs, c.unmatched = contrast.Match(c.baseline, c.candidate)
	basis := contrast.BasisOf(c.baseline, c.candidate, c.pairs, c.look.rounds > 0)
	c.Method, c.Rounds, c.drift = basis.Method, basis.Rounds, basis.Drift
	if c.Method == contrast.Unpaired {
		c.warn("Repeats show the noise within each run, not the differences between machines or days. A live comparison is more reliable.")
	}
	if c.Method != contrast.Paired {
		c.addAnswer()
	}
	if c.answered && !c.answerLost && len(c.baseline.Rates) > 0 {
		// At one rate two searches had other arrivals, and near the limit those decide the times.
		c.pairs = nil
	}
	work := c.pairs
	if len(work) == 0 {
		if answer := c.baseline.SLO; !c.answered && c.searched && answer != nil && answer.Throughput == nil && answer.AtLeast == nil {
			return failure.Input("the baseline has no throughput within its limits to compare with (%s); measure it again", answer.Reason)
		} else if !c.answered {
			return failure.Input("the runs cannot be compared: they have no batch size or rate in common; sweep both over the same points")
		}
		for _, figure := range c.rules.Gated {
			change := contrast.NewChange(figure)
			change.Result, change.Reason = results.Inconclusive, "the two searches measured no load in common with enough requests"
			c.Changes = append(c.Changes, change)
		}
		work = contrast.InOrder(c.baseline, c.candidate)
	} else {
		for _, figure := range distinct(slices.Concat(c.gated, alwaysShown)) {
			if err := c.addFigure(figure); err != nil {
				return err
			}
		}
	}
	if c.answerLost && c.resultOfChanges() == results.Fail {
		c.Changes[0].Result = results.Fail
	}
	if len(work) > 0 {
		c.addTokens(work)
		c.addFailures(work)
	}
	return nil
}

func (c *comparison) warn(format string, args ...any) {
	c.Warnings = distinct(append(c.Warnings, fmt.Sprintf(format, args...)))
}
