package runfile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

const (
	// flushEvery bounds the samples that a kill can take with it.
	flushEvery = time.Second
)

// SeriesWriter streams the samples of one stress attempt or window to the run
// folder, as JSON lines. Until Commit the file's name ends in ".partial".
type SeriesWriter struct {
	path string
	file *os.File
	// replies is nil until a sample has one.
	replies *SeriesWriter

	// mu guards the rest until the series has ended, since timers flush it too.
	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *json.Encoder
	// flush is set while lines wait in the buffer.
	flush *time.Timer
	ticks *SeriesWriter
	ended bool
}

// NewSeries starts the series of that name. The caller must Commit or Close it.
func NewSeries(run *results.Run, name string) (*SeriesWriter, error) {
	path, err := runpath.Samples(run.Dir, name)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, saveError(err)
	}
	return newSeriesWriter(path, path+runpath.PartialSuffix)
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
func (w *SeriesWriter) Write(sample *results.Sample) error {
	if sample.Reply != nil {
		if err := w.moveReply(sample); err != nil {
			return err
		}
	}
	return w.writeLine(sample)
}

func (w *SeriesWriter) writeLine(value any) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// No further line may come for a long time, so the flush cannot be left to the next one.
	if w.flush == nil {
		w.flush = time.AfterFunc(flushEvery, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.flush = nil; !w.ended {
				_ = w.buffer.Flush() // the buffer keeps its error for the next line
			}
		})
	}
	return saveError(w.encoder.Encode(value))
}

// end stops the timers, and flushes.
func (w *SeriesWriter) end() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended = true; w.flush != nil {
		w.flush.Stop()
	}
	return w.buffer.Flush()
}

// Commit puts the finished file in place.
func (w *SeriesWriter) Commit() error {
	if err := w.commitReplies(); err != nil {
		return err
	}
	if err := cmp.Or(w.end(), w.file.Sync(), w.file.Close()); err != nil {
		return saveError(err)
	}
	w.dropTicks()
	return saveError(os.Rename(w.file.Name(), w.path))
}

// Close leaves the samples of a series that was not committed in their partial file.
func (w *SeriesWriter) Close() {
	if w.replies != nil {
		w.replies.Close()
	}
	if _ = w.end(); w.ticks != nil {
		w.ticks.Close()
	}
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

// SaveReadings keeps the telemetry of a series beside its samples, whole or not at all.
func SaveReadings(run *results.Run, series string, readings iter.Seq[results.Reading]) error {
	path, err := runpath.Readings(run.Dir, series)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return saveError(err)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644), renameio.WithExistingPermissions(), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return saveError(err)
	}
	defer func() { _ = file.Cleanup() }()
	buffer := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffer)
	for reading := range readings {
		if err := encoder.Encode(reading); err != nil {
			return saveError(err)
		}
	}
	if err := buffer.Flush(); err != nil {
		return saveError(err)
	}
	return saveError(file.CloseAtomicallyReplace())
}
