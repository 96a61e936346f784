package tune

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/results"
)

func ordered(size, own int, relieves ...results.Cause) axis {
	a := axis{size: size, own: own, ranks: slices.Repeat([]float64{math.NaN()}, size+1), relieves: relieves}
	for level := range size {
		a.ranks[level] = float64(level) / float64(size-1)
	}
	return a
}

// scripted notes each job, and gives it the trial that a function makes of its levels.
func scripted(axes []axis, trialOf func(levels []int, j job) results.Trial) (*search, *[]job) {
	g, jobs := newGrid(axes), new([]job)
	return &search{
		chooser: chooser{grid: g}, Tuning: &results.Tuning{MaxStarts: DefaultStarts}, rounds: DefaultRounds, began: time.Now(),
		ended: func(string, results.Trial, time.Duration) error { return nil },
		start: func(ctx context.Context, j job) (results.Trial, bool, error) {
			*jobs = append(*jobs, j)
			trial := trialOf(g.levels[j.candidate], j)
			trial.Candidate = j.candidate
			return trial, trial.Lost != "dropped", ctx.Err()
		},
	}, jobs
}

func rising(levels []int, _ job) results.Trial {
	return results.Trial{Value: new(1 + float64(levels[0]))}
}

func mustRun(t *testing.T, s *search) {
	t.Helper()
	if err := s.run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestTheGainComesFromAlternatingRoundsAlone(t *testing.T) {
	// The log ratios have a mean of 0.18209 and a deviation of 0.02575; Student's table has 4.1765 for three degrees at 1.25%.
	rounds := [][]float64{{10, 10.2, 9.9, 10.1}, {12.3, 11.9, 12.1, 11.93}}
	s, jobs := scripted([]axis{ordered(2, 0)}, func(levels []int, j job) results.Trial {
		if !j.confirms {
			return results.Trial{Value: new(10 + 90*float64(levels[0]))}
		}
		value := rounds[levels[0]][0]
		rounds[levels[0]] = rounds[levels[0]][1:]
		return results.Trial{Value: &value}
	})
	mustRun(t, s)
	var order []int
	for _, j := range *jobs {
		order = append(order, j.candidate)
	}
	if !slices.Equal(order, []int{0, 2, 2, 0, 0, 2, 2, 0, 0, 2}) || s.Starts != 2 || s.Confirmation().Starts != 8 {
		t.Errorf("the starts were %v", order)
	}
	for i, want := range []float64{0.18209, 0.18209 - 0.05378, 0.18209 + 0.05378} {
		if got := []float64{*s.Gain, s.GainInterval[0], s.GainInterval[1]}[i]; math.Abs(math.Log1p(got)-want) > 1e-4 || !s.Improved {
			t.Errorf("figure %d is %g, want %g", i, got, math.Expm1(want))
		}
	}
}

func TestALuckyLeaderIsNotConfirmed(t *testing.T) {
	s, _ := scripted([]axis{ordered(3, 0)}, func(levels []int, j job) results.Trial {
		if j.confirms {
			return results.Trial{Value: new(1.0)}
		}
		return rising(levels, j)
	})
	if mustRun(t, s); s.Improved || *s.Gain != 0 || !strings.HasPrefix(summaryOf(s.Tuning, ""), "Nothing better was found") {
		t.Error(summaryOf(s.Tuning, ""))
	}
}

func TestAGainThatComesOfShorterRepliesIsNotConfirmed(t *testing.T) {
	s, _ := scripted([]axis{ordered(2, 0)}, func(levels []int, _ job) results.Trial {
		return results.Trial{Value: new([]float64{1, 1.1}[levels[0]]), OutputTokens: []float64{110, 100}[levels[0]]}
	})
	if mustRun(t, s); s.Improved {
		t.Error("it was confirmed")
	}
}

func TestALeaderThatBreaksInItsRoundsMakesWay(t *testing.T) {
	for name, broken := range map[string]results.Trial{"crash": {Lost: "it died"}, "requirement": {Lost: "it misses one", Value: new(3.0)}} {
		s, _ := scripted([]axis{ordered(3, 0)}, func(levels []int, j job) results.Trial {
			if j.confirms && levels[0] == 2 {
				return broken
			}
			return rising(levels, j)
		})
		mustRun(t, s)
		lost := s.Trials[slices.IndexFunc(s.Trials, func(t results.Trial) bool { return t.Candidate == 3 })].Lost
		if !s.Improved || math.Abs(*s.Gain-1) > 1e-9 || lost != "in its confirmation: "+broken.Lost {
			t.Errorf("%s: %s; %s", name, summaryOf(s.Tuning, ""), lost)
		}
	}
}

func TestAStartingPointThatKeepsNoLimitHasNoRatio(t *testing.T) {
	s, _ := scripted([]axis{ordered(3, 0)}, func(levels []int, _ job) results.Trial {
		if levels[0] < 2 {
			return results.Trial{Value: new(0.0), Lost: noLoad}
		}
		return results.Trial{Value: new(5.0)}
	})
	if mustRun(t, s); !s.Improved || s.Gain != nil {
		t.Error(summaryOf(s.Tuning, ""))
	}
}

func TestAStartingPointAtTheEdgeOfItsLimitsGivesALowerBound(t *testing.T) {
	rounds := []float64{1, 0, 1.2, 0}
	s, _ := scripted([]axis{ordered(2, 0)}, func(levels []int, j job) results.Trial {
		value := 1 + 2*float64(levels[0])
		if j.confirms && levels[0] == 0 {
			value, rounds = rounds[0], rounds[1:]
		}
		return results.Trial{Value: &value}
	})
	if mustRun(t, s); !s.Improved || s.Gain != nil || *s.Confirmation().GainAtLeast <= 0 || *s.Confirmation().GainAtLeast > 3/1.2-1 {
		t.Error(summaryOf(s.Tuning, ""))
	}
}

func TestADropCostsNoStart(t *testing.T) {
	s, _ := scripted([]axis{ordered(5, 0), ordered(5, 0)}, func(levels []int, j job) results.Trial {
		if levels[0] == 4 {
			return results.Trial{Lost: "dropped"}
		}
		return rising(levels, j)
	})
	if mustRun(t, s); s.Starts != DefaultStarts || len(s.Dropped) == 0 || math.Abs(*s.Gain-3) > 1e-9 {
		t.Errorf("%d starts, %d dropped: %s", s.Starts, len(s.Dropped), summaryOf(s.Tuning, ""))
	}
}

func TestFailuresInARowAreBlamedOnWhatCausedThem(t *testing.T) {
	for _, machineBroke := range []bool{true, false} {
		s, _ := scripted([]axis{ordered(5, 0)}, func(levels []int, j job) results.Trial {
			if j.candidate == startingPoint {
				return rising(levels, j)
			}
			return results.Trial{Lost: "the port is taken", Failed: true}
		})
		start := s.start
		s.start = func(ctx context.Context, j job) (results.Trial, bool, error) {
			if machineBroke && j.confirms {
				return results.Trial{}, false, errors.New("the starting point: the port is taken")
			}
			return start(ctx, j)
		}
		if err := s.run(t.Context()); (err != nil) != machineBroke || s.Trials[1].Unmeasured != machineBroke || s.Checks != 1 {
			t.Errorf("the machine broke: %t; %v, %+v", machineBroke, err, s.Trials)
		}
	}
}

func TestAQueueThatRefusesEveryJobGivesNoVerdict(t *testing.T) {
	s, _ := scripted([]axis{ordered(5, 0)}, nil)
	s.start = func(_ context.Context, j job) (results.Trial, bool, error) {
		switch {
		case j.confirms:
			return results.Trial{}, false, errors.New("the starting point: too many jobs")
		case j.candidate == startingPoint:
			return results.Trial{Value: new(1.0)}, true, nil
		}
		return results.Trial{Candidate: j.candidate, Lost: "too many jobs", Failed: true}, false, nil
	}
	if err := s.run(t.Context()); err == nil {
		t.Error(summaryOf(s.Tuning, ""))
	}
}

func TestTheSummaryCountsTrialsThatWereNotMeasured(t *testing.T) {
	s, _ := scripted([]axis{ordered(3, 0)}, func(levels []int, _ job) results.Trial {
		if levels[0] == 2 {
			return results.Trial{Lost: "job 7 was preempted", Failed: true, Unmeasured: true}
		}
		return results.Trial{Value: new(1.0)}
	})
	if mustRun(t, s); s.leftUntried() != " 1 of the 3 trials could not be measured; --resume tries again." {
		t.Error(s.leftUntried())
	}
}

func TestAConfirmedWinnerOutlastsALaterLuckyLeader(t *testing.T) {
	s, jobs := scripted([]axis{ordered(3, 0)}, nil)
	s.start = func(_ context.Context, j job) (results.Trial, bool, error) {
		*jobs = append(*jobs, j)
		value := 1.0
		if j.candidate == (*jobs)[min(1, len(*jobs)-1)].candidate && j.candidate != startingPoint {
			value = 2
		} else if j.candidate != startingPoint && !j.confirms {
			value = 3
		}
		return results.Trial{Candidate: j.candidate, Value: &value}, true, nil
	}
	for _, s.MaxStarts = range []int{2, 3} {
		mustRun(t, s)
	}
	if !s.Improved || math.Abs(*s.Gain-1) > 1e-9 || len(s.Confirmations) != 2 || s.Confirmation().Trial != 2 {
		t.Error(summaryOf(s.Tuning, ""))
	}
}

func TestTheCostModelAndTheDiagnosisOrderTheCandidates(t *testing.T) {
	c := chooser{grid: newGrid([]axis{ordered(3, 1, results.CauseSequenceCap), ordered(3, 1)})}
	start := results.Trial{Value: new(1.0), Causes: []results.Cause{results.CauseSequenceCap}}
	for c.seed = range 5 {
		if ranked, _ := c.ranked([]results.Trial{start}, nil); c.levels[ranked[0]][0] != 2 {
			t.Errorf("after a cap was diagnosed, %v comes first", c.levels[ranked[0]])
		}
	}
	for _, levels := range c.levels {
		c.forecasts = append(c.forecasts, -0.3*float64(levels[1]-1))
	}
	if ranked, _ := c.ranked([]results.Trial{start}, nil); !slices.Equal(c.levels[ranked[0]], []int{2, 0}) {
		t.Errorf("with a forecast, %v comes first", c.levels[ranked[0]])
	}
}

func TestACrashWarnsOfItsLikes(t *testing.T) {
	g := newGrid([]axis{ordered(4, 0), ordered(4, 0)})
	at := func(levels ...int) int { return 1 + 4*levels[0] + levels[1] }
	hazards := g.hazards([]int{at(2, 0), at(2, 3)}, []int{at(0, 0), at(1, 3)})
	if beyond, below := g.survival(at(3, 1), hazards), g.survival(at(1, 1), hazards); beyond > 0.2 || below < 0.9 {
		t.Errorf("beyond the crashes %g survive, and below them %g", beyond, below)
	}
}

func TestEffectsNameTheSettingThatMattered(t *testing.T) {
	s, _ := scripted([]axis{ordered(3, 0), ordered(4, 0), ordered(2, 0)}, func(levels []int, _ job) results.Trial {
		return results.Trial{Value: new([]float64{1, 1.5, 1.2, 1.1}[levels[1]])}
	})
	mustRun(t, s)
	effects := s.effects(s.Trials, s.Trials[s.leader(s.Trials)].Candidate)
	if e := effects[0]; e.axis != 1 || e.worst != 0 || e.best != 1 || math.Abs(e.gain-math.Log(1.5)) > 0.05 || effects[1].gain > 0.03 {
		t.Errorf("%+v", effects)
	}
}

func TestADriftingMachineMakesNoSettingMatter(t *testing.T) {
	c := chooser{grid: newGrid([]axis{ordered(2, 0), ordered(2, 0)})}
	var starts []results.Trial
	for i, candidate := range []int{0, 2, 3, 4, 0, 0} {
		starts = append(starts, results.Trial{Candidate: candidate, Value: new([]float64{1, 1.1, 1.5, 1.6, 1.7, 1.7}[i])})
	}
	if e := c.effects(starts, 4)[0]; e.gain > e.deviation {
		t.Errorf("%+v", e)
	}
}

func TestAResumedTuningGoesOnAsItWouldHave(t *testing.T) {
	space := simulate(2, "none", true)
	trialOf := func(_ []int, j job) results.Trial {
		if math.IsNaN(space.truth[j.candidate]) {
			return results.Trial{Lost: "it crashed"}
		}
		return results.Trial{Value: new(math.Exp(space.truth[j.candidate]))}
	}
	whole, all := scripted(space.axes, trialOf)
	mustRun(t, whole)
	for _, stopAfter := range []int{1, 7, 12, 15} {
		first, before := scripted(space.axes, trialOf)
		var stored []byte
		first.ended = func(string, results.Trial, time.Duration) error {
			if stored, _ = json.Marshal(first.Tuning); len(*before) == stopAfter {
				return context.Canceled
			}
			return nil
		}
		second, after := scripted(space.axes, trialOf)
		if err := first.run(t.Context()); !errors.Is(err, context.Canceled) || json.Unmarshal(stored, second.Tuning) != nil {
			t.Fatal(err)
		}
		if mustRun(t, second); !slices.Equal(slices.Concat(*before, *after), *all) || !reflect.DeepEqual(second.Tuning, whole.Tuning) {
			t.Errorf("stopped after %d: %v and then %v, want %v", stopAfter, *before, *after, *all)
		}
	}
}

func TestTheTrialsLeaveTimeForTheConfirmation(t *testing.T) {
	for limit, want := range map[time.Duration][2]int{30 * time.Minute: {12, 4}, 17*time.Minute + time.Second: {8, 4}, 11 * time.Minute: {5, 2}} {
		synctest.Test(t, func(t *testing.T) {
			s, _ := scripted([]axis{ordered(5, 0), ordered(5, 0)}, func(levels []int, j job) results.Trial {
				time.Sleep(time.Minute)
				return results.Trial{Value: rising(levels, j).Value, Seconds: 60}
			})
			err := s.runWithin(t.Context(), limit)
			if err != nil || !s.Improved || [2]int{s.Starts, s.Confirmation().Rounds} != want || time.Since(s.began) > limit {
				t.Errorf("in %s: %d trials and %d rounds, %v", limit, s.Starts, s.Confirmation().Rounds, err)
			}
		})
	}
}
