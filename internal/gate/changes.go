package gate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

// logs gives a figure's logarithm in each of so many rounds, averaged over the points; nil if any
// lacks it. Zero rounds stands for the points as wholes.
func logs(figure string, points []*results.Point, rounds int) []float64 {
	logs := make([]float64, max(rounds, 1))
	for _, point := range points {
		for i := range logs {
			round := point
			if rounds > 0 {
				round = &point.Repeats[i]
			}
			value := round.Figure(results.Figure(figure))
			if value == nil || *value <= 0 {
				return nil
			}
			logs[i] += math.Log(*value) / float64(len(points))
		}
	}
	return logs
}

func repeatsOf(points []*results.Point) int {
	count := math.MaxInt
	for _, point := range points {
		count = min(count, len(point.Repeats))
	}
	return count
}

func newChange(figure string) results.Change {
	m := results.Figure(figure).Metric()
	return results.Change{Figure: figure, Unit: string(m.Unit), HigherIsBetter: m.Better != results.Lower}
}

// measure compares a figure over some of the points. The estimate is nil if a side lacks it.
func (c *comparison) measure(figure string, pairs []pair) (results.Change, *estimate) {
	if results.Figure(figure).Metric().Unit == results.Share {
		return c.measureShare(figure, pairs)
	}
	change := newChange(figure)
	var ours, theirs []*results.Point
	for _, p := range pairs {
		ours, theirs = append(ours, p.baseline), append(theirs, p.candidate)
	}
	var ourRounds, theirRounds int
	switch c.Method {
	case methodPaired:
		ourRounds, theirRounds = c.Rounds, c.Rounds
	case methodUnpaired:
		ourRounds, theirRounds = repeatsOf(ours), repeatsOf(theirs)
	}
	baseline, candidate := logs(figure, ours, ourRounds), logs(figure, theirs, theirRounds)
	if change.Baseline, change.Candidate = geometricMean(baseline), geometricMean(candidate); baseline == nil || candidate == nil {
		return change, nil
	}
	var e estimate
	switch within, known := noiseWithin(figure, pairs); c.Method {
	case methodPaired:
		e = paired(baseline, candidate)
	case methodUnpaired:
		// A few repeats may agree by chance, so they only add what they show beyond the noise of their requests.
		if e = unpaired(baseline, candidate); known {
			e = sum(within, noise{max(e.stdErr*e.stdErr-within.variance, 0), e.freedom}).around(e.worse, e.rounds)
		}
	default:
		e = within.around(candidate[0]-baseline[0], 1)
	}
	if change.HigherIsBetter {
		e.worse = -e.worse
	}
	e.drift = c.drift
	for _, p := range pairs {
		e.allowForClient(slackOf(p.baseline, figure), slackOf(p.candidate, figure), change.HigherIsBetter, 1/float64(len(pairs)))
	}
	e.describe(&change)
	return change, &e
}

func geometricMean(logs []float64) *float64 {
	if logs == nil {
		return nil
	}
	return new(math.Exp(stat.Mean(logs, nil)))
}

func (e estimate) describe(change *results.Change) {
	sign := 1.0
	if change.HigherIsBetter {
		sign = -1
	}
	if change.Change = new(math.Expm1(sign * e.worse)); e.freedom == 0 {
		return
	}
	one, other := math.Expm1(sign*(e.worse-e.margin(boundChance))), math.Expm1(sign*(e.worse+e.marginUp(boundChance)))
	if !math.IsInf(e.stdErr+e.stdErrUp, 0) {
		change.Interval = &[2]float64{min(one, other), max(one, other)}
	}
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
			change.At = pairs[0].baseline.Label()
		}
		switch {
		case !gated && e == nil:
			continue
		case !gated:
		case change.Baseline == nil:
			return failure.Input("the baseline has no %s to compare with; leave it out of --metric and the limits, or measure it with --stream", figure)
		case e == nil && slices.ContainsFunc(pairs, func(p pair) bool { return p.candidate.ClientHid(results.Figure(figure)) }):
			change.Result, change.Reason = results.Inconclusive, "bench read the candidate's tokens too late"
		case e == nil:
			change.Result, change.Reason = results.Fail, "the candidate has none"
		default:
			t.estimate = *e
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

func isThin(figure string, pairs []pair) bool {
	name := results.Figure(figure)
	return slices.ContainsFunc(pairs, func(p pair) bool { return p.baseline.TooFewFor(name) || p.candidate.TooFewFor(name) })
}

func (c *comparison) judge(change *results.Change, t test, pairs []pair) {
	broken := c.applyLimit(&t, change.Figure, pairs)
	// Below overload an open loop's throughput is that of its arrivals.
	followsArrivals := change.Figure == "throughput" && !slices.ContainsFunc(pairs, func(p pair) bool {
		return p.baseline.Rate == 0 || p.baseline.Overloaded || p.candidate.Overloaded
	})
	if followsArrivals || c.answered && !slices.Contains(c.rules.Gated, change.Figure) {
		t.headroom = math.Inf(1)
	}
	if change.Result, c.tests = t.result(), append(c.tests, t); change.Result != results.Pass {
		change.Reason = broken
	}
	if t.freedom == 0 && c.Method != methodTolerance {
		if change.Result == results.Fail && broken == "" && t.worse < math.Log(thinFailsAt) && isThin(change.Figure, pairs) {
			change.Result, change.Reason = results.Inconclusive, "too few requests to bound this percentile"
		}
		c.warn("A run has no standard error of %s, which was judged by tolerance alone. Measure both runs with a limit on it, or with --repeats.", change.Figure)
	}
}
