package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Resume continues a stored run: it keeps a passed stress check and the valid points,
// deploys again, and measures the rest. The scenario may be nil, for the run's own;
// that copy has no secrets, so a run that needs some must be given them in changes, or the original.
func Resume(ctx context.Context, path string, scenario *scenarios.Scenario, options Options, changes ...scenarios.Override) (*results.Run, error) {
	stored, err := runstore.Open(path)
	if err != nil {
		return nil, err
	}
	if err := stored.Record.CheckMeasured("be resumed"); err != nil {
		return nil, failure.Input("%w", err)
	}
	// The lock comes before any look at the record, which another bench may be about to complete.
	run, err := runstore.Lock(stored, nil)
	if err != nil {
		return nil, err
	}
	defer run.Unlock()
	cell, workDir, err := cellToResume(stored, scenario, changes)
	if err != nil {
		return nil, err
	}
	switch record := &run.Record; {
	case record.Outcome == results.OutcomePassed:
		slog.New(options.View.Handler("")).Info("the run is already complete")
		// A kill or a full disk may have come between the record and the report.
		return stored, runstore.WriteReport(stored)
	case record.Setup.Side == results.TrialSide:
		return nil, failure.Input("%s is a trial of a tuning, which cannot be resumed on its own; use bench tune --resume", run.Dir)
	case record.Setup.Side != "":
		return nil, failure.Input("%s is the %s of a comparison, which cannot be resumed on its own; run bench gate again", run.Dir, record.Setup.Side)
	case record.Status == results.Inactive:
		return nil, failure.Input("%s was deactivated, and resuming would deploy it again; start a new run, or first run: bench teardown %[1]s", run.Dir)
	}
	cell.Deploy.Force = cell.Deploy.Force || options.Force
	options.Commits = run.Record.DatasetCommits
	p, err := prepareChecked(ctx, cell, options, origin{given: plan.Given{WorkDir: workDir, Revision: run.Record.ModelRevision}, earlier: run.Record.Deployment})
	if err != nil {
		return nil, err
	}
	run.Progress = p.progress
	session, err := p.reopen(ctx, run)
	if err != nil {
		return nil, p.progress.Public(err)
	}
	return stored, session.complete(ctx)
}

// reopen changes nothing until it knows that new figures would belong in the run.
func (p prepared) reopen(ctx context.Context, run *runstore.Run) (*Session, error) {
	record := &run.Record
	unchecked, err := p.plan.CheckHiddenValues(record.Environment.Hidden, run.Dir)
	if err := cmp.Or(err, p.reach(ctx)); err != nil {
		return nil, err
	}
	p.progress.NoteAll(unchecked)
	if !p.plan.SendsAs(record) {
		return nil, failure.Input("%s has changed since the run began, so new figures would not belong in it; start a new run", record.Workload.Source)
	}
	// A server that had only a chat route may have both by now, and all points must be of one.
	if len(record.Points()) > 0 && record.Workload.API != p.plan.API() {
		p.plan = p.plan.WithAPI(record.Workload.API)
	}
	connection, err := p.attach(ctx)
	// Another machine checks the weights that it has.
	if _, delegated := p.target.(target.Delegate); !delegated {
		err = cmp.Or(err, checkSameWeights(ctx, p.target.Weights(), record))
	}
	if err != nil {
		return nil, err
	}
	if claimer, ok := p.target.(target.Claimer); ok {
		if err := claimer.Reclaim(ctx, run); err != nil {
			return nil, err
		}
	}
	return p.sessionOn(run, connection), keepWhatHolds(run)
}

// checkSameWeights refuses to add one model's figures to another's.
func checkSameWeights(ctx context.Context, supply *weights.Supply, record *results.Record) error {
	if record.Weights == nil || record.Weights.Key == "" || len(record.Stress)+len(record.Points()) == 0 {
		return nil
	}
	model, err := supply.Examine(ctx, true)
	if err != nil {
		return err
	}
	if key, err := model.Conversion.Key(); err != nil || key == record.Weights.Key {
		return err
	}
	return failure.Input("the weights of %s, or the way to quantize them, have changed since the run began, so new figures would not belong in it; start a new run", supply.Source)
}

// keepWhatHolds takes out of the record whatever must be measured again, and sets its samples aside.
func keepWhatHolds(run *runstore.Run) error {
	record, log := &run.Record, run.Progress.Log
	record.SetStatus(results.Pending, "the run was resumed")
	record.Outcome, record.Stages, record.Gate = "", nil, nil
	if len(record.Points()) > 0 {
		run.KeepNotes()
		run.Progress.Note("The run was resumed, so its points were not measured in one sitting. Run it anew if the machine or the server has changed.")
	}
	// Further windows would be pooled with whatever is left of a point's samples.
	run.DropPoints(func(point results.Point) bool {
		err := runfile.CheckSamples(run.Run, &point)
		if err != nil {
			log.Warn(fmt.Sprintf("the point at %s will be measured again: %v", point.Label(), err))
		}
		return err != nil
	})
	for _, points := range [][]results.Point{record.Latencies, record.Rates} {
		for i := range points {
			points[i].Unfinished = nil
		}
	}
	// A search keeps the invalid points that showed it where the server's end is.
	for faulty := record.Faulty(); faulty != nil; faulty = record.Faulty() {
		load := faulty.Load()
		run.DropPoints(func(point results.Point) bool { return point.Load() == load })
	}
	folder, err := run.SetAside()
	if folder != "" {
		log.Info("the samples of what is measured again are now in " + run.Path(folder))
	}
	return err
}

// cellToResume also returns the server's working folder, if the scenario is the stored copy.
func cellToResume(run *results.Run, scenario *scenarios.Scenario, changes []scenarios.Override) (cell *scenarios.Scenario, workDir string, err error) {
	path := filepath.Join(run.Dir, runpath.Scenario)
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && len(run.Record.Stages) == 0 && run.Record.Imported == nil {
		return nil, "", failure.Input("%s ended before its first stage, so there is nothing to resume; start a new run", run.Dir)
	} else if err != nil {
		return nil, "", failure.Input("cannot resume: %w", err)
	}
	given := scenario != nil || len(changes) > 0
	if scenario == nil {
		if scenario, err = scenarios.Load(path, changes...); err != nil {
			return nil, "", err
		}
	}
	if dir, _ := filepath.Abs(run.Dir); scenario.Dir() == dir {
		workDir = plan.StoredWorkDir(stored)
	}
	cells, err := scenario.Expand()
	if err != nil {
		return nil, "", err
	}
	var fewest []string
	for _, cell := range cells {
		// The stored scenario has the model that an attached server named.
		cell.Model = cmp.Or(cell.Model, run.Record.ModelRepo)
		if cell.Score.Sibling() != "" {
			cell.Score.Against = cmp.Or(plan.StoredBaseline(stored), cell.Score.Against)
		}
		differences := plan.Differences(stored, cell)
		if !given || len(differences) == 0 {
			return cell, workDir, nil
		}
		if fewest == nil || len(differences) < len(fewest) {
			fewest = differences
		}
	}
	return nil, "", failure.Input("the scenario differs from %s in %s, so its figures would not belong in that run; start a new one", path, strings.Join(fewest, ", "))
}
