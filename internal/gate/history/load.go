package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/results"
)

const (
	maxRecordBytes = 64 << 20
	maxRecordItems = 100_000
)

// Stored is a record and the file that it came from.
type Stored struct {
	Path   string
	Record *results.Record
}

// Load reads every record under dir, whatever its .json or .json.gz file is called. A damaged one is a warning.
func Load(ctx context.Context, dir string) (found []Stored, warnings []string, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil, failure.Input("%s is not a folder; name the one that holds the runs", dir)
	}
	// Unlike filepath.WalkDir, this follows dir itself if it is a link.
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		switch {
		case err != nil:
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && MayHoldRecords(name):
			var records []*results.Record
			records, err = readRecords(path)
			for _, record := range records {
				found = append(found, Stored{path, record})
			}
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("%s is left out: %v", path, err))
		}
		return ctx.Err()
	})
	return found, warnings, err
}

// MayHoldRecords reports the name of a file that Load reads.
func MayHoldRecords(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".json")
}

// readRecords takes one record or the array that bench run prints. Other JSON files hold none.
func readRecords(path string) ([]*results.Record, error) {
	named := strings.TrimSuffix(filepath.Base(path), ".gz") == runpath.Record
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxRecordBytes && !named {
		return nil, err
	}
	data, err := textfile.Read(path, maxRecordBytes)
	if err != nil {
		return nil, err
	}
	data = bytes.TrimSpace(data)
	if !named && len(data) > 0 && (!bytes.Contains(data, []byte(`"format"`)) || !bytes.Contains(data, []byte(`"submission_id"`))) {
		return nil, nil
	}
	if err := textfile.CheckJSON(data, maxRecordItems); err != nil {
		return nil, err
	}
	records := []*results.Record{{}}
	if bytes.HasPrefix(data, []byte("[")) {
		err = json.Unmarshal(data, &records)
	} else {
		err = json.Unmarshal(data, records[0])
	}
	for _, record := range records {
		switch {
		case record != nil && record.Format > results.Format:
			return nil, fmt.Errorf("it has format %d and this version reads up to %d; upgrade bench", record.Format, results.Format)
		case err != nil:
			return nil, fmt.Errorf("the record is damaged: %w", textfile.PlainJSONError(err))
		case record == nil || record.Format < 1 || record.Timestamp.IsZero():
			return nil, errors.New(`a record needs the keys "format" and "timestamp"`)
		}
	}
	return records, nil
}
