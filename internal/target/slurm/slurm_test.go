package slurm

import (
	"testing"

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
