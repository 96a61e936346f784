package tune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// What a tuning's folder holds, beside its scenario and its report.
const (
	tuningFile   = "tuning.json"
	winnerFile   = "best.yaml"
	commandFile  = "best-command.txt"
	trialsFolder = "trials"
	tuningFormat = 1
)

// IsFolder reports a tuning's.
func IsFolder(path string) bool {
	_, err := os.Stat(filepath.Join(path, tuningFile))
	return err == nil
}

// StoredScenario names the file from which a tuning can be resumed. It has no secrets.
func StoredScenario(dir string) string { return filepath.Join(dir, runpath.Scenario) }

func folderName(out string, scenario *scenarios.Scenario, version int) string {
	return filepath.Join(out, runfile.SubmissionID("tune-"+scenario.Name, version))
}

// latestVersion is zero if the scenario has not been tuned here.
func latestVersion(out string, scenario *scenarios.Scenario) (latest int) {
	stem := strings.TrimSuffix(filepath.Base(folderName(out, scenario, 0)), "0")
	entries, _ := os.ReadDir(out) // making the folder will name the cause
	for _, entry := range entries {
		var version int
		if rest, found := strings.CutPrefix(entry.Name(), stem); found {
			_, _ = fmt.Sscan(rest, &version)
		}
		latest = max(latest, version)
	}
	return latest
}

func createFolder(out string, scenario *scenarios.Scenario) (dir string, err error) {
	if err = os.MkdirAll(out, 0o755); err == nil {
		err = fs.ErrExist
	}
	for version := latestVersion(out, scenario) + 1; errors.Is(err, fs.ErrExist); version++ {
		dir = folderName(out, scenario, version)
		err = os.Mkdir(dir, 0o755)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make the tuning's folder: %w", err)
	}
	return dir, nil
}

// lock lasts until unlock, or as long as the process. Some network file systems have no locks.
func lock(dir string) (unlock func(), err error) {
	held := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := held.TryLock(); err == nil && !locked {
		return nil, failure.Input("%s is in use by another bench; wait for it to end", dir)
	}
	return func() { _ = held.Unlock() }, nil
}

// reopen reads a tuning of this very scenario. Only its budget may have changed, which is otherwise the stored one.
func reopen(dir string, candidates space, tuning *results.Tuning) error {
	scenario, now := candidates.scenario, *tuning
	text, err := os.ReadFile(filepath.Join(dir, tuningFile))
	if err == nil {
		err = json.Unmarshal(text, tuning)
	}
	if err != nil {
		return failure.Input("cannot resume %s: %w", dir, err)
	} else if tuning.TuningFormat != tuningFormat {
		return failure.Input("%s has format %d, and this version resumes only %d; start a new tuning", dir, tuning.TuningFormat, tuningFormat)
	}
	if text, err = os.ReadFile(StoredScenario(dir)); err != nil {
		return failure.Input("cannot resume %s: %w", dir, err)
	}
	var differences []string
	for _, difference := range plan.Differences(text, scenario) {
		if !strings.HasPrefix(difference, "tune.max_") && !strings.HasPrefix(difference, "tune.rounds") {
			differences = append(differences, difference)
		}
	}
	if len(differences) == 0 && tuning.WorkloadHash != now.WorkloadHash {
		differences = append(differences, "the contents of its dataset")
	}
	moved := func(t results.Trial) bool {
		return t.Candidate < 0 || t.Candidate > now.Candidates || !reflect.DeepEqual(t.Choice, candidates.choice(t.Candidate))
	}
	if len(differences) == 0 && (tuning.Candidates != now.Candidates || slices.ContainsFunc(tuning.Trials, moved)) {
		differences = append(differences, "the default space, which follows the machine and the release")
	}
	if len(differences) > 0 {
		return failure.Input("the scenario differs from that of %s in %s, so its trials would not compare; tune without --resume", dir, strings.Join(differences, ", "))
	}
	scenario.Tune.MaxStarts = cmp.Or(scenario.Tune.MaxStarts, tuning.MaxStarts)
	return nil
}

func storeScenario(dir string, scenario *scenarios.Scenario) error {
	text, err := scenario.Marshal()
	if err != nil {
		return err
	}
	return writeFile(dir, runpath.Scenario, text)
}

func writeFile(dir, name string, content []byte) error {
	if err := renameio.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
		return fmt.Errorf("cannot save the tuning: %w", err)
	}
	return nil
}

func save(dir string, tuning *results.Tuning) error {
	text, err := json.MarshalIndent(tuning, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(dir, tuningFile, append(text, '\n'))
}
