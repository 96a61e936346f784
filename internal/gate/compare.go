package gate

import (
	"fmt"
	"maps"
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
	// unmatched names the baseline's points that the candidate lacks.
	unmatched []string
	// unlike says that the pairs are of different loads, which only the checks of lengths and failures can use.
	unlike bool
	// tests are the gated estimates, and sweeps those of them that are means over the sweep.
	tests, sweeps []test
}

// compare judges two runs: by their rounds or repeats where both have some, and else by tolerance.
func compare(baseline, candidate *results.Record, rules Rules, alternated bool) (*comparison, error) {
	c := &comparison{Verdict: require.Judge(candidate, rules.Required), rules: rules, baseline: baseline, candidate: candidate}
	c.Baseline, c.Simulated, c.Differences = baseline.SubmissionID, baseline.Simulated || candidate.Simulated, Differences(baseline, candidate)
	c.Imported = baseline.Imported != nil || candidate.Imported != nil
	c.Warnings = append(c.Warnings, baseline.Caveats()...)
	if err := checkComparable(baseline, candidate, rules.Allowed); err != nil {
		return c, err
	}
	fault, err := candidateFault(candidate)
	broke := fault != "" || err != nil
	// A candidate that breaks cuts the baseline's rounds short, perhaps before they have outweighed an early failure.
	if err := checkBaseline(baseline); err != nil && (!alternated || !broke) {
		return c, err
	}
	if broke {
		c.Result, c.Summary = results.Fail, fault
		return c, err
	}
	if slices.Contains(rules.Gated, "goodput") && baseline.SLO != nil && candidate.SLO != nil && !maps.Equal(baseline.SLO.All(), candidate.SLO.All()) {
		return c, failure.Input("goodput cannot be compared: the runs' limits differ (%s against %s); measure both with the same", baseline.SLO.All(), candidate.SLO.All())
	}
	if err := c.matchPoints(alternated); err != nil {
		return c, err
	}
	// A search leaves most points after a few requests, so only its answer is fit to judge.
	searched := c.Method == methodTolerance && (baseline.Setup.Search || candidate.Setup.Search)
	if answered := c.Method == methodTolerance && c.addAnswer(); searched && !answered {
		searched = false
	}
	figures := distinct(slices.Concat(rules.gated(), alwaysShown))
	if c.unlike {
		if figures = nil; !searched || len(rules.Gated) > 0 {
			return c, errNothingInCommon
		}
	}
	for _, figure := range figures {
		gated := slices.Contains(rules.gated(), figure) && (!searched || slices.Contains(rules.Gated, figure))
		if err := c.addFigure(figure, gated); err != nil {
			return c, err
		}
	}
	c.addTokens()
	c.addFailures()
	c.conclude()
	if searched || len(c.unmatched) == 0 {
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

var errNothingInCommon = failure.Input("the runs cannot be compared: they have no batch size or rate in common; sweep both over the same points")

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
	if stage == "stress" && record.Outcome == results.OutcomeModelFailed && len(record.Stress) > 0 {
		return "The candidate fails its stress check: " + record.Stress[len(record.Stress)-1].Failures() + ".", nil
	} else if stage != "" {
		return "", fmt.Errorf("the candidate stopped in its stage %s, so it was not measured", stage)
	}
	return "", nil
}

func (c *comparison) matchPoints(alternated bool) error {
	ours, theirs := c.baseline.Points(), c.candidate.Points()
	c.Rounds = math.MaxInt
	for _, point := range ours {
		i := slices.IndexFunc(theirs, func(p results.Point) bool { return p.Label() == point.Label() && p.Arrival == point.Arrival })
		if i < 0 {
			c.unmatched = append(c.unmatched, point.Label())
			continue
		}
		c.pairs, c.Rounds = append(c.pairs, pair{&point, &theirs[i]}), min(c.Rounds, len(point.Repeats), len(theirs[i].Repeats))
	}
	// A search repeats only the points around its answer.
	repeated := slices.DeleteFunc(slices.Clone(c.pairs), func(p pair) bool { return min(len(p.baseline.Repeats), len(p.candidate.Repeats)) < 2 })
	searched := c.baseline.Setup.Search || c.candidate.Setup.Search
	if searched && len(repeated) > 0 {
		c.pairs, c.Rounds = repeated, min(len(repeated[0].baseline.Repeats), len(repeated[0].candidate.Repeats))
		c.unmatched = nil
	}
	// Searches of rates start from a measured latency, so two of them may share no point. Their answers still compare.
	if len(c.pairs) == 0 && c.baseline.Setup.Search && c.candidate.Setup.Search {
		for i := 0; i < min(len(ours), len(theirs)) && ours[i].Arrival == theirs[i].Arrival; i++ {
			c.pairs, c.Rounds, c.unlike = append(c.pairs, pair{&ours[i], &theirs[i]}), 0, true
		}
	}
	switch {
	case len(c.pairs) == 0:
		return errNothingInCommon
	case c.Rounds < 2:
		c.Method, c.Rounds = methodTolerance, 0
	case alternated:
		c.Method = methodPaired
	default:
		c.Method = methodUnpaired
		c.warn("The repeats show the noise within each run, and not what differs between machines or days. A live comparison is surer.")
	}
	return nil
}

func (c *comparison) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}
