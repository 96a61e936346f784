package contrast

import (
	"slices"

	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// Pair is one load on both sides.
type Pair struct{ Baseline, Candidate *results.Point }

// Match also names the baseline's points that the candidate lacks.
func Match(baseline, candidate *results.Record) (pairs []Pair, unmatched []string) {
	ours, theirs := require.JudgedPoints(baseline), require.JudgedPoints(candidate)
	for i, point := range ours {
		if j := slices.IndexFunc(theirs, func(p results.Point) bool { return p.Label() == point.Label() }); j >= 0 {
			pairs = append(pairs, Pair{&ours[i], &theirs[j]})
		} else if !baseline.Setup.Search || i == len(ours)-1 {
			// A search's lower points only lead to its highest.
			unmatched = append(unmatched, point.Label())
		}
	}
	return pairs, unmatched
}

// InOrder is for two searches that share no load. Only lengths and failures compare between unlike loads.
func InOrder(baseline, candidate *results.Record) (pairs []Pair) {
	ours, theirs := require.JudgedPoints(baseline), require.JudgedPoints(candidate)
	for i := range min(len(ours), len(theirs)) {
		pairs = append(pairs, Pair{&ours[i], &theirs[i]})
	}
	return pairs
}
