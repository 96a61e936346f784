package gate

// The checks for a candidate that is fast because it does less.

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/results"
)

// addTokens catches a candidate that writes less. Lengths that merely vary do not hold up a pass.
func (c *comparison) addTokens(pairs []contrast.Pair) {
	change, e := c.measure(contrast.TokensFigure, pairs)
	if e == nil && change.Baseline == nil && pairs[0].Baseline.InputsPerSecond != nil {
		return // nothing is written, and a missing vector or score is a failed request
	}
	if e == nil && change.Baseline != nil {
		change.Result, change.Reason = results.Fail, "the candidate's replies were empty, or their tokens were not counted"
		c.Changes = append(c.Changes, change)
		return
	} else if e == nil {
		c.warn("Reply lengths were not compared, since the baseline did not count its tokens. Turn on its usage reports.")
		return
	}
	t := c.newTest(false)
	t.Estimate, t.chance = *e, guardBudget
	// A server's speed does not change what it writes.
	t.Drift = 0
	if change.Result = t.result(); change.Result == results.Inconclusive && e.Worse < math.Log1p(t.failAt) {
		change.Result = results.Pass
	} else {
		c.tests = append(c.tests, t)
	}
	c.Changes = append(c.Changes, change)
}

// failureCounts are those of both sides, at the same loads.
type failureCounts struct{ ourFailed, ourSent, theirFailed, theirSent int }

func countFailures(pairs ...contrast.Pair) (f failureCounts) {
	for _, p := range pairs {
		f.ourFailed, f.ourSent = f.ourFailed+p.Baseline.Failed, f.ourSent+p.Baseline.Requests
		f.theirFailed, f.theirSent = f.theirFailed+p.Candidate.Failed, f.theirSent+p.Candidate.Requests
	}
	return f
}

func (f failureCounts) roseBeyond(chance float64) bool {
	return f.theirFailed > 0 && chanceOfFailures(f.ourFailed, f.ourSent, f.theirFailed, f.theirSent) < chance
}

func (f failureCounts) String() string {
	return fmt.Sprintf("%d of %d requests failed, against %d of %d", f.theirFailed, f.theirSent, f.ourFailed, f.ourSent)
}

func (c *comparison) addFailures(pairs []contrast.Pair) {
	// noticeable is the rise that holds up a pass while it may still be chance.
	const noticeable = 0.005
	f := countFailures(pairs...)
	if f.theirSent == 0 || f.ourSent+f.theirFailed == 0 { // an imported page does not count its requests
		return
	}
	ours, theirs := float64(f.ourFailed)/float64(max(f.ourSent, 1)), float64(f.theirFailed)/float64(f.theirSent)
	change := results.Change{Figure: "failure_rate", Unit: "share", Baseline: &ours, Candidate: &theirs, Change: new(theirs - ours), Result: results.Pass}
	if theirs > ours {
		if change.Reason = f.String(); f.roseBeyond(guardBudget * c.look.share) {
			change.Result = results.Fail
		} else if theirs-ours >= noticeable {
			change.Result = results.Inconclusive
		}
	}
	c.Changes = append(c.Changes, change)
}

// chanceOfFailures is the chance of so many of all the failures falling on the candidate, were both sides alike.
func chanceOfFailures(baselineFailed, baselineSent, candidateFailed, candidateSent int) float64 {
	failures := distuv.Binomial{N: float64(baselineFailed + candidateFailed), P: float64(candidateSent) / float64(baselineSent+candidateSent)}
	return failures.Survival(float64(candidateFailed - 1))
}
