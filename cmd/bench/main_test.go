package main

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

type failingStdout syscall.Errno

func (f failingStdout) Write([]byte) (int, error) {
	return 0, &os.PathError{Op: "write", Path: os.Stdout.Name(), Err: syscall.Errno(f)}
}

func TestOnlyAClosedPipeEndsWithoutAMessage(t *testing.T) {
	for cause, want := range map[syscall.Errno]string{syscall.EPIPE: "", syscall.ENOSPC: "bench: write /dev/stdout: no space left on device\n"} {
		var stderr strings.Builder
		if code := execute(t.Context(), []string{"version"}, failingStdout(cause), &stderr); code == 0 || stderr.String() != want {
			t.Errorf("%v: exit %d, %q", cause, code, stderr.String())
		}
	}
}
