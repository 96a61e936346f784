// Package contrast estimates how much two runs' figures differ, and how sure that is. The gate judges its estimates, and reports show them.
package contrast

import (
	"slices"

	"github.com/servebench/servebench/results"
)

// The methods are as in results.Verdict.
const (
	Paired    = "paired"
	Unpaired  = "unpaired"
	Single    = "single"
	Tolerance = "tolerance"
)

// TokensFigure is the length of the replies.
const TokensFigure = "output_tokens_mean"

// BoundChance is the chance that one bound of a results.Change is wrong.
const BoundChance = 0.05

// Basis is where a comparison's noise is estimated from.
type Basis struct {
	Method string
	Rounds int
	// Drift is the part of any difference that the servers' own unsteadiness may explain, as a log ratio.
	Drift float64
}

// BasisOf leaves out the drift of a search, which its Reach has. alternated says that the runs took turns.
func BasisOf(baseline, candidate *results.Record, pairs []Pair, alternated bool) (b Basis) {
	for i, p := range pairs {
		if rounds := min(len(p.Baseline.Repeats), len(p.Candidate.Repeats)); i == 0 || rounds < b.Rounds {
			b.Rounds = rounds
		}
	}
	searched := baseline.Setup.Search || candidate.Setup.Search
	switch {
	case b.Rounds >= 2 && alternated:
		b.Method = Paired
	case b.Rounds >= 2 && !searched:
		b.Method = Unpaired
	case hasStandardErrors(baseline) && hasStandardErrors(candidate):
		b.Method, b.Rounds = Single, 0
	default:
		b.Method, b.Rounds = Tolerance, 0
	}
	if b.Method != Paired && !searched {
		b.Drift = driftWithin(pairs)
	}
	return b
}

func hasStandardErrors(r *results.Record) bool {
	return slices.ContainsFunc(r.Points(), func(p results.Point) bool { return len(p.StdErr) > 0 })
}
