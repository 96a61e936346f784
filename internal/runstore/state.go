package runstore

import (
	"os"

	"github.com/gofrs/flock"

	"github.com/servebench/servebench/results"
)

// StateOf says whether a run without an outcome is "running" or was "killed", by the lock that lasts as long as its process.
// It is empty for a run that has ended, and where the folder cannot tell.
func StateOf(run *results.Run) string {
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
		return "running"
	}
	_ = lock.Unlock()
	// It may have ended since its record was read, and a copied record says nothing of the run.
	now, err := results.Open(run.Dir)
	if err != nil || now.Record.Outcome != "" || !now.Record.Timestamp.Equal(run.Record.Timestamp) {
		return ""
	}
	return "killed"
}
