package gate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

const (
	methodPaired    = "paired"
	methodUnpaired  = "unpaired"
	methodTolerance = "tolerance"
	tokensFigure    = "output_tokens_mean"
)

// pair is one load on both sides.
type pair struct{ baseline, candidate *results.Point }

// comparison gathers a verdict.
type comparison struct {
	results.Verdict
	rules               Rules
	baseline, candidate *results.Record
	pairs               []pair
	// tests are the gated estimates, and sweeps those of them that are means over the sweep.
	tests, sweeps []test
}

// Compare judges two stored runs: by their repeats where both have some, and else by tolerance.
func Compare(baseline, candidate *results.Record, rules Rules) (results.Verdict, error) {
	c, err := compare(baseline, candidate, rules, false)
	return c.Verdict, err
}

func compare(baseline, candidate *results.Record, rules Rules, alternated bool) (*comparison, error) {
	c := &comparison{Verdict: require.Judge(candidate, rules.Required), rules: rules, baseline: baseline, candidate: candidate}
	c.Baseline, c.Simulated, c.Differences = baseline.SubmissionID, baseline.Simulated || candidate.Simulated, differences(baseline, candidate)
	if err := checkComparable(baseline, candidate, rules.Allowed); err != nil {
		return c, err
	}
	if err := checkBaseline(baseline); err != nil {
		return c, err
	}
	if fault, err := candidateFault(candidate); fault != "" || err != nil {
		c.Result, c.Summary = results.Fail, fault
		return c, err
	}
	if err := c.matchPoints(alternated); err != nil {
		return c, err
	}
	// A search leaves most points after a few requests, so only its answer is fit to judge.
	searched := c.Method == methodTolerance && (baseline.Setup.Search || candidate.Setup.Search)
	if answered := c.Method == methodTolerance && c.addAnswer(); searched && !answered {
		searched = false
	}
	for _, figure := range distinct(slices.Concat(rules.gated(), alwaysShown)) {
		gated := slices.Contains(rules.gated(), figure) && (!searched || slices.Contains(rules.Gated, figure))
		if err := c.addFigure(figure, gated); err != nil {
			return c, err
		}
	}
	c.addTokens()
	c.addFailures()
	c.conclude()
	return c, nil
}

func checkBaseline(record *results.Record) error {
	for _, point := range record.Points() {
		if !point.Valid {
			return failure.Input("the baseline's point at %s is invalid (%s); measure the baseline again", point.Label(), point.InvalidReason)
		}
	}
	if stage := require.Unfinished(record); stage != "" {
		return failure.Input("the baseline stopped in its stage %s; resume it, or measure it again", stage)
	}
	return nil
}

// candidateFault is the verdict on a candidate that broke. One that was not measured is an error, and never a pass.
func candidateFault(record *results.Record) (string, error) {
	for _, point := range record.Points() {
		if !point.Valid && !point.ClientAtFault() && record.Outcome != results.OutcomeNotMeasured {
			return fmt.Sprintf("The candidate fails at %s: %s.", point.Label(), point.InvalidReason), nil
		} else if !point.Valid {
			return "", fmt.Errorf("the candidate was not measured at %s: %s", point.Label(), point.InvalidReason)
		}
	}
	stage := require.Unfinished(record)
	if stage == "stress" && record.Outcome == results.OutcomeModelFailed {
		return "The candidate fails its stress check: " + record.Stress[len(record.Stress)-1].Failures() + ".", nil
	} else if stage != "" {
		return "", fmt.Errorf("the candidate stopped in its stage %s, so it was not measured", stage)
	}
	return "", nil
}

func (c *comparison) matchPoints(alternated bool) error {
	theirs, unmatched := c.candidate.Points(), []string(nil)
	c.Rounds = math.MaxInt
	for _, point := range c.baseline.Points() {
		i := slices.IndexFunc(theirs, func(p results.Point) bool { return p.Label() == point.Label() && p.Arrival == point.Arrival })
		if i < 0 {
			unmatched = append(unmatched, point.Label())
			continue
		}
		c.pairs, c.Rounds = append(c.pairs, pair{&point, &theirs[i]}), min(c.Rounds, len(point.Repeats), len(theirs[i].Repeats))
	}
	// A search repeats only the points around its answer.
	repeated := slices.DeleteFunc(slices.Clone(c.pairs), func(p pair) bool { return min(len(p.baseline.Repeats), len(p.candidate.Repeats)) < 2 })
	searched := c.baseline.Setup.Search || c.candidate.Setup.Search
	if searched && len(repeated) > 0 {
		c.pairs, c.Rounds = repeated, min(len(repeated[0].baseline.Repeats), len(repeated[0].candidate.Repeats))
	}
	switch {
	case len(c.pairs) == 0:
		return failure.Input("the runs cannot be compared: they have no batch size or rate in common; sweep both over the same points")
	case c.Rounds < 2:
		c.Method, c.Rounds = methodTolerance, 0
	case alternated:
		c.Method = methodPaired
	default:
		c.Method = methodUnpaired
		c.warn("The repeats show the noise within each run, and not what differs between machines or days. A live comparison is surer.")
	}
	if len(unmatched) > 0 && !searched {
		c.warn("The candidate has no point at %s, so nothing is known of it there. Sweep both over the same points.", strings.Join(unmatched, ", "))
	}
	return nil
}

func (c *comparison) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}
