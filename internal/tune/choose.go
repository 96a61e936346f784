package tune

// Choosing reads only the stored trials, so a resumed tuning goes on as it would have.

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/results"
)

const (
	// leastNoise is by how much two starts of one server are taken to differ, however well each was measured.
	leastNoise = 0.03
	// advisedGain is what following a diagnosis is thought to bring, until it has been tried.
	advisedGain = 0.05
)

// chooser says which candidate to start next, and which leads.
type chooser struct {
	grid
	// forecasts are the cost model's log values, against the starting point's. They are nil if it has none.
	forecasts []float64
	seed      uint64
	// noise is by how much starts of one server were seen to differ, if that is known.
	noise float64
}

func (c chooser) place(candidate int) place {
	if c.forecasts == nil {
		return place{levels: c.levels[candidate]}
	}
	return place{c.levels[candidate], c.forecasts[candidate]}
}

func valueOf(trial results.Trial) float64 { return *cmp.Or(trial.Value, new(0.0)) }

func eligible(trial results.Trial) bool { return trial.Lost == "" && valueOf(trial) > 0 }

// surface needs a trial with a value. Squeezing draws in the values far below the best, whose size says nothing of where that is.
func (c chooser) surface(trials []results.Trial, squeeze bool) surface {
	valued := slices.DeleteFunc(slices.Clone(trials), func(t results.Trial) bool { return t.Value == nil })
	least, most := math.Inf(1), math.Inf(-1)
	for _, t := range valued {
		if *t.Value > 0 {
			least, most = min(least, math.Log(*t.Value)), max(most, math.Log(*t.Value))
		}
	}
	if least > most {
		least, most = 0, 0
	}
	var seen []observation
	for _, t := range valued {
		// One that keeps the limits at no load is only known to be worse than the others.
		o := observation{c.place(t.Candidate), least - 0.7, 0.3}
		if *t.Value > 0 {
			o.value, o.noise = math.Log(*t.Value), max(leastNoise, c.noise)
		}
		if ends := t.Interval; ends != nil && *t.Value > 0 {
			o.noise = max(o.noise, min((ends[1]-ends[0])/4 / *t.Value, 0.3))
		}
		if below := most - o.value - 0.5; squeeze && below > 0 {
			o.value += below - math.Log1p(2*below)/2
		}
		seen = append(seen, o)
	}
	return fitSurface(c.axes, seen, rand.New(rand.NewPCG(c.seed, uint64(len(trials)))))
}

// leader is the index of the trial that is most likely the best, which need not have had the luckiest figure.
// It is the starting point's while no trial is eligible.
func (c chooser) leader(trials []results.Trial) int {
	return c.leaderOn(c.surface(trials, true), trials)
}

func (c chooser) leaderOn(s surface, trials []results.Trial) int {
	var indexes []int
	var places []place
	for i, t := range trials {
		if eligible(t) {
			indexes, places = append(indexes, i), append(places, c.place(t.Candidate))
		}
	}
	if len(indexes) == 0 {
		return 0
	}
	return indexes[s.best(places)]
}

// ranked orders the untried candidates by what they are expected to gain, times their chance of not losing.
func (c chooser) ranked(trials, dropped []results.Trial) (candidates []int, leader results.Trial) {
	var losers, survivors []int
	tried := map[int]bool{}
	var diagnosed results.Trial
	for _, t := range trials {
		switch tried[t.Candidate] = true; {
		case t.Unmeasured:
		case t.Lost != "":
			losers = append(losers, t.Candidate)
		default:
			survivors, diagnosed = append(survivors, t.Candidate), t
		}
	}
	for _, t := range dropped {
		tried[t.Candidate] = true
	}
	s, hazards := c.surface(trials, true), c.hazards(losers, survivors)
	leader = trials[c.leaderOn(s, trials)]
	promise := make([]float64, len(c.levels))
	for candidate := range c.levels {
		if !tried[candidate] && !c.changesNothing(candidate) {
			candidates = append(candidates, candidate)
			promise[candidate] = s.improvement(c.place(candidate), c.place(leader.Candidate), advisedGain*c.relief(candidate, diagnosed)) * c.survival(candidate, hazards)
		}
	}
	// Ties must not always go to the first values of the lists.
	rand.New(rand.NewPCG(c.seed, 0)).Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(promise[b], promise[a]) })
	return candidates, leader
}

// effect is the gain between the worst and the best of a setting's levels that were measured.
type effect struct {
	axis, worst, best int
	gain, deviation   float64
}

// effects rest on the trials alone, without the cost model.
func (c chooser) effects(trials []results.Trial, leader int) (effects []effect) {
	c.forecasts = nil
	trials = slices.DeleteFunc(slices.Clone(trials), func(t results.Trial) bool { return valueOf(t) == 0 })
	if len(trials) < 2 {
		return nil
	}
	// The starting point is measured first and last, so it shows how far the machine moved meanwhile.
	var own []float64
	for _, t := range trials {
		if t.Candidate == startingPoint {
			own = append(own, math.Log(*t.Value))
		}
	}
	if len(own) > 1 {
		c.noise = stat.StdDev(own, nil)
	}
	s := c.surface(trials, false)
	for axis := range c.axes {
		at := func(level int) place {
			levels := slices.Clone(c.levels[leader])
			levels[axis] = level
			return place{levels: levels}
		}
		var measured []int
		for _, t := range trials {
			measured = append(measured, c.levels[t.Candidate][axis])
		}
		if slices.Sort(measured); measured[0] == measured[len(measured)-1] {
			continue
		}
		measured = slices.Compact(measured)
		slices.SortStableFunc(measured, func(a, b int) int {
			lead, _ := s.lead(at(a), at(b))
			return cmp.Compare(lead, 0)
		})
		e := effect{axis: axis, worst: measured[0], best: measured[len(measured)-1]}
		e.gain, e.deviation = s.lead(at(e.best), at(e.worst))
		effects = append(effects, e)
	}
	slices.SortStableFunc(effects, func(a, b effect) int { return cmp.Compare(b.gain, a.gain) })
	return effects
}
