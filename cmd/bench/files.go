package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/pflag"
)

// newFile refuses the empty name, which in a script is an unset variable.
func newFile(target *string, kind string) pflag.Value {
	return &parsedValue{kind: kind, parse: func(text string) error {
		if *target = text; text == "" || text == "-" || strings.HasSuffix(text, "/") {
			return errors.New("name a file")
		}
		return nil
	}}
}

// isStream is true for a pipe or a device, such as /dev/stdout, which must never be replaced.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/"))
}

// resolved follows links, so that a link is written through.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func sameFile(one, other string) bool {
	return one != "" && other != "" && !isStream(one) && resolved(one) == resolved(other)
}

// startFile makes the file's folder, and leaves the file as it is.
func startFile(path string) (*renameio.PendingFile, error) {
	path = resolved(path)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, errors.New("it is a folder")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, cause.Err // the temporary name would only puzzle
	}
	return file, err
}

func checkWritable(path string) error {
	if isStream(path) {
		return nil
	}
	file, err := startFile(path)
	if err != nil {
		return err
	}
	return file.Cleanup()
}

func writeWhole(path string, content []byte) error {
	return streamWhole(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// streamWhole replaces the file only if write succeeds.
func streamWhole(path string, write func(io.Writer) error) error {
	if isStream(path) {
		stream, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(stream), stream.Close())
	}
	file, err := startFile(path)
	if err != nil {
		return err
	}
	if err := write(file); err != nil {
		return errors.Join(err, file.Cleanup())
	}
	return errors.Join(file.CloseAtomicallyReplace(), file.Cleanup())
}

func appendTo(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
