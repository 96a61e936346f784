package gate

import (
	"math"

	"github.com/servebench/servebench/results"
)

// unsteadySpeed is the factor by which the answer of a server whose speed changed may be off.
const unsteadySpeed = 2

// reach is a throughput at the limits, with its standard errors below and above as log ratios.
// Where the sweep never reached the limits, nothing bounds it from above.
type reach struct {
	value, below, above float64
	known               bool
}

func reachOf(answer results.SLO, points []results.Point) (r reach) {
	const standardErrors = 1.96
	switch {
	case answer.Throughput != nil && answer.Interval != nil:
		value, ends := *answer.Throughput, answer.Interval
		return reach{value, max(math.Log(value/ends[0]), 0) / standardErrors, max(math.Log(ends[1]/value), 0) / standardErrors, true}
	case answer.Throughput != nil:
		return reach{value: *answer.Throughput}
	case answer.AtLeast == nil:
		return r
	}
	r = reach{value: *answer.AtLeast, above: math.Inf(1)}
	for _, point := range points {
		if stdErr, known := point.StdErr[results.MeanLatency]; known && point.Valid && point.LatencyMean != nil && point.Throughput != nil && point.Served() == r.value {
			r.below, r.known = max(stdErr / *point.LatencyMean, point.StdErr[results.Throughput]/r.value, results.LeastDoubt/standardErrors), true
		}
	}
	return r
}

// allowForDrift widens every comparison with a search whose server changed speed, since its interval cannot say where that ends.
func (c *comparison) allowForDrift(side string, answer results.SLO) {
	if c.searched && answer.Steady != nil && !*answer.Steady {
		c.drift += math.Log(unsteadySpeed)
		c.warn("The %s's speed changed while it was measured, so its figures may be off by a factor of %d. Let it settle, or compare live.", side, unsteadySpeed)
	}
}

// addAnswer compares the throughput at the baseline's limits. It judges only searches, since the
// answer magnifies a change in latency where the curve is flat.
func (c *comparison) addAnswer() {
	if c.baseline.SLO == nil || len(c.baseline.SLO.All()) == 0 {
		return
	}
	limits := c.baseline.SLO.All()
	ourAnswer, theirAnswer := limits.Answer(c.baseline.Points()), limits.Answer(c.candidate.Points())
	ours, theirs := reachOf(ourAnswer, c.baseline.Points()), reachOf(theirAnswer, c.candidate.Points())
	c.allowForDrift("baseline", ourAnswer)
	c.allowForDrift("candidate", theirAnswer)
	bounded := ourAnswer.Throughput != nil && theirAnswer.Throughput != nil
	if ours.value <= 0 || !c.searched && !bounded {
		return
	}
	change := results.Change{Figure: "slo.throughput", Unit: "requests/s", HigherIsBetter: true, Baseline: &ours.value}
	if theirs.value <= 0 {
		// The points that both measured show whether that is chance.
		if change.Result, change.Reason = results.Inconclusive, theirAnswer.Reason; len(c.pairs) == 0 && c.drift == 0 {
			change.Result = results.Fail
		}
		c.Changes, c.answered, c.answerLost = append(c.Changes, change), true, true
		return
	}
	t := c.newTest(false)
	t.chance, t.failAt, t.estimate = figureBudget, t.passBelow, estimate{worse: math.Log(ours.value / theirs.value), drift: c.drift, rounds: 1}
	if ours.known && theirs.known {
		// The intervals have their own allowance for few samples; this is for their being estimates.
		t.freedom = 30
	}
	t.stdErr, t.stdErrUp = math.Hypot(ours.below, theirs.above), math.Hypot(ours.above, theirs.below)
	ourLow, ourHigh := c.baseline.AnswerRange(limits, ours.value)
	theirLow, theirHigh := c.candidate.AnswerRange(limits, theirs.value)
	t.allowForClient(slackAround(ours.value, ourLow, ourHigh), slackAround(theirs.value, theirLow, theirHigh), true, 1)
	if !bounded {
		// A lower bound tells only in one direction. Otherwise the points that both measured are judged.
		result := t.result()
		if result == results.Inconclusive && len(c.pairs) > 0 || result == results.Fail && theirAnswer.Throughput == nil || result == results.Pass && ourAnswer.Throughput == nil {
			return
		}
		change.Reason = "one of the runs never reached the limits, so its throughput is only a lower bound"
	}
	change.Candidate = &theirs.value
	if t.describe(&change); c.searched {
		change.Result, c.tests, c.answered = t.result(), append(c.tests, t), true
	}
	c.Changes = append(c.Changes, change)
}
