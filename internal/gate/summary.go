package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/results"
)

func (c *comparison) conclude() {
	missed := c.Result != results.Pass
	c.Result = gravest(c.Result, c.resultOfChanges())
	basis := map[string]string{
		contrast.Paired:    fmt.Sprintf("over %d alternating rounds", c.Rounds),
		contrast.Unpaired:  fmt.Sprintf("over %d repeats of each", c.Rounds),
		contrast.Single:    "from one run of each",
		contrast.Tolerance: "by tolerance alone; without standard errors no significance is claimed",
	}[c.Method]
	deciding := slices.DeleteFunc(slices.Clone(c.Changes), func(change results.Change) bool { return change.Result != c.Result })
	switch {
	case c.Result == results.Pass:
		c.Summary = fmt.Sprintf("The candidate is less than %g%% slower than the baseline: %s, %s.", percent(c.rules.PassBelow), describe(c.grounds(deciding)), basis)
	case missed && len(deciding) == 0:
	case c.Result == results.Fail:
		c.Summary = fmt.Sprintf("The candidate is worse than the baseline: %s, %s.", describe(slices.MaxFunc(deciding, byWeight)), basis)
	default:
		c.Summary = fmt.Sprintf("The comparison is inconclusive %s: %s; %s.", basis, describe(slices.MaxFunc(deciding, byWeight)), c.advice())
	}
}

// grounds is the change to quote for a pass. One that passed only because it decides nothing may have a wide interval.
func (c *comparison) grounds(passed []results.Change) results.Change {
	return passed[max(0, slices.IndexFunc(passed, func(change results.Change) bool {
		ends := change.Interval
		return ends != nil && (change.HigherIsBetter && ends[0] > -c.rules.PassBelow || !change.HigherIsBetter && ends[1] < c.rules.PassBelow)
	}))]
}

func (c *comparison) resultOfChanges() results.Result {
	result := results.Pass
	for _, change := range c.Changes {
		result = gravest(result, change.Result)
	}
	return result
}

// byWeight puts first what explains the rest: failures and shorter replies, a broken limit or the answer, and then the whole sweep.
func byWeight(a, b results.Change) int {
	weight := func(change results.Change) int {
		if change.Figure == "failure_rate" || change.Figure == contrast.TokensFigure {
			return 3
		} else if change.Reason != "" || change.Figure == "slo.throughput" {
			return 2
		} else if change.At == "" {
			return 1
		}
		return 0
	}
	return cmp.Compare(weight(a), weight(b))
}

func (c *comparison) advice() string {
	undecided := slices.DeleteFunc(slices.Clone(c.tests), func(t test) bool { return t.result() != results.Inconclusive })
	switch {
	case len(undecided) == 0 && len(c.pairs) == 0 && len(c.rules.Gated) > 0:
		return "list the loads with --batch-sizes or --rates, or compare live"
	case len(undecided) == 0:
		return "measure with more requests"
	case !slices.ContainsFunc(undecided, func(t test) bool { return !t.turnsOnClient() }):
		return "bench itself ran late enough to decide that; give it more CPU"
	case c.drift > math.Log1p(c.rules.FailAt):
		return "a server's speed changed while it was measured; let it settle, or compare live"
	case c.answered:
		return "search with a smaller --precision or a longer --max-time, or compare live"
	}
	c.RoundsNeeded = leastRounds(max(c.Rounds, 1), func(rounds int) bool { return resultAt(c.tests, look{rounds, 1}) != results.Inconclusive })
	switch {
	case c.RoundsNeeded == 0:
		return "this much noise needs a quieter machine or more requests"
	case c.Method == contrast.Paired:
		return fmt.Sprintf("about %d rounds of this size would decide, and --max-rounds allows more", c.RoundsNeeded)
	}
	return fmt.Sprintf("about %d repeats of this size would decide", c.RoundsNeeded)
}

func percent(share float64) float64 { return math.Round(share*1e4) / 100 }

func describe(change results.Change) string {
	if change.Figure == "failure_rate" {
		return change.Reason
	}
	words := []string{change.Figure}
	if change.At != "" {
		words = append(words, "at "+change.At)
	}
	if change.Change == nil {
		return strings.Join(words, " ") + " is missing (" + change.Reason + ")"
	}
	unit, endUnit := "%", "%"
	if change.Unit == string(results.Share) {
		unit, endUnit = " percentage points", ""
	}
	words = append(words, fmt.Sprintf("changed by %+.1f%s", 100**change.Change, unit))
	if change.Interval != nil {
		words = append(words, fmt.Sprintf("(%+.1f%s to %+.1f%s)", 100*change.Interval[0], endUnit, 100*change.Interval[1], endUnit))
	}
	if change.Reason != "" {
		return strings.Join(words, " ") + " and " + change.Reason
	}
	return strings.Join(words, " ")
}

// calibrate turns a comparison of a target with itself into what its noise allows.
func (c *comparison) calibrate() {
	if len(c.sweeps) == 0 {
		return
	}
	noisiest := slices.MaxFunc(c.sweeps, func(a, b test) int { return cmp.Compare(a.StdErr, b.StdErr) })
	found := &results.Calibration{
		// A round's difference holds the noise of both sides.
		Noise: noisiest.StdErr * math.Sqrt(float64(c.Rounds)/2), Detectable: noisiest.detectable(), Slowdown: c.rules.PassBelow,
		RoundsNeeded: leastRounds(1, func(rounds int) bool {
			later := noisiest
			later.Estimate = noisiest.After(rounds)
			return later.detectable() <= c.rules.PassBelow
		}),
	}
	needed := fmt.Sprintf("it takes %d rounds to catch %g%%", found.RoundsNeeded, percent(found.Slowdown))
	if found.RoundsNeeded == 0 {
		needed = fmt.Sprintf("no number of rounds up to %d catches %g%%", mostRounds, percent(found.Slowdown))
	}
	if c.Result == results.Fail {
		c.warn("Compared with itself, the server would have failed the gate. Look for other work on its machine, or for a cache that is warm the second time.")
	}
	c.Calibration, c.RoundsNeeded, c.Result = found, 0, results.Pass
	c.Summary = fmt.Sprintf("A round's noise is %.1f%%, so %d rounds catch a slowdown of %.1f%%; %s.", 100*found.Noise, c.Rounds, 100*found.Detectable, needed)
}
