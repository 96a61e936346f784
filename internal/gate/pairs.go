package gate

import (
	"slices"

	"github.com/servebench/servebench/results"
)

// pair is one load on both sides.
type pair struct{ baseline, candidate *results.Point }

func (c *comparison) matchPoints() {
	ours, theirs := c.measured(c.baseline), c.measured(c.candidate)
	for i, point := range ours {
		if j := slices.IndexFunc(theirs, func(p results.Point) bool { return p.Label() == point.Label() }); j >= 0 {
			c.pairs = append(c.pairs, pair{&ours[i], &theirs[j]})
		} else if !c.baseline.Setup.Search || i == len(ours)-1 {
			// A search's lower points only lead to its highest.
			c.unmatched = append(c.unmatched, point.Label())
		}
	}
}

// measured leaves out the points at which a search found the server's end.
func (c *comparison) measured(r *results.Record) []results.Point {
	return slices.DeleteFunc(slices.Clone(r.Points()), func(p results.Point) bool { return r.Setup.Search && (!p.Valid || p.Overloaded) })
}

// pairsInOrder is for two searches that share no load. Only lengths and failures compare between unlike loads.
func (c *comparison) pairsInOrder() (pairs []pair) {
	ours, theirs := c.measured(c.baseline), c.measured(c.candidate)
	for i := range min(len(ours), len(theirs)) {
		pairs = append(pairs, pair{&ours[i], &theirs[i]})
	}
	return pairs
}
