package tune

// The leader of many trials owes some of its lead to luck, so only fresh rounds say what it gains. Each side
// is started anew for each round, since the difference between two starts of one server is noise too.

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/results"
)

// mostLeaders may break in their confirmation before the tuning gives up.
const mostLeaders = 3

// confirm ends once the leader's rounds have decided. A leader that breaks in them makes way for the next.
func (s *search) confirm(ctx context.Context) (err error) {
	for range mostLeaders {
		leader := s.leader(s.Trials)
		if !s.looksBetter(s.Trials[leader]) {
			break
		}
		at := slices.IndexFunc(s.Confirmations, func(c *results.Confirmation) bool { return c.Trial == leader+1 })
		if at < 0 {
			at, s.Confirmations = len(s.Confirmations), append(s.Confirmations, &results.Confirmation{Trial: leader + 1, Rounds: s.roundsInTime()})
		}
		c := s.Confirmations[at]
		if c.Broke, err = s.takeRounds(ctx, c); c.Broke == "" {
			return err
		}
		s.Trials[leader].Lost = "in its confirmation: " + c.Broke
	}
	return nil
}

// settle takes the result from the confirmations.
func (s *search) settle() {
	c := cmp.Or(s.Confirmation(), &results.Confirmation{})
	s.Improved, s.Gain, s.GainInterval, s.UpToLoad = c.Improved, c.Gain, c.GainInterval, 0
	bounded := slices.DeleteFunc(slices.Clone(c.Baseline), func(t results.Trial) bool { return !t.AtLeast })
	if 2*len(bounded) > len(c.Baseline) {
		s.UpToLoad = slices.MaxFunc(bounded, func(a, b results.Trial) int { return cmp.Compare(a.Load, b.Load) }).Load
	}
}

// looksBetter spares the rounds of a leader whose own trial, luck and all, gained too little to count.
func (s *search) looksBetter(leader results.Trial) bool {
	return leader.Candidate != startingPoint && valueOf(leader) >= valueOf(s.Trials[0])*(1+gate.DefaultRules().FailAt)
}

// timeToConfirm has a start to spare, since the first round is measured in full.
func (s *search) timeToConfirm(rounds int) time.Duration { return s.timeFor(2*rounds + 1) }

// roundsInTime are settled before the first, so that no figure decides when to look.
func (s *search) roundsInTime() int {
	rounds := s.rounds
	for !s.deadline.IsZero() && rounds > 2 && s.timeToConfirm(rounds) >= time.Until(s.deadline) {
		rounds--
	}
	return rounds
}

// takeRounds goes BA, AB, BA, so that a machine that drifts harms both alike. It says why the candidate broke, if it did.
func (s *search) takeRounds(ctx context.Context, c *results.Confirmation) (broke string, err error) {
	for {
		if broke := brokeIn(c); broke != "" {
			return broke, nil
		}
		round := min(len(c.Baseline), len(c.Candidate))
		if len(c.Baseline) == len(c.Candidate) && judgeRounds(c) {
			return "", nil
		}
		side, next := &c.Baseline, job{candidate: startingPoint, confirms: true, inFull: round == 0}
		if len(c.Candidate) < len(c.Baseline) || len(c.Candidate) == len(c.Baseline) && round%2 == 0 {
			side, next.candidate = &c.Candidate, s.Trials[c.Trial-1].Candidate
		}
		trial, _, err := s.start(ctx, next)
		if err != nil {
			return "", err
		}
		if c.Starts++; trial.Unmeasured {
			return "", fmt.Errorf("round %d could not be measured: %s", round+1, trial.Lost)
		}
		*side = append(*side, trial)
		planned := c.Rounds * (1 + round/c.Rounds)
		if err := s.ended(fmt.Sprintf("round %d of %d", round+1, planned), trial, s.timeFor(2*planned-len(c.Baseline)-len(c.Candidate))); err != nil {
			return "", err
		}
	}
}

// brokeIn forgives a requirement that is missed in fewer than half of the rounds, since a brief measurement is noisy.
func brokeIn(c *results.Confirmation) (reason string) {
	missed := 0
	for _, t := range c.Candidate {
		if valueOf(t) == 0 {
			return t.Lost
		} else if t.Lost != "" {
			missed, reason = missed+1, t.Lost
		}
	}
	if planned := c.Rounds * (1 + max(len(c.Candidate)-1, 0)/c.Rounds); 2*missed < planned {
		return ""
	}
	return reason
}

// judgeRounds reports whether the rounds have decided.
func judgeRounds(c *results.Confirmation) (decided bool) {
	most := 0.0
	for _, t := range c.Baseline {
		most = max(most, valueOf(t))
	}
	if most == 0 {
		c.Improved = len(c.Baseline) >= c.Rounds
		return c.Improved
	}
	// A round in which the starting point kept the limits at no load counts as its best, which can only understate the gain.
	weigh := func(scale func(results.Trial) float64) gate.Gain {
		return gate.JudgeGain(readings(c.Baseline, most, scale), readings(c.Candidate, 0, scale), c.Rounds)
	}
	gain := weigh(func(results.Trial) float64 { return 1 })
	// Replies that are shorter by too little to be sure of must not be the cause.
	if gain.Result == results.Pass {
		gain.Result = weigh(func(t results.Trial) float64 { return math.Max(t.OutputTokens, 1) }).Result
	}
	if gain.Result == results.Inconclusive {
		return false
	}
	if c.Improved = gain.Result == results.Pass; !slices.ContainsFunc(c.Baseline, func(t results.Trial) bool { return valueOf(t) == 0 }) {
		c.Gain, c.GainInterval = &gain.Change, &gain.Interval
	} else {
		c.GainAtLeast = &gain.Interval[0]
	}
	return true
}

func readings(trials []results.Trial, forZero float64, scale func(results.Trial) float64) (all []contrast.Reading) {
	tokens := 1.0
	for _, t := range trials {
		tokens = max(tokens, scale(t))
	}
	for _, t := range trials {
		r := contrast.Reading{Value: valueOf(t) * scale(t)}
		if r.Value == 0 {
			r.Value = forZero * tokens
		}
		if r.Low, r.High = r.Value, r.Value; t.PromptClient != nil {
			r.Low, r.High = t.PromptClient[0]*scale(t), t.PromptClient[1]*scale(t)
		}
		all = append(all, r)
	}
	return all
}
