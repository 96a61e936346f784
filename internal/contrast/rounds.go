package contrast

import "math"

// Reading is one round's figure, of which more is better. Low and High are where it would lie had the client been prompt.
type Reading struct{ Value, Low, High float64 }

// OverRounds compares readings above zero that were taken in alternating rounds, each side at its own load.
func OverRounds(baseline, candidate []Reading) Estimate {
	var ours, theirs []float64
	for i := range candidate {
		ours, theirs = append(ours, -math.Log(baseline[i].Value)), append(theirs, -math.Log(candidate[i].Value))
	}
	e := paired(ours, theirs)
	for i, c := range candidate {
		b := baseline[i]
		e.allowForClient(slackAround(b.Value, b.Low, b.High), slackAround(c.Value, c.Low, c.High), true, 1/float64(len(candidate)))
	}
	return e
}
