package contrast

import (
	"math"

	"github.com/servebench/servebench/results"
)

// slack is how far below and above a figure the server's own may lie, as log ratios.
type slack struct{ below, above float64 }

func slackAround(value, low, high float64) slack {
	return slack{math.Log(value / low), math.Log(high / value)}
}

// slackOf needs a figure above zero.
func slackOf(point *results.Point, figure string) slack {
	value := point.Figure(results.Figure(figure))
	if value == nil {
		return slack{}
	}
	low, high := point.ServerRange(results.Figure(figure))
	return slackAround(*value, low, high)
}

// allowForClient takes a pair of figures that have this weight in the estimate.
func (e *Estimate) allowForClient(baseline, candidate slack, higherIsBetter bool, weight float64) {
	raised, lowered := baseline.above+candidate.below, baseline.below+candidate.above
	if higherIsBetter {
		raised, lowered = lowered, raised
	}
	e.ClientWorse += weight * raised
	e.ClientBetter += weight * lowered
}
