package pipeline

import (
	"errors"

	"github.com/servebench/servebench/results"
)

// ErrRunNotOver is Amend's refusal of a run that is going, or was killed and may be resumed.
var ErrRunNotOver = errors.New("the run is in use or has not ended")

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
	unlock, err := lockRun(dir)
	if err != nil {
		return ErrRunNotOver
	}
	defer unlock()
	if run, err = results.Open(dir); err != nil {
		return err
	}
	change(&run.Record)
	run.Record.Derive()
	if err := run.Save(); err != nil {
		return err
	}
	return writeReport(run)
}
