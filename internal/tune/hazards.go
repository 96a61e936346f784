package tune

// Which candidates will lose as others did. A loss is put down to one setting's value or to a pair of them,
// among those that no survivor had.

import "slices"

// condition holds for a level, and for those beyond it in a direction, if it has one.
type condition struct {
	axis, level int
	direction   float64
}

func (g grid) meets(c condition, levels []int) bool {
	ranks := g.axes[c.axis].ranks
	return levels[c.axis] == c.level || c.direction*(ranks[levels[c.axis]]-ranks[c.level]) > 0
}

// hazard is one explanation of a loss, with its share of belief.
type hazard struct {
	conditions []condition
	belief     float64
}

func (g grid) strikes(h hazard, levels []int) bool {
	return !slices.ContainsFunc(h.conditions, func(c condition) bool { return !g.meets(c, levels) })
}

// hazards gives the explanations of each loss.
func (g grid) hazards(losers, survivors []int) (explained [][]hazard) {
	// A single setting is the likelier cause, and one that explains other losses too is likelier still.
	const pairBelief, perLoss, byChance = 0.25, 4, 0.05
	for _, loser := range losers {
		var conditions []condition
		for axis, level := range g.levels[loser] {
			conditions = append(conditions, condition{axis, level, 1}, condition{axis, level, -1})
		}
		var possible []hazard
		for i, one := range conditions {
			possible = append(possible, hazard{[]condition{one}, 1})
			for _, other := range conditions[:i-i%2] {
				possible = append(possible, hazard{[]condition{one, other}, pairBelief})
			}
		}
		possible = slices.DeleteFunc(possible, func(h hazard) bool {
			return slices.ContainsFunc(survivors, func(survivor int) bool { return g.strikes(h, g.levels[survivor]) })
		})
		total := byChance
		for i, h := range possible {
			for _, other := range losers {
				if other != loser && g.strikes(h, g.levels[other]) {
					possible[i].belief *= perLoss
				}
			}
			total += possible[i].belief
		}
		for i := range possible {
			possible[i].belief /= total
		}
		explained = append(explained, possible)
	}
	return explained
}

// survival is the chance that none of the known losses' causes strikes a candidate.
func (g grid) survival(candidate int, explained [][]hazard) float64 {
	chance := 1.0
	for _, possible := range explained {
		struck := 0.0
		for _, h := range possible {
			if g.strikes(h, g.levels[candidate]) {
				struck += h.belief
			}
		}
		chance *= 1 - struck
	}
	return chance
}
