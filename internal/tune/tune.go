// Package tune looks for the settings under which a deployment serves more, and claims only the gain that fresh rounds confirm.
package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// The defaults of a scenario's tune section.
const (
	DefaultStarts = 12
	DefaultRounds = 4
)

var (
	errOutOfTime = errors.New("the time ran out")
	units        = map[string]string{results.ObjectiveThroughput: "requests/s", results.ObjectiveCost: "requests/$", results.ObjectiveEnergy: "requests/kJ"}
)

// Request is a tuning to make.
type Request struct {
	Scenario *scenarios.Scenario
	// Resume continues the tuning in Folder, or else the scenario's latest under Options.OutDir.
	Resume  bool
	Folder  string
	Options pipeline.Options
}

// Run returns the tuning and its folder, also after an error if it got that far.
func Run(ctx context.Context, r Request) (*results.Tuning, string, error) {
	began, scenario := time.Now(), new(*r.Scenario)
	candidates, start, err := spaceOf(ctx, scenario)
	if err != nil {
		return nil, "", err
	}
	objective := cmp.Or(scenario.Tune.Objective, results.ObjectiveThroughput)
	dropped, forecasts, err := candidates.survey(ctx, objective)
	if err != nil {
		return nil, "", err
	}
	// What is wrong with the scenario itself must not pass for a fault of each candidate.
	draft, err := pipeline.Draft(ctx, start, r.Options)
	if err != nil {
		return nil, "", err
	}
	tuning := &results.Tuning{
		TuningFormat: tuningFormat, Scenario: scenario.Name, Model: draft.ModelRepo, Simulated: draft.Simulated, WorkloadHash: draft.Environment.WorkloadHash,
		Objective: objective, Unit: units[objective], Candidates: len(candidates.levels) - 1, Trials: []results.Trial{},
	}
	dir, lock, err := r.openFolder(candidates, tuning)
	if err != nil {
		return nil, "", err
	}
	defer lock.Close()
	// What was dropped or not measured may work by now.
	tuning.Dropped = dropped
	tuning.MaxStarts = cmp.Or(scenario.Tune.MaxStarts, DefaultStarts)
	if len(tuning.Confirmations) == 0 { // they name trials by their numbers
		tuning.Trials = slices.DeleteFunc(tuning.Trials, func(t results.Trial) bool { return t.Unmeasured })
	}
	tuning.Starts = len(tuning.Trials)

	view := r.Options.View
	r.Options.OutDir, r.Options.Side, r.Options.View = filepath.Join(dir, trialsFolder), results.TrialSide, quietView{view}
	t := newTrier(candidates, tuning, dir, r.Options)
	s := &search{
		chooser: chooser{grid: candidates.grid, forecasts: forecasts, seed: uint64(scenario.Workload.Seed)}, Tuning: tuning,
		rounds: cmp.Or(scenario.Tune.Rounds, DefaultRounds), began: began, start: t.start,
	}
	log := slog.New(view.Handler(""))
	s.ended = func(what string, trial results.Trial, left time.Duration) error {
		log.Info(fmt.Sprintf("%s: %s; about %s left", what, report.TrialLine(tuning, trial), progress.Brief(left)))
		view.Status("tune", left, what+" is done")
		return save(dir, tuning)
	}
	log.Info(fmt.Sprintf("tune %s: up to %d trials (candidates: %d, dropped: %d), and then %d starts or more to confirm the leader",
		dir, tuning.MaxStarts, tuning.Candidates, len(dropped), 2*s.rounds))
	tuning.Finished = false
	if err = save(dir, tuning); err == nil {
		err = s.runWithin(ctx, scenario.Tune.MaxTime)
	}
	view.Status("tune", 0)
	var why string
	switch {
	case errors.Is(err, errOutOfTime), err == nil && s.hurried && tuning.Starts <= 1:
		why, err = errOutOfTime.Error(), nil
		if len(tuning.Trials) == 0 {
			err = errors.New("the time ran out before the starting point was measured; raise --max-time")
		}
	case ctx.Err() != nil:
		why = "the tuning was interrupted"
	case err != nil:
		why = firstLines(err)
	}
	return tuning, dir, errors.Join(err, t.conclude(s, why), save(dir, tuning), report.WriteTuning(dir, tuning))
}

func (s *search) runWithin(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if limit > 0 {
		// A run takes a cancellation for an interruption, and a deadline for a failure.
		s.deadline = s.began.Add(limit)
		defer time.AfterFunc(time.Until(s.deadline), func() { cancel(errOutOfTime) }).Stop()
	}
	err := s.run(ctx)
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errOutOfTime) {
		return errOutOfTime
	}
	return err
}

// spaceOf also returns the starting point. It makes the scenario one that runs from any folder.
func spaceOf(ctx context.Context, scenario *scenarios.Scenario) (s space, start *scenarios.Scenario, err error) {
	if start, err = scenario.Tuned(nil, nil); err != nil {
		return s, nil, err
	}
	switch sweep := start.Sweep; {
	case plan.Outline(start).Target.Attached:
		return s, nil, failure.Input("bench tune starts a server for each trial, which target attach cannot; give the scenario another deploy.target")
	case sweep.Skip || len(sweep.Phases) > 0 || sweep.Arrival == "ramp" || start.Workload.OnSchedule():
		return s, nil, failure.Input("bench tune needs the throughput within the limits, which only steady loads give; sweep over batch sizes or rates, without skip, phases, a ramp or a timed trace")
	case sweep.SLO == 0 && len(sweep.Limits) == 0:
		return s, nil, failure.Input("bench tune needs a limit to keep; set sweep.slo or sweep.limits")
	}
	deploy := start.Deploy
	isFile := func(word string) bool {
		_, err := os.Stat(filepath.Join(scenario.Dir(), word))
		return err == nil && word != ""
	}
	if len(deploy.Command)+len(deploy.Launcher)+len(start.Quantize.Command) > 0 || slices.ContainsFunc(deploy.Args, isFile) {
		scenario.Deploy.WorkDir = cmp.Or(scenario.Deploy.WorkDir, scenario.Dir())
	}
	rendered, err := pipeline.Render(ctx, start, 0)
	if err != nil {
		return s, nil, err
	}
	s, err = newSpace(scenario, start, rendered[0].Command)
	return s, start, err
}

// quietView keeps the stages of twenty runs from burying the trials' own lines.
type quietView struct{ progress.View }

func (v quietView) Handler(label string) slog.Handler { return quietHandler{v.View.Handler(label)} }

type quietHandler struct{ slog.Handler }

func (h quietHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level == slog.LevelInfo {
		record.Level = progress.LevelDetail
	}
	if !h.Enabled(ctx, record.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
