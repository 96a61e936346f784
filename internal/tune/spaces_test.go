package tune

import (
	"context"
	"encoding/json"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/results"
)

var (
	spaces     = flag.Int("spaces", 8, "simulated spaces of each kind")
	firstSpace = flag.Int("first-space", 0, "the seed of the first")
	dump       = flag.String("dump", "", "a file for the spaces' true values, for other tuners")
)

const startNoise = 0.03

// simulated is a space with a known truth, which the search sees only through its starts.
type simulated struct {
	grid
	// truth holds log values, and NaN for a crash.
	truth, forecasts []float64
}

// simulate draws three to five settings, of which two matter much. Two pairs interact, and one or two pairs of values crash.
// The cost model is "right" (each setting's effect within 40%, and no interaction), "wrong" (each reversed or made up), or "none".
func simulate(seed int, costModel string, matters bool) simulated {
	random := rand.New(rand.NewPCG(uint64(seed), 21))
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	var axes []axis
	for count := 0; count < 50 || count > 200; {
		axes, count = make([]axis, 3+random.IntN(3)), 1
		for i := range axes {
			size := 2 + random.IntN(5)
			axes[i], count = axis{size: size, own: random.IntN(size), ranks: slices.Repeat([]float64{math.NaN()}, size+1)}, count*size
		}
	}
	shape := func(a axis, size float64) []float64 {
		effects, peak, direction := make([]float64, a.size), between(0.2, 0.8), float64(random.IntN(2))
		form := random.IntN(2)
		for level := range effects {
			switch x := a.ranks[level]; {
			case math.IsNaN(x):
				effects[level] = random.Float64()
			case form == 0:
				effects[level] = -math.Exp(-2.5 * math.Abs(x-direction))
			default:
				effects[level] = -math.Pow(math.Abs(x-peak), 1.5)
			}
		}
		low, high := slices.Min(effects), slices.Max(effects)
		for level := range effects {
			effects[level] = size * (effects[level] - low) / (high - low)
		}
		return effects
	}
	var effects, believed [][]float64
	for i, a := range axes {
		if ordered := random.Float64() < 0.75; ordered {
			for level := range a.size {
				a.ranks[level] = float64(level) / float64(a.size-1)
			}
		}
		size := between(0, 0.08)
		if i < 2 {
			size = between(0.15, 0.5)
		}
		effects = append(effects, shape(a, size))
		belief, factor, madeUp := slices.Clone(effects[i]), between(0.6, 1.4), shape(a, between(0, 0.4))
		if reversed := random.IntN(2) == 0; costModel == "wrong" && reversed {
			factor = -factor
		} else if costModel == "wrong" {
			belief = madeUp
		}
		for level := range belief {
			belief[level] *= factor
		}
		believed = append(believed, belief)
	}
	// A region is where two settings are each at one end.
	region := func() func([]int) bool {
		pair := random.Perm(len(axes))[:2]
		cuts, sides := []int{1 + random.IntN(axes[pair[0]].size-1), 1 + random.IntN(axes[pair[1]].size-1)}, []bool{random.IntN(2) == 0, random.IntN(2) == 0}
		return func(levels []int) bool {
			return levels[pair[0]] >= cuts[0] == sides[0] && levels[pair[1]] >= cuts[1] == sides[1]
		}
	}
	s := simulated{grid: newGrid(axes)}
	interactions, sizes := []func([]int) bool{region(), region()}, []float64{between(0.05, 0.15), -between(0.05, 0.15)}
	var crashes []func([]int) bool
	for wanted := 1 + random.IntN(2); len(crashes) < wanted; {
		crash, struck := region(), 0
		for _, levels := range s.levels {
			if crash(levels) {
				struck++
			}
		}
		if !crash(s.levels[startingPoint]) && struck*10 <= 3*len(s.levels) {
			crashes = append(crashes, crash)
		}
	}
	for _, levels := range s.levels {
		var value, forecast float64
		for i, level := range levels {
			value, forecast = value+effects[i][level], forecast+believed[i][level]
		}
		for i, holds := range interactions {
			if holds(levels) {
				value += sizes[i]
			}
		}
		if !matters {
			value = 0
		}
		if slices.ContainsFunc(crashes, func(crash func([]int) bool) bool { return crash(levels) }) {
			value = math.NaN()
		}
		s.truth, s.forecasts = append(s.truth, value), append(s.forecasts, forecast)
	}
	if s.forecasts = centred(s.forecasts); costModel == "none" {
		s.forecasts = nil
	}
	return s
}

func (s simulated) best() float64 {
	return slices.Max(slices.DeleteFunc(slices.Clone(s.truth), math.IsNaN))
}

func (s simulated) nearBest(candidate int) bool { return s.truth[candidate] >= s.best()+math.Log(0.95) }

// searchOf gives each start noise of its own, on a machine that slows by 0.3% with each.
func (s simulated) searchOf(seed int) *search {
	random, starts := rand.New(rand.NewPCG(uint64(seed), 3)), 0
	return &search{
		chooser: chooser{grid: s.grid, forecasts: s.forecasts, seed: uint64(seed)}, Tuning: &results.Tuning{MaxStarts: DefaultStarts}, rounds: DefaultRounds,
		ended: func(string, results.Trial, time.Duration) error { return nil },
		start: func(_ context.Context, j job) (results.Trial, bool, error) {
			if starts++; math.IsNaN(s.truth[j.candidate]) {
				return results.Trial{Candidate: j.candidate, Lost: "it crashed"}, true, nil
			}
			return results.Trial{Candidate: j.candidate, Value: new(math.Exp(s.truth[j.candidate] + startNoise*random.NormFloat64() - 0.003*float64(starts)))}, true, nil
		},
	}
}

// randomSearch crowns the highest of as many starts.
func (s simulated) randomSearch(seed int) (winner int) {
	start, highest := s.searchOf(seed).start, 0.0
	for i, drawn := range rand.New(rand.NewPCG(uint64(seed), 4)).Perm(len(s.levels) - 1)[:DefaultStarts] {
		if trial, _, _ := start(context.Background(), job{candidate: min(i, 1) * (drawn + 1)}); valueOf(trial) > highest {
			winner, highest = trial.Candidate, valueOf(trial)
		}
	}
	return winner
}

// plausible is false for a count that a rate of at least this would give less than once in a hundred times.
func plausible(count, of int, rate float64) bool {
	return distuv.Binomial{N: float64(of), P: rate}.CDF(float64(count)) > 0.01
}

func TestSimulatedSpaces(t *testing.T) {
	type dumped struct {
		Levels [][]int
		Truth  []*float64
		Ranked []bool
	}
	var all []dumped
	var near, total, covered, intervals int
	for _, costModel := range []string{"right", "none", "wrong"} {
		var found, led, random, starts int
		for seed := *firstSpace; seed < *firstSpace+*spaces; seed++ {
			space := simulate(seed, costModel, true)
			s := space.searchOf(seed)
			if err := s.run(t.Context()); err != nil || s.Starts > DefaultStarts {
				t.Fatal(s.Starts, err)
			}
			winner := startingPoint
			if c := s.Confirmation(); c != nil {
				leader := s.Trials[c.Trial-1].Candidate
				gain := math.Expm1(space.truth[leader] - space.truth[startingPoint])
				if intervals, starts = intervals+1, starts+c.Starts; s.GainInterval[0] <= gain && gain <= s.GainInterval[1] {
					covered++
				}
				if s.Improved {
					winner = leader
				}
			}
			for count, candidate := range map[*int]int{&found: winner, &led: s.Trials[s.leader(s.Trials)].Candidate, &random: space.randomSearch(seed)} {
				if space.nearBest(candidate) {
					*count++
				}
			}
			if d := (dumped{Levels: space.levels}); costModel == "none" {
				for _, value := range space.truth {
					if d.Truth = append(d.Truth, &value); math.IsNaN(value) {
						d.Truth[len(d.Truth)-1] = nil
					}
				}
				for _, a := range space.axes {
					d.Ranked = append(d.Ranked, a.ranks[0] == 0)
				}
				all = append(all, d)
			}
		}
		t.Logf("cost model %s: within 5%% in %d of %d (the leader in %d; random search in %d); %.1f starts to confirm", costModel, found, *spaces, led, random, float64(starts)/float64(*spaces))
		near, total = near+found, total+*spaces
	}
	t.Logf("within 5%%: %d of %d; the interval covers the truth in %d of %d", near, total, covered, intervals)
	if !plausible(near, total, 0.85) || !plausible(covered, intervals, 0.92) {
		t.Error("a target is missed")
	}
	if *dump != "" {
		text, _ := json.Marshal(all)
		if err := os.WriteFile(*dump, text, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoGainIsClaimedWhereNothingMatters(t *testing.T) {
	modest, total := 0, 2**spaces
	for seed := *firstSpace; seed < *firstSpace+total; seed++ {
		s := simulate(seed, []string{"right", "none"}[seed%2], false).searchOf(seed)
		if err := s.run(t.Context()); err != nil {
			t.Fatal(err)
		}
		if !s.Improved {
			modest++
		}
	}
	if t.Logf("a gain is claimed in %d of %d", total-modest, total); !plausible(modest, total, 0.95) {
		t.Error("too often")
	}
}
