package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Session is a run whose server is up, and which measures when it is told to. After an error only Close is of use.
type Session struct {
	prepared
	run      *runstore.Run
	sequence sequence
	// beforeDeploy, if set, waits for the other runs of a matrix.
	beforeDeploy func()
	// ended, if set, lets those go on that have this run for their baseline.
	ended func()
	// log is the run's own, once it is open.
	log       io.Closer
	serverLog io.Writer

	// model is set by the stages up to publish, and server and connection by deploy.
	model  weights.Model
	server target.Server
	// connection is nil where the server is out of this machine's reach.
	connection *endpoint.Endpoint
	suspended  bool
	// unscored, if set, is why the replies are not to be scored after all.
	unscored failure.Skip
}

// Open takes a cell through its stress check. The session is nil after an error, and the run is nil if it never got a folder.
func Open(ctx context.Context, cell *scenarios.Scenario, options Options) (*Session, *results.Run, error) {
	p, err := prepareChecked(ctx, cell, options, origin{})
	if err == nil {
		err = p.reach(ctx)
	}
	var s *Session
	if err == nil {
		s, err = p.create(ctx)
	}
	if err != nil {
		return nil, nil, p.progress.Secrets().HideIn(err)
	}
	if err := s.open(ctx); err != nil {
		return nil, s.run.Run, s.Close(ctx, err)
	}
	return s, s.run.Run, nil
}

// complete is a whole run: it measures the scenario's own sweep.
func (s *Session) complete(ctx context.Context) error {
	err := s.open(ctx)
	if err == nil {
		err = s.Measure(ctx, s.plan.Scenario.Sweep)
	}
	return s.Close(ctx, err)
}

// create makes the run's folder. An attached server is asked first, since it may
// have to name the model; if it cannot be reached, there is no run.
func (p prepared) create(ctx context.Context) (*Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	connection, err := p.attach(ctx)
	if err != nil {
		return nil, err
	}
	create := func() (*runstore.Run, error) {
		record := p.record()
		record.Simulated = record.Simulated || connection != nil && connection.Simulated
		return runstore.Create(p.options.OutDir, record, p.progress)
	}
	var run *runstore.Run
	if claimer, ok := p.target.(target.Claimer); ok {
		run, err = claimer.Claim(ctx, create)
	} else {
		run, err = create()
	}
	if err != nil {
		return nil, err
	}
	scenario, err := p.plan.StoredScenario()
	if err == nil {
		err = run.WriteFile(runpath.Scenario, scenario)
	}
	if err != nil {
		run.Unlock()
		return nil, errors.Join(fmt.Errorf("cannot save the scenario: %w", err), p.undo.runAll(ctx))
	}
	return p.sessionOn(run, connection), nil
}

func (p prepared) sessionOn(run *runstore.Run, connection *endpoint.Endpoint) *Session {
	return &Session{prepared: p, run: run, connection: connection, sequence: sequence{stages: &run.Record.Stages, save: run.Save, progress: p.progress}}
}

// open runs the stages before the sweep, and begins that.
func (s *Session) open(ctx context.Context) error {
	var err error
	if s.log, err = s.run.StartLog(); err != nil {
		return err
	}
	s.progress.Log.Info("run "+s.run.Dir, "submission_id", s.run.Record.SubmissionID)
	before := s.stagesBefore()
	for _, next := range slices.Concat(before, []stage{{name: measure.Profile}}, s.stagesAfter()) {
		s.sequence.planned = append(s.sequence.planned, next.name)
	}
	if err := s.sequence.runAll(ctx, before...); err != nil {
		return err
	}
	return s.sequence.begin(measure.Profile)
}

// Record is the run's, as far as it has got.
func (s *Session) Record() *results.Record { return &s.run.Record }

// Probe makes sure that the server takes the requests, if this machine sends them. The record then has their final form.
func (s *Session) Probe(ctx context.Context) error { return s.step(ctx, s.stageOf(probeStep).run) }

func (s *Session) probe(ctx context.Context) error {
	if s.connection == nil {
		return nil
	}
	return s.here().Probe(ctx, s.plan, s.run)
}

// IdleLatency is the time of one request on the idle server; zero if unknown.
func (s *Session) IdleLatency() time.Duration { return measure.IdleLatency(s.connection, s.Record()) }

// Measure adds what the run lacks of a sweep's points and repeats. It deploys a suspended server again.
func (s *Session) Measure(ctx context.Context, sweep scenarios.Sweep) error {
	if sweep.Skip {
		return nil
	}
	if s.options.Side != "" {
		s.plan.WithSweep(s.within(sweep)).DescribeLoad(s.Record(), s.Record().Workload.API)
	}
	return s.step(ctx, func(ctx context.Context) error { return s.take(ctx, target.Step{Name: measure.Profile, Sweep: sweep}) })
}

// within keeps to the plan's own sweep, which sizes the server and must be the same at each start.
func (s *Session) within(sweep scenarios.Sweep) scenarios.Sweep {
	sweep.MaxBatchSize = min(sweep.MaxBatchSize, s.plan.Scenario.Sweep.MaxBatchSize)
	return sweep
}

func (s *Session) profile(ctx context.Context, sweep scenarios.Sweep) (err error) {
	if sparing, ok := s.target.(target.Sparing); ok && sparing.WantsSpare() {
		err = s.start(ctx, sparing.StartSpare)
	} else if s.suspended {
		err = s.start(ctx, s.target.Start)
	}
	task := measure.Task{Stage: measure.Profile, Plan: s.plan.WithSweep(s.within(sweep))}
	switch {
	case err != nil:
		return err
	case task.Plan.Scenario.RunsOverTime():
		return s.runOverTime(ctx, task)
	}
	return s.runTask(ctx, task)
}

// Discard drops the points so far. Later ones reuse their series' names, and get other prompts.
func (s *Session) Discard(ctx context.Context) error {
	if elsewhere, delegated := s.target.(target.Delegate); delegated {
		if err := elsewhere.Take(ctx, s.plan, target.Step{Name: discardStep}); err != nil {
			return err
		}
	}
	return s.discard()
}

func (s *Session) discard() (err error) {
	s.run.DiscardPoints()
	s.plan, err = s.plan.WithNewPrompts()
	if s.connection != nil {
		s.connection.TakePromptsFrom(s.plan)
	}
	return err
}

// ForgoScore has Close skip the scoring, for this reason.
func (s *Session) ForgoScore(reason string) { s.unscored = failure.Skip(reason) }

// Conflict says why another cell's server cannot be up beside this one; "" if it can.
func (s *Session) Conflict(other *scenarios.Scenario) string {
	if rival, ok := s.target.(target.Rival); ok {
		return rival.Conflict(plan.Outline(other))
	}
	return ""
}

// Suspend ends the server, which frees its cards for another.
func (s *Session) Suspend(ctx context.Context) error {
	if elsewhere, delegated := s.target.(target.Delegate); delegated {
		return s.step(ctx, elsewhere.Dismiss)
	}
	if s.server.Stop == nil {
		return nil
	}
	stop := s.server.Stop
	s.server, s.suspended = target.Server{}, true
	return s.step(ctx, stop)
}

// step does work of the profile stage, which lasts from open to Close.
func (s *Session) step(ctx context.Context, work func(context.Context) error) error {
	err := s.sequence.attempt(ctx, work)
	if s.options.Side != "" {
		s.progress.Say("waiting for its turn")
	}
	return s.progress.Secrets().HideIn(err)
}
