package gate

import (
	"math"
	"slices"

	"github.com/servebench/servebench/results"
)

const (
	// A false alarm has a chance of 2% in all: figureBudget among the means over the sweep, as much among
	// the single points, and guardBudget for each of the checks for failed requests and for shorter replies.
	figureBudget, guardBudget = 0.0075, 0.0025
	// boundChance is the chance that one shown bound is wrong, and that a slowdown of just the limit passes.
	boundChance = 0.05
)

// test is one gated estimate with its part of the error budget.
type test struct {
	estimate
	// chance is that of a false alarm over all looks, of which this one has a share.
	chance, share     float64
	failAt, passBelow float64
	// breaksLimit says that the candidate is past a limit that the baseline keeps, so that any real slowdown fails.
	breaksLimit bool
	// headroom is the log ratio by which the figure could still rise without harm. Noise that
	// stays within it does not hold up a pass.
	headroom float64
}

func (t test) result() results.Result {
	least, most := t.worse-t.drift-t.clientWorse, t.worse+t.drift+t.clientBetter
	if t.freedom == 0 {
		switch {
		case t.worse-t.clientWorse >= math.Log1p(t.passBelow) || t.breaksLimit:
			return results.Fail
		case t.worse+t.clientBetter < math.Log1p(t.passBelow):
			return results.Pass
		}
		return results.Inconclusive
	}
	up := t.marginUp(boundChance * t.share)
	switch {
	case least > t.margin(t.chance*t.share) && (least >= math.Log1p(t.failAt) || t.breaksLimit):
		return results.Fail
	// The second bound keeps a lucky estimate in wide noise from passing a far greater slowdown.
	case most+up < math.Log1p(t.passBelow) && most+2*t.marginUp(boundChance) < math.Log1p(4*t.passBelow):
		return results.Pass
	case (t.headroom > t.drift+up || math.IsInf(t.headroom, 1)) && least-t.margin(boundChance) < math.Log1p(t.failAt):
		return results.Pass
	}
	return results.Inconclusive
}

func gravest(outcomes ...results.Result) results.Result {
	for _, result := range []results.Result{results.Fail, results.Inconclusive} {
		if slices.Contains(outcomes, result) {
			return result
		}
	}
	return results.Pass
}

// detectable is the slowdown that fails this test 95% of the time.
func (t test) detectable() float64 {
	return math.Expm1(max(math.Log1p(t.failAt), t.margin(t.chance*t.share)) + t.margin(boundChance))
}
