// Package runstore owns a run's folder while it is being written: its lock, its files, and its record.
package runstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

// What the stages put into a run's folder, beside the record and the report.
const (
	ManifestsFile   = "manifests.yaml"
	ServerLogFile   = "server.log"
	QuantizeLogFile = "quantize.log"
	RunnerLogFile   = "runner.log"
	FlaggedFile     = "flagged.jsonl"
	// RescoringFile holds the settings of the latest scoring of a stored run.
	RescoringFile = "score.yaml"
	SamplesFolder = runpath.SamplesFolder
	// ReferenceFile holds a run's own next tokens.
	ReferenceFile = SamplesFolder + "/reference.jsonl"

	logFile = "log.jsonl"
	// setAsideFolder keeps the samples of points that a resumed run measured again.
	setAsideFolder = "set-aside"
)

// Run is a stored run that this process may change.
type Run struct {
	*results.Run
	// Progress gives the record its notes, and says what to hide in it.
	Progress *progress.Reporter
	// AfterSave, if set, passes each saved state on.
	AfterSave func() error
	// PassCourse, if set, gets each course that is added.
	PassCourse func(results.Course) error
	// Balanced is set by DropServerFigures.
	Balanced bool
	unlock   func()
	// savedSlices is how many the record had when it was last written.
	savedSlices int
}

// Create makes and locks the folder of a new run.
func Create(parent string, record results.Record, reporter *progress.Reporter) (*Run, error) {
	run, err := runfile.Create(parent, record)
	if err != nil {
		return nil, err
	}
	unlinkEarlier(parent, run.Record.SubmissionID)
	return Lock(run, reporter)
}

// Unlock may be called again.
func (r *Run) Unlock() { r.unlock() }

// Save derives what follows from the figures, and stores the record without its secrets.
func (r *Run) Save() error {
	record, secrets := &r.Record, r.Progress.Secrets()
	record.Derive()
	record.SetWarnings(r.Progress.Notes())
	record.Warnings = secrets.HideAll(record.Warnings)
	for i := range record.CodedWarnings {
		record.CodedWarnings[i].Detail = secrets.Hide(record.CodedWarnings[i].Detail)
	}
	for i := range record.Stages {
		record.Stages[i].Reason = secrets.Hide(record.Stages[i].Reason)
	}
	if err := runfile.Save(r.Run); err != nil {
		return err
	}
	if r.slicesSaved(); r.AfterSave == nil {
		return nil
	}
	return r.AfterSave()
}

// KeepNotes carries over a stored record's warnings, but for those that follow from its figures.
// Those are worded anew, with advice that depends on the run's load.
func (r *Run) KeepNotes() {
	loadspec.Recover(&r.Record, r.Dir)
	r.Progress.NoteAll(r.Record.StoredNotes())
}

// Path is that of a file of the run.
func (r *Run) Path(name string) string { return filepath.Join(r.Dir, name) }

// WriteFile writes a file of the run, whole or not at all.
func (r *Run) WriteFile(name string, data []byte) error {
	path := r.Path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// StartLog copies the run's log into its folder. The caller closes the file.
func (r *Run) StartLog() (io.Closer, error) {
	dropCutLine(r.Path(logFile))
	file, err := r.OpenToAppend(logFile)
	if err != nil {
		return nil, fmt.Errorf("cannot open the run's log: %w", err)
	}
	r.Progress.AlsoLogTo(file)
	return file, nil
}

// OpenToAppend makes the file if need be.
func (r *Run) OpenToAppend(name string) (*os.File, error) {
	return os.OpenFile(r.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

// Appender is a file of the run that is made only when there is something to write.
func (r *Run) Appender(name string) io.Writer { return appender{r, name} }

type appender struct {
	run  *Run
	name string
}

func (a appender) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	file, err := a.run.OpenToAppend(a.name)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(data)
	return n, errors.Join(err, file.Close())
}

// WriteReport renews the report in a run's own folder.
func WriteReport(run *results.Run) error {
	if err := report.Write(run.Dir, run); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	linkReport(run)
	return nil
}

// OutcomeOf says what an error means for a run, and so for the exit code. An error may have a method Outcome to say so itself.
func OutcomeOf(err error) results.Outcome {
	var own interface{ Outcome() results.Outcome }
	switch {
	case err == nil:
		return results.OutcomePassed
	case errors.As(err, &own):
		return own.Outcome()
	case errors.Is(err, context.Canceled):
		return results.OutcomeInterrupted
	case errors.Is(err, failure.ErrInput):
		return results.OutcomeBadInput
	case errors.Is(err, failure.ErrModel):
		return results.OutcomeModelFailed
	}
	return results.OutcomeNotMeasured
}

// ErrorOf restores an error that another process has told as its outcome and message.
func ErrorOf(outcome results.Outcome, message string) error {
	switch outcome {
	case results.OutcomePassed:
		return nil
	case results.OutcomeModelFailed:
		return failure.Model("%s", message)
	case results.OutcomeBadInput:
		return failure.Input("%s", message)
	}
	return errors.New(message)
}
