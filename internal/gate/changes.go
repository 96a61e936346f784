package gate

import (
	"math"
	"slices"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

func (c *comparison) measure(figure string, pairs []contrast.Pair) (results.Change, *contrast.Estimate) {
	return contrast.Basis{Method: c.Method, Rounds: c.Rounds, Drift: c.drift}.Measure(figure, pairs)
}

// newTest has the limits for a mean over the sweep, or for one of several points. It corrects for
// the number of tests as Bonferroni does.
func (c *comparison) newTest(atPoint bool) test {
	t := test{chance: figureBudget / float64(len(c.gated)), share: c.look.share, failAt: c.rules.FailAt, passBelow: c.rules.PassBelow}
	if atPoint {
		t.chance, t.passBelow = t.chance/float64(len(c.pairs)), c.rules.PassBelowPoint
	}
	// Single runs show nothing of what differs between two runs, so only a larger slowdown fails.
	if c.Rounds == 0 {
		t.failAt = t.passBelow
	}
	return t
}

// addFigure compares a figure over the sweep, and at each point.
func (c *comparison) addFigure(figure string) error {
	gated := slices.Contains(c.gated, figure)
	for i := -1; i < len(c.pairs); i++ {
		pairs, t := c.pairs, c.newTest(i >= 0)
		if i >= 0 {
			pairs = c.pairs[i : i+1]
		}
		change, e := c.measure(figure, pairs)
		if len(pairs) == 1 {
			change.At = pairs[0].Baseline.Label()
		}
		switch {
		case !gated && e == nil:
			continue
		case !gated:
		case change.Baseline == nil:
			return failure.Input("the baseline has no %s to compare with; leave it out of --metric and the limits, or measure it with --stream", figure)
		case e == nil && slices.ContainsFunc(pairs, func(p contrast.Pair) bool { return p.Candidate.ClientHid(results.Figure(figure)) }):
			change.Result, change.Reason = results.Inconclusive, "bench read the candidate's tokens too late"
		case e == nil:
			change.Result, change.Reason = results.Fail, "the candidate has none"
		default:
			t.Estimate = *e
			if c.judge(&change, t, pairs); i < 0 {
				c.sweeps = append(c.sweeps, t)
			}
		}
		// One point is the whole sweep, and the few that two searches share lie close together.
		if c.Changes = append(c.Changes, change); len(c.pairs) == 1 || c.answered {
			break
		}
	}
	return nil
}

// thinFailsAt is the ratio from which a percentile fails that is no more than a run's slowest request or two.
const thinFailsAt = 2

func isThin(figure string, pairs []contrast.Pair) bool {
	name := results.Figure(figure)
	return slices.ContainsFunc(pairs, func(p contrast.Pair) bool { return p.Baseline.TooFewFor(name) || p.Candidate.TooFewFor(name) })
}

func (c *comparison) judge(change *results.Change, t test, pairs []contrast.Pair) {
	broken := c.applyLimit(&t, change.Figure, pairs)
	// Below overload an open loop's throughput is that of its arrivals.
	followsArrivals := change.Figure == "throughput" && !slices.ContainsFunc(pairs, func(p contrast.Pair) bool {
		return p.Baseline.Rate == 0 || p.Baseline.Overloaded || p.Candidate.Overloaded
	})
	if followsArrivals || c.answered && !slices.Contains(c.rules.Gated, change.Figure) {
		t.headroom = math.Inf(1)
	}
	if change.Result, c.tests = t.result(), append(c.tests, t); change.Result != results.Pass {
		change.Reason = broken
	}
	if t.Freedom == 0 && c.Method != contrast.Tolerance {
		if change.Result == results.Fail && broken == "" && t.Worse < math.Log(thinFailsAt) && isThin(change.Figure, pairs) {
			change.Result, change.Reason = results.Inconclusive, "too few requests to bound this percentile"
		}
		c.warn("A run has no standard error of %s, which was judged by tolerance alone. Measure both runs with a limit on it, or with --repeats.", change.Figure)
	}
}
