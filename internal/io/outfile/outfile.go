// Package outfile decides whether a path outside bench's own folders may be written or removed, and writes it
// whole or not at all. A file that the user names is replaced unless it is an input or part of a run. A file
// whose name bench chooses is touched only if bench can show that it wrote it.
package outfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/failure"
)

// Check finds, before the work starts, a named file that cannot or must not be written.
func Check(path string, inputs Inputs) error {
	if isStream(path) {
		return nil
	}
	if inputs.hold(path) {
		return failure.Input("that would replace the input; name another file")
	}
	file, err := startNamed(path)
	if err != nil {
		return failure.Input("%w", err)
	}
	return file.Cleanup()
}

// Write replaces a named file, but only if write succeeds.
func Write(path string, write func(io.Writer) error) error {
	if isStream(path) {
		return appendWith(path, 0, write)
	}
	file, err := startNamed(path)
	if err != nil {
		return err
	}
	if err := write(file); err != nil {
		return errors.Join(err, file.Cleanup())
	}
	return errors.Join(file.CloseAtomicallyReplace(), file.Cleanup())
}

// Append adds to a file, which it makes if need be.
func Append(path string, write func(io.Writer) error) error {
	return appendWith(path, os.O_CREATE, write)
}

// Create writes a file that must not exist.
func Create(path string, content []byte) error {
	if _, err := os.Lstat(path); err == nil {
		return failure.Input("%s exists; name another file", path)
	}
	if err := Write(path, Bytes(content)); err != nil {
		return failure.Input("cannot write %s: %w", path, err)
	}
	return nil
}

// Bytes is the write function of content that is at hand.
func Bytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// Same reports two names of one file, which need not exist yet.
func Same(one, other string) bool {
	if one == "" || other == "" || isStream(one) {
		return false
	}
	oneInfo, oneErr := os.Stat(one)
	otherInfo, otherErr := os.Stat(other)
	if oneErr == nil && otherErr == nil {
		return os.SameFile(oneInfo, otherInfo)
	}
	return resolved(one) == resolved(other)
}

func appendWith(path string, flag int, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flag, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// isStream is true for a pipe or a device, such as /dev/stdout, which must never be replaced.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/"))
}

// resolved follows links, also to a folder in which the file is yet to be made.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if dir, name := filepath.Split(path); dir != "" && name != "" {
		path = filepath.Join(resolved(filepath.Clean(dir)), name)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// startNamed writes through a link.
func startNamed(path string) (*renameio.PendingFile, error) {
	path = resolved(path)
	if run := runOwning(path); run != "" {
		return nil, failure.Input("that would overwrite the run in %s; name another file", run)
	}
	return start(path)
}

// start makes the file's folder, and leaves the file as it is.
func start(path string) (*renameio.PendingFile, error) {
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
