package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	maxRecordBytes = 64 << 20
	maxRecordItems = 100_000
)

// Run is a run folder and its record.
type Run struct {
	Dir    string
	Record Record
}

// Open reads a run from its folder or its record.json.
func Open(path string) (*Run, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, runpath.Record)
	}
	data, err := textfile.Read(path, maxRecordBytes)
	if err != nil {
		return nil, fmt.Errorf("not a run: %w; name a run's folder or its %s", err, runpath.Record)
	}
	run := &Run{Dir: filepath.Dir(path)}
	if err := decodeRecord(data, &run.Record); err != nil {
		return nil, &textfile.Error{Path: path, Line: textfile.JSONErrorLine(data, err), Err: err}
	}
	run.readLaterSlices()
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
