package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Session is a run that waits in its profile stage, and measures when it is told to.
// After an error only Close is of use.
type Session struct {
	job   *job
	steps chan func(context.Context) error
	// done gets each step's end, and ended is closed at the run's.
	done  chan error
	ended chan struct{}
	err   error
	// roundsLeft counts those that were planned and not measured.
	roundsLeft int
}

// Open takes one side of a comparison through its stress check. The session is nil after an
// error, and the run is nil if it never got a folder.
func Open(ctx context.Context, cell *scenarios.Scenario, side string, options Options) (*Session, *results.Run, error) {
	j := newJob(cell, options, false)
	j.setLabel(side)
	s := &Session{job: j, steps: make(chan func(context.Context) error), done: make(chan error), ended: make(chan struct{})}
	j.session = s
	err := j.check()
	if err == nil {
		err = j.checkCards(localCards())
	}
	if err == nil {
		err = j.create(ctx)
	}
	if err != nil {
		return nil, nil, j.secrets.HideIn(err)
	}
	go func() {
		defer close(s.ended)
		s.err = j.secrets.HideIn(j.execute(ctx))
	}()
	if err := s.do(j.probeIfHere); err != nil {
		return nil, j.run, s.Close()
	}
	return s, j.run, nil
}

// Draft is the record that a cell would start with. It uses no network.
func Draft(cell *scenarios.Scenario, options Options) (*results.Record, error) {
	j := newJob(cell, options, false)
	if err := j.check(); err != nil {
		return nil, j.secrets.HideIn(err)
	}
	return new(j.newRecord()), nil
}

// ServedModels lists the models of an attached cell's server; none if it has no list. wanted stands in for such a list.
func ServedModels(ctx context.Context, cell *scenarios.Scenario, wanted string, options Options) (names []string, err error) {
	asking := *cell
	asking.Model = wanted
	j := newJob(&asking, options, false)
	if err = j.check(); err == nil {
		err = j.attach(ctx)
	}
	if j.server == nil {
		return nil, j.secrets.HideIn(err)
	}
	defer j.server.close()
	for _, model := range j.server.models {
		names = append(names, j.secrets.SparingWords().Hide(model.ID))
	}
	return names, j.secrets.HideIn(err)
}

// WhyInTurn says why this machine's cards cannot hold both servers at once; "" if they can.
func WhyInTurn(one, other *scenarios.Scenario) string {
	card, count := (&job{scenario: one}).card()
	otherCard, otherCount := (&job{scenario: other}).card()
	switch {
	case one.Deploy.Target != "local" || other.Deploy.Target != "local":
	case count == 0 || otherCount == 0:
		if slices.Contains(gpuEngines, one.Deploy.Engine) || slices.Contains(gpuEngines, other.Deploy.Engine) || count+otherCount > 0 {
			return "a side names no card, and would take whichever it finds; name each side's in deploy.gpus to run both at once"
		}
	case card.Name == otherCard.Name && localCards().Check(card, count+otherCount) != nil:
		return fmt.Sprintf("together they need %d x %s, and this machine has fewer", count+otherCount, card.Name)
	}
	return ""
}

// Record is the run's, as far as it has got. Read it only between steps.
func (s *Session) Record() *results.Record { return s.job.record }

func (j *job) probeIfHere(ctx context.Context) error {
	if !j.loadsFromHere() {
		return nil
	}
	_, err := j.probe(ctx)
	return err
}

// serve is the session's profile stage.
func (s *Session) serve(ctx context.Context) error {
	for {
		s.job.report("waiting for its turn", 0)
		select {
		case step, open := <-s.steps:
			if !open {
				return s.unfinished()
			}
			err := step(ctx)
			if s.done <- err; err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// errCutShort ends a run whose comparison broke off for a cause that is not its own.
var errCutShort = errors.New("the comparison ended before this side was measured in full")

// unfinished keeps a run from passing without points, or without all its rounds.
func (s *Session) unfinished() error {
	if len(s.job.record.Points()) == 0 && !s.job.scenario.Sweep.Skip || s.roundsLeft > 0 {
		return errCutShort
	}
	return nil
}

func (s *Session) do(step func(context.Context) error) error {
	select {
	case s.steps <- step:
		return s.job.secrets.HideIn(<-s.done)
	case <-s.ended:
		return errors.Join(s.err, errors.New("the run has ended"))
	}
}

// Measure brings the run's points up to the sweep's repeats, of which there will be so many rounds in the end.
// It deploys a suspended server again.
func (s *Session) Measure(sweep scenarios.Sweep, rounds int) error {
	return s.do(func(ctx context.Context) error {
		s.roundsLeft = rounds - sweep.Repeats
		err := s.measure(ctx, sweep)
		if record := s.job.record; errors.Is(err, failure.ErrModel) && record.Status != results.Failed && mayRecover(record.Points(), sweep, rounds) {
			return nil
		}
		return err
	})
}

// mayRecover reports that points are invalid only for failures that the remaining rounds may outweigh.
// One failure is 5% of a first round of 20 requests, and 0.5% of ten such rounds.
func mayRecover(points []results.Point, sweep scenarios.Sweep, rounds int) bool {
	hopeless := func(p results.Point) bool {
		allowed := sweep.MaxFailureRate * float64(p.Requests*rounds) / float64(sweep.Repeats)
		return len(p.Windows) < sweep.Repeats || !p.Valid && (p.ClientAtFault() || p.Failed == 0 || p.Failed == p.Requests || float64(p.Failed) > allowed)
	}
	return sweep.Repeats < rounds && slices.ContainsFunc(points, func(p results.Point) bool { return !p.Valid }) && !slices.ContainsFunc(points, hopeless)
}

func (s *Session) measure(ctx context.Context, sweep scenarios.Sweep) error {
	j := s.job
	if j.deployment == nil && j.scenario.Deploy.Target != "attach" {
		if err := j.startServer(ctx); err != nil {
			return err
		}
		j.prompts.accepted = false // a new probe takes the cold start
	}
	// The scenario's own sweep sizes the server, which must be the same each time.
	defer func(own scenarios.Sweep) { j.scenario.Sweep = own }(j.scenario.Sweep)
	j.scenario.Sweep = sweep
	j.record.Setup.Search = setupOf(j.scenario).Search
	j.describeLoad(j.record, j.record.Workload.API)
	return j.watchingServer(j.profile)(ctx)
}

// Scout measures a sweep and returns its valid points, at least one, but keeps none of them in the run.
func (s *Session) Scout(sweep scenarios.Sweep) (points []results.Point, err error) {
	err = s.do(func(ctx context.Context) error {
		j := s.job
		err := s.measure(ctx, sweep)
		points = slices.DeleteFunc(slices.Clone(j.record.Points()), func(p results.Point) bool { return !p.Valid || p.Overloaded })
		// A search may well find where the server breaks.
		if len(points) == 0 || err != nil && !errors.Is(err, failure.ErrModel) {
			return errors.Join(err, errors.New("the search found no load that the server holds"))
		}
		for _, point := range j.record.Points() {
			for _, window := range point.Windows {
				files, _ := filepath.Glob(filepath.Join(j.run.Dir, samplesFolder, window.Series+".*"))
				for _, file := range files {
					_ = os.Remove(file) // no record names it any more
				}
			}
		}
		// Rounds reuse the series' names, and must not reuse their prompts.
		j.record.Latencies, j.record.Rates, j.prompts.source = nil, nil, nil
		j.salt++
		return j.loadWorkload()
	})
	return points, err
}

// Suspend ends the server, which frees its cards for another.
func (s *Session) Suspend() error {
	return s.do(func(ctx context.Context) error {
		j := s.job
		if j.deployment == nil {
			return nil
		}
		err := j.deployment.Stop(ctx)
		if j.deployment = nil; j.releaseCards != nil {
			j.releaseCards()
		}
		return err
	})
}

// LoneLatency is the time of one request on the idle server; zero if unknown.
func (s *Session) LoneLatency() time.Duration {
	return s.job.loneLatency()
}

// Close tears the run down, and returns its error.
func (s *Session) Close() error {
	close(s.steps)
	if <-s.ended; errors.Is(s.err, errCutShort) {
		return nil // whoever cut it short knows why
	}
	return s.err
}
