package tune

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/servebench/servebench/results"
)

// mostFailures in a row call for a check that the machine is not at fault.
const mostFailures = 3

// job is one start of a server.
type job struct {
	candidate int
	// toBeat ends the measurement as soon as the candidate is surely below it.
	toBeat float64
	// confirms says that it is part of a round, and inFull that it sends all the requests that the scenario lists.
	confirms, inFull bool
}

// search runs the trials and the confirmation. It knows no scenario and no server.
type search struct {
	chooser
	*results.Tuning
	rounds int
	// deadline is zero without a limit on time.
	began, deadline time.Time
	// hurried says that the trials ended for lack of time.
	hurried bool
	// start returns an error only where the tuning cannot go on. A trial that it did not start has only its reason.
	start func(context.Context, job) (trial results.Trial, started bool, err error)
	// ended stores the state, and tells of a start that has ended.
	ended func(what string, trial results.Trial, left time.Duration) error
}

func (s *search) run(ctx context.Context) error {
	defer s.settle()
	failures := 0
	for len(s.Trials) < s.MaxStarts {
		if s.hurried = !s.hasTimeForTrial(); s.hurried {
			break
		}
		trial, found, err := s.nextTrial(ctx)
		if err == nil && !found && trial.Failed {
			// Whatever refused all the rest, such as a full queue, may refuse the starting point too.
			err = s.checkMachine(ctx, failures)
			failures = 0
		}
		if err != nil {
			return err
		} else if !found {
			break
		}
		s.Trials, s.Starts = append(s.Trials, trial), s.Starts+1
		most := min(s.MaxStarts, len(s.levels)-len(s.Dropped))
		if err := s.ended(fmt.Sprintf("trial %d of %d", len(s.Trials), most), trial, s.timeFor(most-len(s.Trials)+2*s.rounds)); err != nil {
			return err
		}
		if failures++; !trial.Failed && !trial.Unmeasured {
			failures = 0
		} else if failures == mostFailures {
			if err := s.checkMachine(ctx, failures); err != nil {
				return err
			}
			failures = 0
		}
	}
	if failures > 0 && failures == len(s.Trials)-1 {
		if err := s.checkMachine(ctx, failures); err != nil {
			return err
		}
	}
	return s.confirm(ctx)
}

// checkMachine starts the starting point again. If that fails too, the latest trials say nothing of their candidates.
func (s *search) checkMachine(ctx context.Context, failures int) error {
	s.Checks++
	_, _, err := s.start(ctx, job{candidate: startingPoint, toBeat: math.Inf(1), confirms: true})
	if err == nil || ctx.Err() != nil {
		return err
	}
	for i := range failures {
		s.Trials[len(s.Trials)-1-i].Unmeasured = true
	}
	return fmt.Errorf("the latest trials failed, and now so does %s", err.Error())
}

// nextTrial goes down the ranking until a candidate starts.
func (s *search) nextTrial(ctx context.Context) (trial results.Trial, found bool, err error) {
	if len(s.Trials) == 0 {
		return s.start(ctx, job{candidate: startingPoint})
	}
	candidates, leader := s.ranked(s.Trials, s.Dropped)
	for _, candidate := range candidates {
		if trial, found, err = s.start(ctx, job{candidate: candidate, toBeat: valueOf(leader)}); found || err != nil {
			return trial, found, err
		}
		s.Dropped = append(s.Dropped, trial)
	}
	return trial, false, nil
}

// timeFor is how long so many starts will take, if they are like those that gave a figure.
func (s *search) timeFor(starts int) time.Duration {
	var seconds, count float64
	for _, t := range s.Trials {
		if t.Value != nil {
			seconds, count = seconds+t.Seconds, count+1
		}
	}
	expected := time.Duration(float64(starts) * seconds / max(count, 1) * float64(time.Second))
	if s.deadline.IsZero() {
		return expected
	}
	return min(expected, time.Until(s.deadline))
}

// hasTimeForTrial keeps time for the confirmation, but never more than half of it.
func (s *search) hasTimeForTrial() bool {
	return s.deadline.IsZero() || time.Until(s.deadline) > s.timeFor(1)+min(s.timeToConfirm(s.rounds), s.deadline.Sub(s.began)/2)
}
