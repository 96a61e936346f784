package gate

import (
	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/results"
)

// allowForDrift widens every comparison with a search whose server changed speed, since its interval cannot say where that ends.
func (c *comparison) allowForDrift(side string, answer contrast.Reach) {
	if c.searched && answer.Drift() > 0 {
		c.drift += answer.Drift()
		c.warn("The %s's speed changed while it was measured, so its figures may be off by a factor of %d. Let it settle, or compare live.", side, contrast.UnsteadySpeed)
	}
}

// addAnswer compares the throughput at the baseline's limits. It judges only searches, since the
// answer magnifies a change in latency where the curve is flat.
func (c *comparison) addAnswer() {
	if c.baseline.SLO == nil || len(c.baseline.SLO.All()) == 0 {
		return
	}
	limits := c.baseline.SLO.All()
	ours, theirs := contrast.ReachOf(c.baseline, limits), contrast.ReachOf(c.candidate, limits)
	c.allowForDrift("baseline", ours)
	c.allowForDrift("candidate", theirs)
	bounded := ours.Throughput != nil && theirs.Throughput != nil
	if ours.Value <= 0 || !c.searched && !bounded {
		return
	}
	change := results.Change{Figure: "slo.throughput", Unit: "requests/s", HigherIsBetter: true, Baseline: &ours.Value}
	if theirs.Value <= 0 {
		// The points that both measured show whether that is chance.
		if change.Result, change.Reason = results.Inconclusive, theirs.Reason; len(c.pairs) == 0 && c.drift == 0 {
			change.Result = results.Fail
		}
		c.Changes, c.answered, c.answerLost = append(c.Changes, change), true, true
		return
	}
	t := c.newTest(false)
	t.chance, t.failAt, t.Estimate = figureBudget, t.passBelow, theirs.Against(ours, c.drift)
	if !bounded {
		// A lower bound tells only in one direction. Otherwise the points that both measured are judged.
		result := t.result()
		if result == results.Inconclusive && len(c.pairs) > 0 || result == results.Fail && theirs.Throughput == nil || result == results.Pass && ours.Throughput == nil {
			return
		}
		change.Reason = "one of the runs never reached the limits, so its throughput is only a lower bound"
	}
	change.Candidate = &theirs.Value
	if t.Describe(&change); c.searched {
		change.Result, c.tests, c.answered = t.result(), append(c.tests, t), true
	}
	c.Changes = append(c.Changes, change)
}
