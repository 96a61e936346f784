package gate

// The gate's method, turned round: whether a candidate is better than its baseline.

import (
	"math"
	"slices"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/results"
)

// gainChance is that of each end of a gain's interval being wrong, over all looks.
const gainChance = 0.025

// Gain is how much better a candidate is; 0.25 is 25%.
type Gain struct {
	Change   float64
	Interval [2]float64
	// Result is a pass if the gain is beyond doubt and large enough to count, and inconclusive while more rounds are to come.
	Result results.Result
}

// JudgeGain takes the rounds so far, of which rounds come before the first look and as many again before the last.
// Between looks the gain is inconclusive, and has no figures.
func JudgeGain(baseline, candidate []contrast.Reading, rounds int) Gain {
	looks := Trial{Rounds: rounds, MaxRounds: 2 * rounds}.looks()
	at := slices.IndexFunc(looks, func(l look) bool { return l.rounds == len(candidate) })
	if at < 0 {
		return Gain{Result: results.Inconclusive}
	}
	e := contrast.OverRounds(baseline, candidate)
	// Rounds that agree to the last digit still share the error of reading an answer off a curve.
	margin, least := max(e.Margin(gainChance*looks[at].share), results.LeastDoubt), DefaultRules().FailAt
	gain := Gain{Change: math.Expm1(-e.Worse), Result: results.Fail}
	gain.Interval = [2]float64{math.Expm1(-e.Worse - margin - e.ClientBetter), math.Expm1(-e.Worse + margin + e.ClientWorse)}
	switch {
	case gain.Interval[0] > 0 && gain.Change >= least:
		gain.Result = results.Pass
	case at < len(looks)-1 && gain.Change > 0 && gain.Interval[1] > least:
		gain.Result = results.Inconclusive
	}
	return gain
}

// DoesLess says how a candidate fails more requests or writes less than its baseline, whatever their loads; "" if it does neither.
func DoesLess(baseline, candidate *results.Record) string {
	c := newComparison(baseline, candidate, DefaultRules(), onlyLook)
	pairs := contrast.InOrder(baseline, candidate)
	if len(pairs) == 0 {
		return ""
	}
	c.Method = contrast.Single
	c.addTokens(pairs)
	c.addFailures(pairs)
	if i := slices.IndexFunc(c.Changes, func(change results.Change) bool { return change.Result == results.Fail }); i >= 0 {
		return describe(c.Changes[i])
	}
	return ""
}
