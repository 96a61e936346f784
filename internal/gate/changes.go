package gate

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// logs gives a figure's logarithm in each round, averaged over the points; nil if any lacks it.
func (c *comparison) logs(figure string, points []*results.Point) []float64 {
	count := math.MaxInt
	for _, point := range points {
		count = min(count, len(point.Repeats))
	}
	if c.Method != methodUnpaired {
		count = max(c.Rounds, 1)
	}
	logs := make([]float64, count)
	for _, point := range points {
		for i := range logs {
			round := point
			if c.Method != methodTolerance {
				round = &point.Repeats[i]
			}
			value := require.OfPoint(figure, round)
			if value == nil || *value <= 0 {
				return nil
			}
			logs[i] += math.Log(*value) / float64(len(points))
		}
	}
	return logs
}

// measure compares a figure over some of the points. The estimate is nil if a side lacks it.
func (c *comparison) measure(figure string, pairs []pair) (results.Change, *estimate) {
	change := results.Change{Figure: figure, Unit: require.Unit(figure), HigherIsBetter: require.HigherIsBetter(figure)}
	var ours, theirs []*results.Point
	for _, p := range pairs {
		ours, theirs = append(ours, p.baseline), append(theirs, p.candidate)
	}
	return change, c.estimateInto(&change, c.logs(figure, ours), c.logs(figure, theirs))
}

func (c *comparison) estimateInto(change *results.Change, baseline, candidate []float64) *estimate {
	for mean, logs := range map[**float64][]float64{&change.Baseline: baseline, &change.Candidate: candidate} {
		if logs != nil {
			*mean = new(math.Exp(stat.Mean(logs, nil)))
		}
	}
	if baseline == nil || candidate == nil {
		return nil
	}
	e := estimate{worse: candidate[0] - baseline[0]}
	switch c.Method {
	case methodPaired:
		e = paired(baseline, candidate)
	case methodUnpaired:
		e = unpaired(baseline, candidate)
	}
	if change.Change = new(math.Expm1(e.worse)); e.freedom > 0 {
		change.Interval = &[2]float64{math.Expm1(e.worse - e.margin(boundChance)), math.Expm1(e.worse + e.margin(boundChance))}
	}
	if change.HigherIsBetter {
		e.worse = -e.worse
	}
	return &e
}

// addFigure corrects for the number of tests as Bonferroni does, within each half of the budget.
func (c *comparison) addFigure(figure string, gated bool) error {
	figures := float64(len(c.rules.gated()))
	for i := -1; i < len(c.pairs); i++ {
		pairs, t := c.pairs, test{chance: halfBudget / figures, failAt: c.rules.FailAt, passBelow: c.rules.PassBelow}
		if i >= 0 {
			pairs, t.chance, t.passBelow = c.pairs[i:i+1], t.chance/float64(len(c.pairs)), c.rules.PassBelowPoint
		}
		change, e := c.measure(figure, pairs)
		if i >= 0 || len(c.pairs) == 1 {
			change.At = pairs[0].baseline.Label()
		}
		switch {
		case !gated && e == nil:
			continue
		case !gated:
		case change.Baseline == nil:
			return failure.Input("the baseline has no %s to compare with; leave it out of --metric, or measure it with --stream", figure)
		case e == nil:
			change.Result, change.Reason = results.Fail, "the candidate has none"
		default:
			t.estimate = *e
			if change.Result, c.tests = t.result(), append(c.tests, t); i < 0 {
				c.sweeps = append(c.sweeps, t)
			}
		}
		// One point is the whole sweep.
		if c.Changes = append(c.Changes, change); len(c.pairs) == 1 {
			break
		}
	}
	return nil
}

// addAnswer compares the throughput at the limit, where the baseline has one and the limits are the same.
func (c *comparison) addAnswer() bool {
	ours := c.baseline.SLO
	if ours == nil || ours.Throughput == nil {
		return false
	}
	theirs := ours.All().Answer(c.candidate.Points())
	change := results.Change{Figure: "slo.throughput", Unit: "requests/s", HigherIsBetter: true, Baseline: ours.Throughput}
	value := theirs.Throughput
	if value == nil {
		if value = theirs.AtLeast; value != nil && *value < *ours.Throughput {
			return false // its sweep ended too early to tell
		}
		change.Reason = theirs.Reason
	}
	if change.Result = results.Fail; value != nil {
		e := c.estimateInto(&change, []float64{math.Log(*ours.Throughput)}, []float64{math.Log(*value)})
		change.Result = test{estimate: *e, passBelow: c.rules.PassBelow}.result()
	}
	// The answer magnifies a change in latency where the curve is flat, so beside listed points it is only shown.
	if !c.baseline.Setup.Search && !c.candidate.Setup.Search {
		change.Result = ""
	}
	c.Changes = append(c.Changes, change)
	return true
}

// addTokens catches a candidate that is fast because it writes less. Lengths that merely vary do not hold up a pass.
func (c *comparison) addTokens() {
	change, e := c.measure(tokensFigure, c.pairs)
	if e == nil && change.Baseline != nil {
		change.Result, change.Reason = results.Fail, "the candidate's replies were empty, or their tokens were not counted"
		c.Changes = append(c.Changes, change)
		return
	} else if e == nil {
		c.warn("Reply lengths were not compared, since the baseline did not count its tokens. Turn on its usage reports.")
		return
	}
	t := test{estimate: *e, chance: guardBudget, failAt: c.rules.FailAt, passBelow: c.rules.PassBelow}
	if change.Result = t.result(); change.Result == results.Inconclusive && e.worse < math.Log1p(t.failAt) {
		change.Result = results.Pass
	} else {
		c.tests = append(c.tests, t)
	}
	c.Changes = append(c.Changes, change)
}

func (c *comparison) addFailures() {
	// noticeable is the rise that holds up a pass while it may still be chance.
	const noticeable = 0.005
	var ourFailed, ourSent, theirFailed, theirSent int
	for _, p := range c.pairs {
		ourFailed, ourSent = ourFailed+p.baseline.Failed, ourSent+p.baseline.Requests
		theirFailed, theirSent = theirFailed+p.candidate.Failed, theirSent+p.candidate.Requests
	}
	if theirSent == 0 || ourSent+theirFailed == 0 { // an imported page does not count its requests
		return
	}
	ours, theirs := float64(ourFailed)/float64(max(ourSent, 1)), float64(theirFailed)/float64(max(theirSent, 1))
	change := results.Change{Figure: "failure_rate", Unit: "share", Baseline: &ours, Candidate: &theirs, Change: new(theirs - ours), Result: results.Pass}
	if theirs > ours {
		change.Reason = fmt.Sprintf("%d of %d requests failed, against %d of %d", theirFailed, theirSent, ourFailed, ourSent)
		if chanceOfFailures(ourFailed, ourSent, theirFailed, theirSent) < halfBudget {
			change.Result = results.Fail
		} else if theirs-ours >= noticeable {
			change.Result = results.Inconclusive
		}
	}
	c.Changes = append(c.Changes, change)
}
