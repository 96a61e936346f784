package quantize

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/machine"
)

var freeSpace = machine.FreeSpace

// needSpace refuses in advance what would fill the disk.
func needSpace(dir string, bytes int64) error {
	if free, err := freeSpace(dir); err == nil && free < uint64(bytes) {
		return writeError(fmt.Errorf("%s has %s free and needs %s", filepath.Dir(dir), humanize.Bytes(free), humanize.Bytes(uint64(bytes))))
	}
	return nil
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the model (%w): make room, or set BENCH_CACHE or --out to another folder", err)
}

func changedError(source string) error {
	return failure.Input("%s changed while it was being converted: run again when nothing writes to it", source)
}

func createFile(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, writeError(err)
	}
	file, err := os.Create(path)
	return file, writeError(err)
}

func writeFile(path string, data []byte) error {
	return writeStream(path, func(out io.Writer) { _, _ = out.Write(data) })
}

// writeStream reports the first error of the writes that fill makes.
func writeStream(path string, fill func(out io.Writer)) error {
	file, err := createFile(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 64<<10)
	fill(out)
	return writeError(errors.Join(out.Flush(), file.Sync(), file.Close()))
}

func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return failure.Input("cannot read the model: %w", err)
	}
	defer source.Close()
	file, err := createFile(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return writeError(errors.Join(err, file.Close()))
}

// eagerFile starts each large write on its way to the disk at once, so that the disk
// works while the processors do, and the final sync finds little left.
type eagerFile struct{ *os.File }

func (f eagerFile) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(data, offset)
	if n >= chunkBytes/8 {
		startWriteback(f.File, offset, int64(n))
	}
	return n, writeError(err)
}
