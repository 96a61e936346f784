package spill

import (
	"errors"
	"os"
)

// ErrUnreadable is the cause of every error that Recover gives.
var ErrUnreadable = errors.New("this machine cannot read back its own temporary file")

type readError struct{ error }

// Recover must be deferred, and stores the error of a failed read. Such a read panics, so that no figure is ever made from part of a list.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case readError:
		*err = cause.error
	default:
		panic(cause)
	}
}

// folders lists where a file may go, best first. /tmp is often held in memory, and /var/tmp seldom is.
var folders = func() []string {
	if inMemory(os.TempDir()) && !inMemory("/var/tmp") {
		return []string{"/var/tmp", os.TempDir()}
	}
	return []string{os.TempDir(), "/var/tmp"}
}

func createFile() (file *os.File, err error) {
	for _, folder := range folders() {
		if file, err = os.CreateTemp(folder, "bench-spill-"); err != nil {
			continue
		}
		if err = os.Remove(file.Name()); err == nil {
			return file, nil
		}
		// Not every system removes an open file.
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
	return nil, err
}
