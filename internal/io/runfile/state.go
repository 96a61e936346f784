package runfile

import (
	"os"

	"github.com/gofrs/flock"

	"github.com/servebench/servebench/results"
)

// State says what became of a run that has no outcome.
type State string

// A run holds the lock on its folder until its process ends.
const (
	Going  State = "running"
	Killed State = "killed"
)

// StateOf is empty for a run that has ended, and where its folder cannot tell.
func StateOf(run *results.Run) State {
	// A run with a stage has its lock already, so this look cannot keep it from starting.
	if run.Dir == "" || run.Record.Outcome != "" || len(run.Record.Stages) == 0 {
		return ""
	}
	lock := flock.New(run.Dir, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if err != nil {
		return ""
	}
	if !free {
		return Going
	}
	_ = lock.Unlock()
	// It may have ended since its record was read, and a copied record says nothing of the run.
	now, err := results.Open(run.Dir)
	if err != nil || now.Record.Outcome != "" || !now.Record.Timestamp.Equal(run.Record.Timestamp) {
		return ""
	}
	return Killed
}
