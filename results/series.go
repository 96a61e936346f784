package results

import (
	"iter"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/io/textfile"
)

// Samples reads a series back, in the order in which its requests ended. After an
// error it yields nothing more.
func (r *Run) Samples(series string) iter.Seq2[*Sample, error] {
	return decodeSeries[Sample](runpath.Samples(r.Dir, series))
}

// decodeSeries takes what runpath returns.
func decodeSeries[T any](path string, err error) iter.Seq2[*T, error] {
	if err != nil {
		return func(yield func(*T, error) bool) { yield(nil, err) }
	}
	return textfile.JSONLines[T](path)
}
