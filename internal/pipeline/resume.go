package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Resume continues a stored run: it keeps a passed stress check and the valid points,
// deploys again, and measures the rest. The scenario may be nil, for the run's own;
// that copy has no secrets, so a run that needs some must be given them in changes, or the original.
func Resume(ctx context.Context, path string, scenario *scenarios.Scenario, options Options, changes ...scenarios.Override) (*results.Run, error) {
	run, err := openStored(path)
	if err != nil {
		return nil, err
	}
	// The lock comes before any look at the record, which another bench may be about to complete.
	unlock, err := lockStored(run)
	if err != nil {
		return nil, err
	}
	defer unlock()
	cell, workDir, err := cellToResume(run, scenario, changes)
	if err != nil {
		return nil, err
	}
	cell.Deploy.Force = cell.Deploy.Force || options.Force
	j := newJob(cell, options, false)
	j.unlock = unlock
	// The stored copy may also be named as a file.
	if dir, _ := filepath.Abs(run.Dir); scenario == nil || scenario.Dir() == dir {
		j.workDir = workDir
	}
	if run.Record.Outcome == results.OutcomePassed {
		j.log.Info("the run is already complete")
		// A kill or a full disk may have come between the record and the report.
		return run, writeReport(run)
	}
	if side := run.Record.Setup.Side; side != "" {
		return nil, failure.Input("%s is the %s of a comparison, which cannot be continued one side at a time; run bench gate again", run.Dir, side)
	}
	if run.Record.Status == results.Inactive {
		return nil, failure.Input("%s was deactivated, and resuming would deploy it again; start a new run, or first run: bench teardown %[1]s", run.Dir)
	}
	if err := cmp.Or(j.check(), j.checkCards(localCards())); err != nil {
		return nil, j.labelled(err)
	}
	unchecked, err := j.checkHiddenValues(run.Record.Environment.Hidden, run.Dir)
	if err != nil {
		return nil, err
	}
	j.noteAll(unchecked)
	if !j.loadSpec(run.Record.Workload.API).Matches(run.Record.Environment.WorkloadHash, j.workload.Digest()) {
		return nil, failure.Input("%s has changed since the run began, so new figures would not belong in it; start a new run", j.workload.Name())
	}
	// A server that had only a chat route may have both by now, and all points must be of one.
	if len(run.Record.Points()) > 0 && run.Record.Workload.API != j.api() {
		cell.Workload.API = run.Record.Workload.API
	}
	if err := j.attach(ctx); err != nil {
		return nil, j.labelled(err)
	}
	j.run, j.record, j.save = run, &run.Record, j.saveRecord
	if err := j.checkSameWeights(ctx); err != nil {
		return nil, j.labelled(err)
	}
	if j.cluster != nil {
		if err := j.reclaim(ctx); err != nil {
			return nil, j.labelled(err)
		}
	}
	record := &run.Record
	record.SetStatus(results.Pending, "the run was resumed")
	record.Outcome, record.Stages, record.Gate = "", nil, nil
	if len(record.Points()) > 0 {
		j.keepNotes()
		j.note("The run was resumed, so its points were not measured in one sitting. Run it anew if the machine or the server has changed.")
	}
	dropPoints(record, j.lostSamples)
	for _, points := range [][]results.Point{record.Latencies, record.Rates} {
		for i := range points {
			points[i].Unfinished = nil
		}
	}
	// A search keeps the invalid points that showed it where the server's end is.
	for faulty := record.Faulty(); faulty != nil; faulty = record.Faulty() {
		load := faulty.Load()
		dropPoints(record, func(p results.Point) bool { return p.Load() == load })
	}
	if folder, err := setAside(run); err != nil {
		return nil, err
	} else if folder != "" {
		j.log.Info("the samples of what is measured again are now in " + j.path(folder))
	}
	return run, j.labelled(j.execute(ctx))
}

// checkSameWeights refuses to add one model's figures to another's.
func (j *job) checkSameWeights(ctx context.Context) error {
	earlier := j.record.Weights
	if earlier == nil || earlier.Key == "" || !j.hasFigures() {
		return nil
	}
	if err := j.examineModel(ctx); err != nil {
		return err
	}
	if key, err := j.model.conversion.Key(); err != nil || key == earlier.Key {
		return err
	}
	return failure.Input("the weights of %s, or the way to quantize them, have changed since the run began, so new figures would not belong in it; start a new run", j.scenario.Model)
}

func (j *job) hasFigures() bool { return len(j.record.Stress)+len(j.record.Points()) > 0 }

func dropPoints(record *results.Record, unwanted func(results.Point) bool) {
	record.Latencies, record.Rates = slices.DeleteFunc(record.Latencies, unwanted), slices.DeleteFunc(record.Rates, unwanted)
}

// lostSamples reports a point that must be measured again, since further windows would be pooled with what is left.
func (j *job) lostSamples(point results.Point) bool {
	err := j.run.CheckSamples(&point)
	if err != nil {
		j.log.Warn(fmt.Sprintf("the point at %s will be measured again: %v", point.Label(), err))
	}
	return err != nil
}

func cellToResume(run *results.Run, scenario *scenarios.Scenario, changes []scenarios.Override) (cell *scenarios.Scenario, workDir string, err error) {
	path := filepath.Join(run.Dir, scenarioFile)
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && len(run.Record.Stages) == 0 && run.Record.Imported == nil {
		return nil, "", failure.Input("%s ended before its first stage, so there is nothing to resume; start a new run", run.Dir)
	} else if err != nil {
		return nil, "", failure.Input("cannot resume: %w", err)
	}
	workDir, stored = cutWorkDirLine(stored)
	given := scenario != nil || len(changes) > 0
	if scenario == nil {
		if scenario, err = scenarios.Load(path, changes...); err != nil {
			return nil, "", err
		}
	}
	cells, err := scenario.Expand()
	if err != nil {
		return nil, "", err
	}
	var fewest []string
	for _, cell := range cells {
		// The stored scenario has the model that an attached server named.
		cell.Model = cmp.Or(cell.Model, run.Record.ModelRepo)
		differences := scenarioDifferences(storedSettings(stored), settingsOf(cell))
		// It also has the API or the output that its dataset chose.
		if given && len(differences) == 1 && cell.Workload.Dataset != "" && newJob(cell, Options{View: unseen{}}, false).loadWorkload() == nil {
			differences = scenarioDifferences(storedSettings(stored), settingsOf(cell))
		}
		if !given || len(differences) == 0 {
			return cell, workDir, nil
		}
		if fewest == nil || len(differences) < len(fewest) {
			fewest = differences
		}
	}
	return nil, "", failure.Input("the scenario differs from %s in %s, so its figures would not belong in that run; start a new one", path, strings.Join(fewest, ", "))
}

// workDirComment starts the first line of a stored scenario whose server may use relative
// paths. They are relative to the original file, and not to the copy.
const workDirComment = "# The server's working folder was "

func (j *job) workDirLine() []byte {
	if j.workDir == "" || j.scenario.Deploy.Target != "local" {
		return nil
	}
	return []byte(workDirComment + strconv.QuoteToASCII(j.workDir) + "\n")
}

func cutWorkDirLine(stored []byte) (workDir string, rest []byte) {
	line, rest, _ := bytes.Cut(stored, []byte("\n"))
	quoted, found := bytes.CutPrefix(line, []byte(workDirComment))
	if workDir, err := strconv.Unquote(string(quoted)); found && err == nil {
		return workDir, rest
	}
	return "", stored
}
