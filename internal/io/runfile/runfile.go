// Package runfile writes the files of a run's folder, which package results reads.
// A run that is under way saves its record through runstore, which locks it and hides its secrets.
package runfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

// Create makes the folder of a new run under parent, named by the next free version
// of the record's model, and saves the record there with that submission id.
func Create(parent string, record results.Record) (*results.Run, error) {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the folder for runs: %w", err)
	}
	last, err := lastVersion(parent, record.ModelRepo)
	if err != nil {
		return nil, err
	}
	record.UID = uuid.Must(uuid.NewV7()).String()
	// Making the folder claims the version, so concurrent runs never share one.
	for version := last + 1; ; version++ {
		record.SubmissionID = SubmissionID(record.ModelRepo, version)
		run := &results.Run{Dir: filepath.Join(parent, record.SubmissionID), Record: record}
		if err := os.Mkdir(run.Dir, 0o755); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot make the run's folder: %w", err)
		}
		run.Record.Derive()
		if err := Save(run); err != nil {
			_ = os.Remove(run.Dir) // a folder without a record is no run
			return nil, err
		}
		return run, nil
	}
}

func lastVersion(parent, repo string) (int, error) {
	entries, err := os.ReadDir(parent)
	if err != nil {
		return 0, fmt.Errorf("cannot list earlier runs: %w", err)
	}
	last := 0
	for _, entry := range entries {
		name := entry.Name()
		version, err := strconv.Atoi(name[strings.LastIndex(name, "v")+1:])
		if err == nil && name == SubmissionID(repo, version) {
			last = max(last, version)
		}
	}
	return last, nil
}

// Save writes record.json, whole or not at all.
func Save(run *results.Run) error {
	data, err := json.MarshalIndent(run.Record, "", "  ")
	if err != nil {
		return fmt.Errorf("cannot encode the record: %w", err)
	}
	path := filepath.Join(run.Dir, runpath.Record)
	if err := renameio.WriteFile(path, append(data, '\n'), 0o644, renameio.WithTempDir(run.Dir)); err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("%s: %w", run.Dir, cause.Err) // the temporary file's name would help nobody
		}
		return fmt.Errorf("cannot save the record: %w", err)
	}
	return nil
}
