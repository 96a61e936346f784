package results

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

	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	recordFile     = "record.json"
	maxRecordBytes = 64 << 20
	maxRecordItems = 100_000
)

// Run is a run folder and its record.
type Run struct {
	Dir    string
	Record Record
}

// Create makes the folder of a new run under parent, named by the next free version
// of the record's model, and saves the record there with that submission id.
func Create(parent string, record Record) (*Run, error) {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the folder for runs: %w", err)
	}
	last, err := lastVersion(parent, record.ModelRepo)
	if err != nil {
		return nil, err
	}
	// Making the folder claims the version, so concurrent runs never share one.
	for version := last + 1; ; version++ {
		record.SubmissionID = SubmissionID(record.ModelRepo, version)
		run := &Run{Dir: filepath.Join(parent, record.SubmissionID), Record: record}
		if err := os.Mkdir(run.Dir, 0o755); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot make the run's folder: %w", err)
		}
		run.Record.Derive()
		if err := run.Save(); err != nil {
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

// Open reads a run from its folder or its record.json.
func Open(path string) (*Run, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, recordFile)
	}
	data, err := textfile.Read(path, maxRecordBytes)
	if err != nil {
		return nil, fmt.Errorf("not a run: %w; name a run's folder or its %s", err, recordFile)
	}
	run := &Run{Dir: filepath.Dir(path)}
	if err := decodeRecord(data, &run.Record); err != nil {
		return nil, &textfile.Error{Path: path, Line: textfile.JSONErrorLine(data, err), Err: err}
	}
	run.hideEarlierSecrets()
	return run, nil
}

func decodeRecord(data []byte, record *Record) error {
	if err := textfile.CheckJSON(data, maxRecordItems); err != nil {
		return err
	}
	// The format comes first: a newer one may give other types to the keys.
	var header struct{ Format int }
	if err := json.Unmarshal(data, &header); err != nil {
		return fmt.Errorf("not a run's record: %w", textfile.PlainJSONError(err))
	}
	if header.Format < 1 {
		return errors.New(`not a run's record: it has no "format" key`)
	}
	if header.Format > Format {
		return fmt.Errorf("the record has format %d and this version reads up to %d; upgrade bench", header.Format, Format)
	}
	if err := json.Unmarshal(data, record); err != nil {
		return fmt.Errorf("the record is damaged: %w", textfile.PlainJSONError(err))
	}
	if err := record.checkFigures(); err != nil {
		return fmt.Errorf("the record is damaged: %w", err)
	}
	return nil
}

// Save writes record.json, whole or not at all.
func (r *Run) Save() error {
	data, err := json.MarshalIndent(r.Record, "", "  ")
	if err != nil {
		return fmt.Errorf("cannot encode the record: %w", err)
	}
	path := filepath.Join(r.Dir, recordFile)
	if err := renameio.WriteFile(path, append(data, '\n'), 0o644, renameio.WithTempDir(r.Dir)); err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("%s: %w", r.Dir, cause.Err) // the temporary file's name would help nobody
		}
		return fmt.Errorf("cannot save the record: %w", err)
	}
	return nil
}

// MarshalJSON writes lists that are empty as [], which spares scripts a check for null.
func (r Record) MarshalJSON() ([]byte, error) {
	type plain Record
	r.Stress, r.Latencies = orEmpty(r.Stress), orEmpty(r.Latencies)
	r.Stages, r.Warnings = orEmpty(r.Stages), orEmpty(r.Warnings)
	return json.Marshal(plain(r))
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
