package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
)

// maxUnmeasuredBytes is the most text that is held before the file is known to be within its limit.
const maxUnmeasuredBytes = 64 << 20

// Read returns the whole file as UTF-8. It refuses more than limit bytes of
// text, counted after decompression.
func Read(path string, limit int64) ([]byte, error) {
	return readWhole(path, limit, min(limit, maxUnmeasuredBytes))
}

// readWhole reads a file of more than held bytes twice, so that a gzip bomb is counted and not kept.
func readWhole(path string, limit, held int64) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, held+1))
	size := int64(len(text))
	if err != nil {
		return nil, err
	} else if size <= held {
		return text, nil
	}
	if info, err := os.Stat(path); held < limit && (err != nil || !info.Mode().IsRegular()) {
		return nil, describe(path, fmt.Errorf("is a pipe with more than the limit of %s; save it to a file", humanize.IBytes(uint64(held))))
	}
	rest, err := io.Copy(io.Discard, io.LimitReader(file, limit+1-size))
	if err != nil {
		return nil, err
	}
	if size += rest; size > limit {
		return nil, describe(path, fmt.Errorf("is larger than the limit of %s; check that it is the right file", humanize.IBytes(uint64(limit))))
	}
	return readExactly(path, size)
}

func readExactly(path string, size int64) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text := make([]byte, size+1)
	if n, _ := io.ReadFull(file, text); int64(n) != size {
		return nil, describe(path, errors.New("changed while it was read; wait until it is written"))
	}
	return text[:size], nil
}
