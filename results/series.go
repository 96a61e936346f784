package results

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const samplesFolder = "samples"

// SeriesWriter streams the samples of one stress attempt or window to the run
// folder, as JSON lines. The file appears only on Commit.
type SeriesWriter struct {
	file    *renameio.PendingFile
	buffer  *bufio.Writer
	encoder *json.Encoder
}

// NewSeries starts the series of that name. The caller must Commit or Discard it.
func (r *Run) NewSeries(name string) (*SeriesWriter, error) {
	path, err := r.seriesPath(name)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, saveError(err)
	}
	// Readings of that name are from a window that was never finished, or was dropped.
	if stale, err := r.seriesPath(name + readingsSuffix); err == nil {
		_ = os.Remove(stale)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
	if err != nil {
		return nil, saveError(err)
	}
	buffer := bufio.NewWriterSize(file, 64<<10)
	return &SeriesWriter{file: file, buffer: buffer, encoder: json.NewEncoder(buffer)}, nil
}

// Write appends a sample.
func (w *SeriesWriter) Write(sample *Sample) error { return saveError(w.encoder.Encode(sample)) }

// Commit puts the finished file in place.
func (w *SeriesWriter) Commit() error {
	if err := w.buffer.Flush(); err != nil {
		return saveError(err)
	}
	return saveError(w.file.CloseAtomicallyReplace())
}

// Discard drops the series unless it was committed.
func (w *SeriesWriter) Discard() { _ = w.file.Cleanup() }

func saveError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot save samples: %w", err)
}

// Samples reads a series back, in the order in which its requests ended. After an
// error it yields nothing more.
func (r *Run) Samples(series string) iter.Seq2[*Sample, error] {
	return decodeSeries[Sample](r, series)
}

// decodeSeries yields the values of a file of JSON lines, and ends at the first error.
func decodeSeries[T any](r *Run, name string) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		file, err := r.openSeries(name)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		decoder := json.NewDecoder(file)
		for line := 1; ; line++ {
			var value T
			if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(nil, fmt.Errorf("%s:%d: %w", file.Name(), line, err))
				return
			}
			if !yield(&value, nil) {
				return
			}
		}
	}
}

func (r *Run) openSeries(name string) (*os.File, error) {
	path, err := r.seriesPath(name)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func (r *Run) seriesPath(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("the series name %q leaves the run's folder", name)
	}
	return filepath.Join(r.Dir, samplesFolder, name+".jsonl"), nil
}
