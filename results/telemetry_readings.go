package results

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const readingsSuffix = ".readings"

// SaveReadings keeps the telemetry of a series beside its samples, whole or not at all.
func (r *Run) SaveReadings(series string, readings []Reading) error {
	path, err := r.seriesPath(series + readingsSuffix)
	if err != nil {
		return err
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, reading := range readings {
		if err := encoder.Encode(reading); err != nil {
			return saveError(err)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return saveError(err)
	}
	return saveError(renameio.WriteFile(path, lines.Bytes(), 0o644, renameio.WithTempDir(filepath.Dir(path))))
}

// Readings reads the telemetry of a series back in order of time, with that of its warm-up. A series
// without telemetry yields nothing. After an error it yields nothing more.
func (r *Run) Readings(series string) iter.Seq2[Reading, error] {
	return func(yield func(Reading, error) bool) {
		for reading, err := range decodeSeries[Reading](r, series+readingsSuffix) {
			if err != nil {
				if !errors.Is(err, fs.ErrNotExist) {
					yield(Reading{}, err)
				}
				return
			}
			if !yield(*reading, nil) {
				return
			}
		}
	}
}
