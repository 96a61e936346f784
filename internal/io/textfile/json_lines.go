package textfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
)

// JSONLines yields the values of a file that bench itself wrote, and ends at the first error.
func JSONLines[T any](path string) iter.Seq2[*T, error] {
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
