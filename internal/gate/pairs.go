package gate

import (
	"slices"

	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// pair is one load on both sides.
type pair struct{ baseline, candidate *results.Point }

func (c *comparison) matchPoints() {
	ours, theirs := require.JudgedPoints(c.baseline), require.JudgedPoints(c.candidate)
	for i, point := range ours {
		if j := slices.IndexFunc(theirs, func(p results.Point) bool { return p.Label() == point.Label() }); j >= 0 {
			c.pairs = append(c.pairs, pair{&ours[i], &theirs[j]})
		} else if !c.baseline.Setup.Search || i == len(ours)-1 {
			// A search's lower points only lead to its highest.
			c.unmatched = append(c.unmatched, point.Label())
		}
	}
}

// pairsInOrder is for two searches that share no load. Only lengths and failures compare between unlike loads.
func (c *comparison) pairsInOrder() (pairs []pair) {
	ours, theirs := require.JudgedPoints(c.baseline), require.JudgedPoints(c.candidate)
	for i := range min(len(ours), len(theirs)) {
		pairs = append(pairs, pair{&ours[i], &theirs[i]})
	}
	return pairs
}
