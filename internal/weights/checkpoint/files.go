package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
)

// maxTextBytes bounds what is read whole. The largest tokenizers have about 35 MB.
const maxTextBytes = 100 << 20

// ReadFile returns a configuration or tokenizer file of at most 100 MiB. For a
// missing one the error matches fs.ErrNotExist.
func ReadFile(path string) ([]byte, error) {
	file, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > maxTextBytes {
		return nil, failure.Input("%s has %d bytes, and the limit is %d: check that it is the right file", path, size, maxTextBytes)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return data, nil
}

// ReadJSON decodes a file, read as ReadFile does, into value.
func ReadJSON(path string, value any) error {
	data, err := ReadFile(path)
	if err != nil {
		return err
	}
	if err := textfile.UnmarshalPython(data, value); err != nil {
		return failure.Input("%s is not valid (%w): correct it or download it again", path, err)
	}
	return nil
}

// open follows links, of which the Hugging Face cache is made, but only to a
// regular file: opening a pipe would wait for ever.
func open(path string) (*os.File, int64, error) {
	stat, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, 0, failure.Input("%q: %w: the model needs it, so download the whole model", path, fs.ErrNotExist)
	case err != nil:
		return nil, 0, failure.Input("cannot read the model: %w", err)
	case !stat.Mode().IsRegular():
		return nil, 0, failure.Input("%s is not a regular file: replace it with the model's own", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, failure.Input("cannot read the model: %w", err)
	}
	pointer := []byte("version https://git-lfs")
	start := make([]byte, len(pointer))
	if n, _ := file.ReadAt(start, 0); bytes.Equal(start[:n], pointer) {
		file.Close()
		return nil, 0, failure.Input("%s is a Git LFS pointer, not the file itself: run `git lfs pull` in its folder", path)
	}
	return file, stat.Size(), nil
}

// listNames leaves out hidden files, such as the "._" twins that macOS makes.
func listNames(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, failure.Input("cannot read the model: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func withSuffix(names []string, suffixes ...string) []string {
	var found []string
	for _, name := range names {
		if hasAnySuffix(name, suffixes) {
			found = append(found, name)
		}
	}
	return found
}
