package remote

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/failure"
)

// scheduler answers with the phase that it has for the time since the start, and with an error for none.
type scheduler struct {
	Launcher
	began time.Time
	phase func(time.Duration) Phase
	kills *int
}

func (s scheduler) State(context.Context, *Link, Job) (State, error) {
	if phase := s.phase(time.Since(s.began)); phase != "" {
		return State{Phase: phase}, nil
	}
	return State{}, errors.New("socket timed out")
}

func (s scheduler) Kill(context.Context, *Link, Job) error {
	*s.kills++
	return nil
}

func TestAStopOutlastsASlowScheduler(t *testing.T) {
	until := func(change time.Duration, before, after Phase) func(time.Duration) Phase {
		return func(elapsed time.Duration) Phase { return map[bool]Phase{true: before, false: after}[elapsed < change] }
	}
	for name, c := range map[string]struct {
		phase   func(time.Duration) Phase
		failing bool
		kills   int
	}{
		"silent for a while": {phase: until(5*time.Second, "", Ended)},
		"a long epilog":      {phase: until(time.Second, Running, Ending)},
		"silent for good":    {phase: until(0, "", ""), failing: true, kills: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := scheduler{began: time.Now(), phase: c.phase, kills: new(0)}
				v := visit{mirrorHere(t).link, s, "id"}
				_, _, err := v.stop(t.Context())
				if (err != nil) != c.failing || *s.kills != c.kills || !isFile(v.path(stopFile)) || time.Since(s.began) > 45*time.Second {
					t.Errorf("%v after %s and %d kills", err, time.Since(s.began), *s.kills)
				}
			})
		})
	}
}

func TestAStepEndsWithAJobThatSlurmCannotCleanUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := mirrorHere(t)
		stuck := scheduler{began: time.Now(), phase: func(time.Duration) Phase { return Ending }, kills: new(0)}
		host := &Target{visit: visit{m.link, stuck, "id"}, mirror: m, agent: &hired{release: func() {}}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := host.await(ctx, func(context.Context) (bool, error) { return false, nil }); !errors.Is(err, failure.ErrHostLost) {
			t.Error(err)
		}
	})
}

func TestADeathOnTheHostIsStillOneHere(t *testing.T) {
	if err := resultOf(failure.Died("exit status 1")).err(); !errors.Is(err, failure.ErrDied) || err.Error() != "exit status 1" {
		t.Error(err)
	}
}
