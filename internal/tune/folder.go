package tune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/runstore"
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

// folder is a new one, or the one to resume.
func (r Request) folder() (string, error) {
	out, name := r.Options.OutDir, "tune-"+r.Scenario.Name
	if !r.Resume {
		return runfile.NewFolder(out, name)
	} else if r.Folder != "" {
		return r.Folder, nil
	}
	last, _ := runfile.LastVersion(out, name) // a missing folder has no tuning either
	if dir := filepath.Join(out, runfile.SubmissionID(name, last)); IsFolder(dir) {
		return dir, nil
	}
	return "", failure.Input("%s has no tuning of %s to resume; name its folder after --resume, or leave that out", out, r.Scenario.Name)
}

// openFolder locks it, and puts a resumed one's state into tuning.
func (r Request) openFolder(candidates space, tuning *results.Tuning) (dir string, lock io.Closer, err error) {
	if dir, err = r.folder(); err != nil {
		return "", nil, err
	}
	if lock, err = runstore.LockFolder(dir); err != nil {
		return "", nil, failure.Input("%w", err)
	}
	if r.Resume {
		err = reopen(dir, candidates, tuning)
	} else {
		err = storeScenario(dir, candidates.scenario)
	}
	if err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return dir, lock, nil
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
