package results

import (
	"errors"
	"io/fs"
	"iter"

	"github.com/servebench/servebench/internal/io/runpath"
)

// Readings reads the telemetry of a series back in order of time, with that of its warm-up. A series
// without telemetry yields nothing. After an error it yields nothing more.
func (r *Run) Readings(series string) iter.Seq2[Reading, error] {
	return func(yield func(Reading, error) bool) {
		for reading, err := range decodeSeries[Reading](runpath.Readings(r.Dir, series)) {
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
