package gate

import (
	"math"
	"slices"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/results"
)

const (
	// A false alarm has a chance of 2% in all: figureBudget among the means over the sweep, as much among
	// the single points, and guardBudget for each of the checks for failed requests and for shorter replies.
	figureBudget, guardBudget = 0.0075, 0.0025
	// boundChance is the chance that a slowdown of just the limit passes.
	boundChance = contrast.BoundChance
)

// test is one gated estimate with its part of the error budget.
type test struct {
	contrast.Estimate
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
	least, most := t.Worse-t.Drift-t.ClientWorse, t.Worse+t.Drift+t.ClientBetter
	if t.Freedom == 0 {
		switch {
		case t.Worse-t.ClientWorse >= math.Log1p(t.passBelow) || t.breaksLimit:
			return results.Fail
		case t.Worse+t.ClientBetter < math.Log1p(t.passBelow):
			return results.Pass
		}
		return results.Inconclusive
	}
	up := t.MarginUp(boundChance * t.share)
	switch {
	case least > t.Margin(t.chance*t.share) && (least >= math.Log1p(t.failAt) || t.breaksLimit):
		return results.Fail
	// The second bound keeps a lucky estimate in wide noise from passing a far greater slowdown.
	case most+up < math.Log1p(t.passBelow) && most+2*t.MarginUp(boundChance) < math.Log1p(4*t.passBelow):
		return results.Pass
	case (t.headroom > t.Drift+up || math.IsInf(t.headroom, 1)) && least-t.Margin(boundChance) < math.Log1p(t.failAt):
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
	return math.Expm1(max(math.Log1p(t.failAt), t.Margin(t.chance*t.share)) + t.Margin(boundChance))
}

// turnsOnClient reports an undecided test that a prompt client would have decided.
func (t test) turnsOnClient() bool {
	prompt := t
	prompt.ClientWorse, prompt.ClientBetter = 0, 0
	return t.result() != prompt.result()
}
