package runfile

import (
	"cmp"
	"os"
	"strings"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

// beside starts a further file of the series.
func (w *SeriesWriter) beside(suffix string) (*SeriesWriter, error) {
	path := strings.TrimSuffix(w.path, ".jsonl") + suffix + ".jsonl"
	return newSeriesWriter(path, path+runpath.PartialSuffix)
}

// Tick puts the samples so far on disk, and then the tick. The first also stores the timeline. It may be called beside Write,
// and does nothing once the series has ended.
func (w *SeriesWriter) Tick(timeline *results.StoredTimeline, now func() results.Tick) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return nil
	}
	if w.ticks == nil {
		if err := w.storeTimeline(timeline); err != nil {
			return err
		}
		if w.ticks, err = w.beside(runpath.TicksSuffix); err != nil {
			return err
		}
	}
	tick := now()
	if err := w.buffer.Flush(); err != nil {
		return saveError(err)
	}
	return saveError(cmp.Or(w.ticks.encoder.Encode(tick), w.ticks.buffer.Flush()))
}

// storeTimeline does not wait for the disk, since the load is on.
func (w *SeriesWriter) storeTimeline(timeline *results.StoredTimeline) error {
	file, err := w.beside(runpath.TimelineSuffix)
	if err != nil {
		return err
	}
	if err := cmp.Or(file.encoder.Encode(timeline), file.buffer.Flush(), file.file.Close()); err != nil {
		return saveError(err)
	}
	return saveError(os.Rename(file.file.Name(), file.path))
}

// dropTicks follows a commit, after which the window says what they did.
func (w *SeriesWriter) dropTicks() {
	if w.ticks != nil {
		w.ticks.Close()
		_ = os.Remove(w.ticks.file.Name()) // those of a series that has a window are not read
	}
}
