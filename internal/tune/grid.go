package tune

import (
	"math"
	"slices"

	"github.com/servebench/servebench/results"
)

// startingPoint is the candidate that changes nothing. The combinations count from 1.
const startingPoint = 0

// axis is a setting as the search sees it. A level is an index of its values, and the level after those is a starting value that is not listed.
type axis struct {
	size, own int
	// ranks place the levels from 0 to 1. One without an order is NaN.
	ranks []float64
	// relieves lists the causes against which a higher rank should help.
	relieves []results.Cause
}

// grid holds the levels of each candidate.
type grid struct {
	axes   []axis
	levels [][]int
}

func newGrid(axes []axis) grid {
	own, combinations := make([]int, len(axes)), 1
	for i, a := range axes {
		own[i], combinations = a.own, combinations*a.size
	}
	g := grid{axes, [][]int{own}}
	for n := range combinations {
		levels := make([]int, len(axes))
		for i, a := range slices.Backward(axes) {
			levels[i], n = n%a.size, n/a.size
		}
		g.levels = append(g.levels, levels)
	}
	return g
}

// changesNothing is also true of the combination that spells out the starting point.
func (g grid) changesNothing(candidate int) bool {
	return slices.Equal(g.levels[candidate], g.levels[startingPoint])
}

// relief counts the settings that a candidate moves the way that a trial's diagnosis advises, less those that it moves the other way.
func (g grid) relief(candidate int, diagnosed results.Trial) (moves float64) {
	for i, a := range g.axes {
		step := a.ranks[g.levels[candidate][i]] - a.ranks[g.levels[diagnosed.Candidate][i]]
		if math.Abs(step) > 0 && slices.ContainsFunc(diagnosed.Causes, func(c results.Cause) bool { return slices.Contains(a.relieves, c) }) {
			moves += math.Copysign(1, step)
		}
	}
	return moves
}
