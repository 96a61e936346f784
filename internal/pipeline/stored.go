package pipeline

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate/require"
	"github.com/servebench/servebench/results"
)

// ErrRunNotOver is Amend's refusal of a run that is going, or was killed and may be resumed.
var ErrRunNotOver = errors.New("the run is in use or has not ended")

// IsRun tells a stored run from a scenario or a URL.
func IsRun(source string) bool {
	stat, err := os.Stat(source)
	return err == nil && (stat.IsDir() || filepath.Ext(strings.TrimSuffix(strings.ToLower(source), ".gz")) == ".json")
}

// openStored opens a run that the user has named.
func openStored(path string) (*results.Run, error) {
	run, err := results.Open(path)
	if err != nil {
		return nil, failure.Input("%w", err)
	}
	return run, nil
}

// Amend changes a finished run's record and renews its report. It reads the record
// under the run's lock, so that another process's change is never lost.
func Amend(dir string, change func(*results.Record)) error {
	// Taking the lock of a run that is just starting would make that run fail.
	run, err := results.Open(dir)
	if err != nil {
		return err
	}
	if run.Record.Outcome == "" {
		return ErrRunNotOver
	}
	unlock, err := lockStored(run)
	if err != nil {
		return err
	}
	defer unlock()
	change(&run.Record)
	run.Record.Derive()
	require.Rejudge(&run.Record)
	if err := run.Save(); err != nil {
		return err
	}
	return writeReport(run)
}

// changeStored edits a run's record under its lock, and stores it unless that fails.
// The cluster has changed by then, so a report that cannot be renewed only warns.
func changeStored(run *results.Run, log *slog.Logger, edit func(*results.Record) error) error {
	unlock, err := lockStored(run)
	if err != nil {
		return err
	}
	defer unlock()
	status := run.Record.Status
	if err := edit(&run.Record); err != nil {
		return err
	}
	run.Record.Derive()
	if err := run.Save(); err != nil || run.Record.Status == status {
		return err
	}
	if err := writeReport(run); err != nil {
		log.Warn(err.Error())
	}
	return nil
}

// lockStored keeps a second process from a run that is still going. The lock is on the folder itself, and
// ends with the process. The record is read again under it, since another bench may have written it meanwhile.
func lockStored(run *results.Run) (unlock func(), err error) {
	lock := flock.New(run.Dir, flock.SetFlag(os.O_RDONLY))
	// Some network file systems have no locks; a run there goes on without one.
	locked, err := lock.TryLock()
	if err == nil && !locked {
		return nil, inUse(run.Dir)
	}
	unlock = func() { _ = lock.Unlock() }
	fresh, err := results.Open(run.Dir)
	if err == nil && (fresh.Record.SubmissionID != run.Record.SubmissionID || !fresh.Record.Timestamp.Equal(run.Record.Timestamp)) {
		err = failure.Input("the record of %s is a copy, and %s holds another run; name the run's own folder", run.Record.SubmissionID, run.Dir)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	// Only now is the folder known to be a run's, and not one where the user keeps a copied record.
	if locked {
		clearLeftovers(run.Dir)
	}
	run.Record = fresh.Record
	return unlock, nil
}

// inUse is the error for a folder that is locked.
type inUse string

func (dir inUse) Error() string {
	return string(dir) + " is in use by another bench; wait for it to end"
}
func (inUse) Unwrap() error { return ErrRunNotOver }

// SaveVerdict stores a gate's verdict in a finished run.
func SaveVerdict(run *results.Run, verdict results.Verdict) error {
	unlock, err := lockStored(run)
	if err != nil {
		return fmt.Errorf("cannot store the verdict: %w", err)
	}
	defer unlock()
	if run.Record.Gate = &verdict; verdict.Result == results.Fail {
		run.Record.Outcome = results.OutcomeModelFailed
	}
	if err := run.Save(); err != nil {
		return fmt.Errorf("cannot store the verdict: %w", err)
	}
	return writeReport(run)
}
