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
	dir, err := NewFolder(parent, record.ModelRepo)
	if err != nil {
		return nil, err
	}
	record.UID, record.SubmissionID = uuid.Must(uuid.NewV7()).String(), filepath.Base(dir)
	run := &results.Run{Dir: dir, Record: record}
	run.Record.Derive()
	if err := Save(run); err != nil {
		_ = os.Remove(dir) // a folder without a record is no run
		return nil, err
	}
	return run, nil
}

// NewFolder makes that of a name's next free version. Making it claims the version, so concurrent runs never share one.
func NewFolder(parent, name string) (string, error) {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", fmt.Errorf("cannot make the folder for runs: %w", err)
	}
	last, err := LastVersion(parent, name)
	if err != nil {
		return "", err
	}
	for version := last + 1; ; version++ {
		dir := filepath.Join(parent, SubmissionID(name, version))
		if err := os.Mkdir(dir, 0o755); err == nil {
			return dir, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("cannot make the run's folder: %w", err)
		}
	}
}

// LastVersion is the highest among a name's folders under parent, or zero.
func LastVersion(parent, name string) (int, error) {
	entries, err := os.ReadDir(parent)
	if err != nil {
		return 0, fmt.Errorf("cannot list earlier runs: %w", err)
	}
	last := 0
	for _, entry := range entries {
		id := entry.Name()
		version, err := strconv.Atoi(id[strings.LastIndex(id, "v")+1:])
		if err == nil && id == SubmissionID(name, version) {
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
