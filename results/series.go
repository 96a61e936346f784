package results

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"time"
)

const (
	samplesFolder = "samples"
	partialSuffix = ".partial"
	// flushEvery bounds the samples that a kill can take with it.
	flushEvery = time.Second
)

// SeriesWriter streams the samples of one stress attempt or window to the run
// folder, as JSON lines. Until Commit the file's name ends in ".partial".
type SeriesWriter struct {
	path    string
	file    *os.File
	buffer  *bufio.Writer
	encoder *json.Encoder
	flushed time.Time
}

// NewSeries starts the series of that name. The caller must Commit or Close it.
func (r *Run) NewSeries(name string) (*SeriesWriter, error) {
	path, err := r.seriesPath(name)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, saveError(err)
	}
	return newSeriesWriter(path, path+partialSuffix)
}

func newSeriesWriter(path, partial string) (*SeriesWriter, error) {
	file, err := os.Create(partial)
	if err != nil {
		return nil, saveError(err)
	}
	buffer := bufio.NewWriterSize(file, 64<<10)
	return &SeriesWriter{path: path, file: file, buffer: buffer, encoder: json.NewEncoder(buffer)}, nil
}

// Write appends a sample.
func (w *SeriesWriter) Write(sample *Sample) error {
	if err := w.encoder.Encode(sample); err != nil || time.Since(w.flushed) < flushEvery {
		return saveError(err)
	}
	w.flushed = time.Now()
	return saveError(w.buffer.Flush())
}

// Commit puts the finished file in place.
func (w *SeriesWriter) Commit() error {
	if err := cmp.Or(w.buffer.Flush(), w.file.Sync(), w.file.Close()); err != nil {
		return saveError(err)
	}
	return saveError(os.Rename(w.file.Name(), w.path))
}

// Close leaves the samples of a series that was not committed in their partial file.
func (w *SeriesWriter) Close() {
	_ = w.buffer.Flush()
	if info, err := w.file.Stat(); err == nil && info.Size() == 0 {
		_ = os.Remove(w.file.Name())
	}
	_ = w.file.Close()
}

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

func decodeSeries[T any](r *Run, name string) iter.Seq2[*T, error] {
	path, err := r.seriesPath(name)
	if err != nil {
		return func(yield func(*T, error) bool) { yield(nil, err) }
	}
	return decodeFile[T](path)
}

// decodeFile yields the values of a file of JSON lines, and ends at the first error.
func decodeFile[T any](path string) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		file, err := os.Open(path)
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

func (r *Run) seriesPath(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("the series name %q leaves the run's folder", name)
	}
	return filepath.Join(r.Dir, samplesFolder, name+".jsonl"), nil
}
