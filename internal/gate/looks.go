package gate

import (
	"cmp"
	"slices"

	"github.com/servebench/servebench/results"
)

// DefaultRounds come before a live comparison's first verdict.
const DefaultRounds = 10

// A look is a moment at which a comparison may decide. Each has its own share of the error
// budgets, so that going on after an inconclusive one makes no verdict likelier by chance.
type look struct {
	// rounds is zero for runs that did not alternate.
	rounds int
	share  float64
}

var onlyLook = look{share: 1}

// looks double the rounds. The first has half of the budget, and the others share the rest.
func (t Trial) looks() []look {
	most := cmp.Or(t.MaxRounds, min(4*t.Rounds, mostRounds))
	if t.Calibrate || most == t.Rounds {
		return []look{{t.Rounds, 1}}
	}
	looks := []look{{t.Rounds, 0.5}}
	for rounds := t.Rounds; rounds < most; {
		rounds = min(2*rounds, most)
		looks = append(looks, look{rounds: rounds})
	}
	for i := range looks[1:] {
		looks[i+1].share = 0.5 / float64(len(looks)-1)
	}
	return looks
}

// mayDecideAt reports whether a later look would decide, if the figures stayed as they are, or if their changes were noise.
func (c *comparison) mayDecideAt(later look) bool {
	unchanged := slices.Clone(c.tests)
	for i := range unchanged {
		unchanged[i].Worse = min(unchanged[i].Worse, 0)
	}
	return resultAt(c.tests, later) != results.Inconclusive || resultAt(unchanged, later) != results.Inconclusive
}

// resultAt is the verdict that more rounds would give, if they showed the same mean and spread.
func resultAt(tests []test, later look) results.Result {
	var outcomes []results.Result
	for _, t := range tests {
		t.Estimate, t.share = t.After(later.rounds), later.share
		outcomes = append(outcomes, t.result())
	}
	return gravest(outcomes...)
}

// leastRounds finds the first number above from for which holds is true; zero if there is none.
func leastRounds(from int, holds func(rounds int) bool) int {
	for rounds := from + 1; rounds <= mostRounds; rounds += 1 + rounds/20 {
		if holds(rounds) {
			return rounds
		}
	}
	return 0
}
