package slurm

import (
	"errors"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/remote"
)

func TestAJobThatIsEndingHidesNoLaterOne(t *testing.T) {
	const ending = "7|COMPLETING|None|N/A|node\n"
	for listed, want := range map[string]remote.Phase{
		ending: remote.Ending, ending + "8|PENDING|Resources|N/A|\n": remote.Pending, ending + "8|RUNNING|None|N/A|node\n": remote.Running, ending + "8|TIMEOUT|None|N/A|node\n": remote.Ended,
	} {
		if got := stateOf(listed); got.Phase != want {
			t.Errorf("%q gives %+v", listed, got)
		}
	}
}

func TestOnlyAJobsOwnLimitsAreItsOwnFault(t *testing.T) {
	for listed, want := range map[string]remote.State{
		"7|COMPLETING|TimeLimit|N/A|node":      {Phase: remote.Ending, Detail: "job 7 reached its time limit", Outgrown: true},
		"7|OUT_OF_MEMORY|OutOfMemory|N/A|node": {Phase: remote.Ended, Detail: "job 7 ran out of memory", Outgrown: true},
		"7|PREEMPTED|None|N/A|node":            {Phase: remote.Ended, Detail: "job 7 was preempted"},
	} {
		if got := stateOf(listed); got != want {
			t.Errorf("%q gives %+v", listed, got)
		}
	}
}

func TestASilentControllerIsNoFaultOfTheScenario(t *testing.T) {
	for said, want := range map[string]error{
		"Socket timed out on send/recv operation":              failure.ErrHostLost,
		"Unable to contact slurm controller (connect failure)": failure.ErrHostLost,
		"Invalid partition name specified":                     failure.ErrInput,
	} {
		if err := refusal(errors.New("sbatch: error: Batch job submission failed: " + said)); !errors.Is(err, want) {
			t.Error(err)
		}
	}
}
