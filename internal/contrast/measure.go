package contrast

import (
	"math"

	"gonum.org/v1/gonum/stat"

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

// NewChange has no figures yet.
func NewChange(figure string) results.Change {
	m := results.Figure(figure).Metric()
	return results.Change{Figure: figure, Unit: string(m.Unit), HigherIsBetter: m.Better != results.Lower}
}

// Measure compares a figure over some of the points. The estimate is nil if a side lacks it.
func (b Basis) Measure(figure string, pairs []Pair) (results.Change, *Estimate) {
	if results.Figure(figure).Metric().Unit == results.Share {
		return b.measureShare(figure, pairs)
	}
	change := NewChange(figure)
	var ours, theirs []*results.Point
	for _, p := range pairs {
		ours, theirs = append(ours, p.Baseline), append(theirs, p.Candidate)
	}
	var ourRounds, theirRounds int
	switch b.Method {
	case Paired:
		ourRounds, theirRounds = b.Rounds, b.Rounds
	case Unpaired:
		ourRounds, theirRounds = repeatsOf(ours), repeatsOf(theirs)
	}
	baseline, candidate := logs(figure, ours, ourRounds), logs(figure, theirs, theirRounds)
	if change.Baseline, change.Candidate = geometricMean(baseline), geometricMean(candidate); baseline == nil || candidate == nil {
		return change, nil
	}
	var e Estimate
	switch within, known := noiseWithin(figure, pairs); b.Method {
	case Paired:
		e = paired(baseline, candidate)
	case Unpaired:
		// A few repeats may agree by chance, so they only add what they show beyond the noise of their requests.
		if e = unpaired(baseline, candidate); known {
			e = sum(within, noise{max(e.StdErr*e.StdErr-within.variance, 0), e.Freedom}).around(e.Worse, e.rounds)
		}
	default:
		e = within.around(candidate[0]-baseline[0], 1)
	}
	if change.HigherIsBetter {
		e.Worse = -e.Worse
	}
	e.Drift = b.Drift
	for _, p := range pairs {
		e.allowForClient(slackOf(p.Baseline, figure), slackOf(p.Candidate, figure), change.HigherIsBetter, 1/float64(len(pairs)))
	}
	e.Describe(&change)
	return change, &e
}

func geometricMean(logs []float64) *float64 {
	if logs == nil {
		return nil
	}
	return new(math.Exp(stat.Mean(logs, nil)))
}

// Describe gives a change its size and its bounds.
func (e Estimate) Describe(change *results.Change) {
	sign := 1.0
	if change.HigherIsBetter {
		sign = -1
	}
	if change.Change = new(math.Expm1(sign * e.Worse)); e.Freedom == 0 {
		return
	}
	one, other := math.Expm1(sign*(e.Worse-e.Margin(BoundChance))), math.Expm1(sign*(e.Worse+e.MarginUp(BoundChance)))
	if !math.IsInf(e.StdErr+e.stdErrUp, 0) {
		change.Interval = &[2]float64{min(one, other), max(one, other)}
	}
}
