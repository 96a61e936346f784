package gate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

const (
	methodPaired    = "paired"
	methodUnpaired  = "unpaired"
	methodTolerance = "tolerance"
	tokensFigure    = "output_tokens_mean"
)

// pair is one load on both sides.
type pair struct{ baseline, candidate *results.Point }

// comparison gathers a verdict.
type comparison struct {
	results.Verdict
	rules               Rules
	baseline, candidate *results.Record
	pairs               []pair
	// tests are the gated estimates, and sweeps those of them that are means over the sweep.
	tests, sweeps []test
}

// Compare judges two stored runs: by their repeats where both have some, and else by tolerance.
func Compare(baseline, candidate *results.Record, rules Rules) (results.Verdict, error) {
	c, err := compare(baseline, candidate, rules, false)
	return c.Verdict, err
}

func compare(baseline, candidate *results.Record, rules Rules, alternated bool) (*comparison, error) {
	c := &comparison{Verdict: require.Judge(candidate, rules.Required), rules: rules, baseline: baseline, candidate: candidate}
	c.Baseline, c.Simulated, c.Differences = baseline.SubmissionID, baseline.Simulated || candidate.Simulated, differences(baseline, candidate)
	if err := checkComparable(baseline, candidate, rules.Allowed); err != nil {
		return c, err
	}
	if err := checkBaseline(baseline); err != nil {
		return c, err
	}
	if fault, err := candidateFault(candidate); fault != "" || err != nil {
		c.Result, c.Summary = results.Fail, fault
		return c, err
	}
	if err := c.matchPoints(alternated); err != nil {
		return c, err
	}
	// A search leaves most points after a few requests, so only its answer is fit to judge.
	searched := c.Method == methodTolerance && (baseline.Setup.Search || candidate.Setup.Search)
	if answered := c.Method == methodTolerance && c.addAnswer(); searched && !answered {
		searched = false
	}
	for _, figure := range distinct(slices.Concat(rules.gated(), alwaysShown)) {
		gated := slices.Contains(rules.gated(), figure) && (!searched || slices.Contains(rules.Gated, figure))
		if err := c.addFigure(figure, gated); err != nil {
			return c, err
		}
	}
	c.addTokens()
	c.addFailures()
	c.conclude()
	return c, nil
}

func checkBaseline(record *results.Record) error {
	for _, point := range record.Points() {
		if !point.Valid {
			return failure.Input("the baseline's point at %s is invalid (%s); measure the baseline again", point.Label(), point.InvalidReason)
		}
	}
	if stage := require.Unfinished(record); stage != "" {
		return failure.Input("the baseline stopped in its stage %s; resume it, or measure it again", stage)
	}
	return nil
}

// candidateFault is the verdict on a candidate that broke. One that was not measured is an error, and never a pass.
func candidateFault(record *results.Record) (string, error) {
	for _, point := range record.Points() {
		if !point.Valid && !point.ClientAtFault() && record.Outcome != results.OutcomeNotMeasured {
			return fmt.Sprintf("The candidate fails at %s: %s.", point.Label(), point.InvalidReason), nil
		} else if !point.Valid {
			return "", fmt.Errorf("the candidate was not measured at %s: %s", point.Label(), point.InvalidReason)
		}
	}
	stage := require.Unfinished(record)
	if stage == "stress" && record.Outcome == results.OutcomeModelFailed {
		return "The candidate fails its stress check: " + record.Stress[len(record.Stress)-1].Failures() + ".", nil
	} else if stage != "" {
		return "", fmt.Errorf("the candidate stopped in its stage %s, so it was not measured", stage)
	}
	return "", nil
}

func (c *comparison) matchPoints(alternated bool) error {
	theirs, unmatched := c.candidate.Points(), []string(nil)
	c.Rounds = math.MaxInt
	for _, point := range c.baseline.Points() {
		i := slices.IndexFunc(theirs, func(p results.Point) bool { return p.Label() == point.Label() && p.Arrival == point.Arrival })
		if i < 0 {
			unmatched = append(unmatched, point.Label())
			continue
		}
		c.pairs, c.Rounds = append(c.pairs, pair{&point, &theirs[i]}), min(c.Rounds, len(point.Repeats), len(theirs[i].Repeats))
	}
	// A search repeats only the points around its answer.
	repeated := slices.DeleteFunc(slices.Clone(c.pairs), func(p pair) bool { return min(len(p.baseline.Repeats), len(p.candidate.Repeats)) < 2 })
	searched := c.baseline.Setup.Search || c.candidate.Setup.Search
	if searched && len(repeated) > 0 {
		c.pairs, c.Rounds = repeated, min(len(repeated[0].baseline.Repeats), len(repeated[0].candidate.Repeats))
	}
	switch {
	case len(c.pairs) == 0:
		return failure.Input("the runs cannot be compared: they have no batch size or rate in common; sweep both over the same points")
	case c.Rounds < 2:
		c.Method, c.Rounds = methodTolerance, 0
	case alternated:
		c.Method = methodPaired
	default:
		c.Method = methodUnpaired
		c.warn("The repeats show the noise within each run, and not what differs between machines or days. A live comparison is surer.")
	}
	if len(unmatched) > 0 && !searched {
		c.warn("The candidate has no point at %s, so nothing is known of it there. Sweep both over the same points.", strings.Join(unmatched, ", "))
	}
	return nil
}

func (c *comparison) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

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
	change := results.Change{Figure: figure, Unit: unitOf(figure), HigherIsBetter: !require.IsTime(figure) && !strings.Contains(figure, "joules")}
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

func unitOf(figure string) string {
	switch {
	case require.IsTime(figure):
		return "s"
	case figure == tokensFigure:
		return "tokens"
	case figure == "output_tokens_per_second":
		return "tokens/s"
	case strings.Contains(figure, "joules"):
		return "J"
	}
	return "requests/s"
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
	if e == nil {
		c.warn("Reply lengths were not compared, since a side did not count its tokens. Turn on its usage reports.")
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
