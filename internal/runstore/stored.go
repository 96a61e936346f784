package runstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// ErrRunNotOver is Amend's refusal of a run that is going, or was killed and may be resumed.
var ErrRunNotOver = errors.New("the run is in use or has not ended")

// IsRun tells a stored run from a scenario or a URL.
func IsRun(source string) bool {
	stat, err := os.Stat(source)
	return err == nil && (stat.IsDir() || filepath.Ext(strings.TrimSuffix(strings.ToLower(source), ".gz")) == ".json")
}

// Open opens a run that the user has named.
func Open(path string) (*results.Run, error) {
	run, err := results.Open(path)
	if err != nil {
		return nil, failure.Input("%w", err)
	}
	return run, nil
}

// LockFolder takes a lock that ends with the process. Some network file systems have none, and the work there goes on without.
func LockFolder(dir string) (*flock.Flock, error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); err == nil && !locked {
		return nil, inUse(dir)
	}
	return lock, nil
}

// Lock keeps a second process from a run that is still going. The record is read again under the lock,
// since another bench may have written it meanwhile.
func Lock(run *results.Run, reporter *progress.Reporter) (*Run, error) {
	if isStoreCopy(run) {
		return nil, failure.Input("%s is a store's copy, which never changes; copy it elsewhere, or to tag it, give --store", run.Dir)
	}
	lock, err := LockFolder(run.Dir)
	if err != nil {
		return nil, err
	}
	unlock := func() { _ = lock.Unlock() }
	fresh, err := results.Open(run.Dir)
	if err == nil && (fresh.Record.SubmissionID != run.Record.SubmissionID || !fresh.Record.Timestamp.Equal(run.Record.Timestamp)) {
		err = failure.Input("the record of %s is a copy, and %s holds another run; name the run's own folder", run.Record.SubmissionID, run.Dir)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	// Only now is the folder known to be a run's, and not one where the user keeps a copied record.
	if lock.Locked() {
		clearLeftovers(run.Dir)
	}
	run.Record = fresh.Record
	return &Run{Run: run, Progress: reporter, unlock: unlock}, nil
}

// isStoreCopy reports STORE/runs/ID. The store's index would know nothing of a change to it.
func isStoreCopy(run *results.Run) bool {
	dir, _ := filepath.Abs(run.Dir)
	_, err := os.Stat(filepath.Join(dir, "..", "..", "index"))
	return err == nil && filepath.Base(dir) == run.Record.ID()
}

// inUse is the error for a folder that is locked.
type inUse string

func (dir inUse) Error() string {
	return string(dir) + " is in use by another bench; wait for it to end"
}

func (inUse) Unwrap() error { return ErrRunNotOver }

// Change edits a stored run's record under its lock, and stores it unless edit fails.
// If edit asks for it, the report is then renewed; that error is apart, since the record has changed by then.
func Change(run *results.Run, edit func(*results.Record) (renew bool, err error)) (reportErr, err error) {
	held, err := Lock(run, nil)
	if err != nil {
		return nil, err
	}
	defer held.Unlock()
	renew, err := edit(&run.Record)
	if err != nil {
		return nil, err
	}
	run.Record.Derive()
	if err := runfile.Save(run); err != nil || !renew {
		return nil, err
	}
	return WriteReport(run), nil
}

// Amend changes a finished run's record, judges its requirements again, and renews its report.
func Amend(dir string, change func(*results.Record)) error {
	// Taking the lock of a run that is just starting would make that run fail.
	run, err := results.Open(dir)
	if err != nil {
		return err
	}
	if run.Record.Outcome == "" {
		return ErrRunNotOver
	}
	return errors.Join(Change(run, func(record *results.Record) (bool, error) {
		change(record)
		record.Derive()
		require.Rejudge(record)
		return true, nil
	}))
}

// SaveVerdict stores a gate's verdict in a finished run.
func SaveVerdict(run *results.Run, verdict results.Verdict) error {
	reportErr, err := Change(run, func(record *results.Record) (bool, error) {
		record.Gate = &verdict
		if verdict.Result == results.Fail {
			record.Outcome = results.OutcomeModelFailed
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("cannot store the verdict: %w", err)
	}
	return reportErr
}
