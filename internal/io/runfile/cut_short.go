package runfile

import (
	"cmp"
	"os"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/results"
)

// CutShort commits a series whose load was called off, and counts the requests that are still measured.
// The window closes where the oldest unfinished request began, since only the quick ones among the later requests have ended.
func (w *SeriesWriter) CutShort(window results.Window) (cut results.Window, measured int, err error) {
	if err := w.end(); err != nil {
		return window, 0, saveError(err)
	}
	window.CutShort, window.Drains = true, false
	for sample, err := range textfile.JSONLines[results.Sample](w.file.Name()) {
		if err != nil {
			return window, 0, err
		}
		if sample.Error == results.ClassCancelled {
			window.Close = max(window.Open, min(window.Close, sample.Start))
		}
	}
	corrected, err := newSeriesWriter(w.path, w.path+".cut"+runpath.PartialSuffix)
	if err != nil {
		return window, 0, err
	}
	defer corrected.Close()
	for sample, err := range textfile.JSONLines[results.Sample](w.file.Name()) {
		if err != nil {
			return window, 0, err
		}
		if sample.Phase == results.Measured && sample.Start >= window.Close {
			sample.Phase = results.CoolDown
		} else if sample.Phase == results.Measured {
			measured++
		}
		if err := corrected.Write(sample); err != nil {
			return window, 0, err
		}
	}
	if err := cmp.Or(w.commitReplies(), corrected.Commit()); err != nil {
		return window, 0, err
	}
	w.dropTicks()
	return window, measured, saveError(os.Remove(w.file.Name()))
}
