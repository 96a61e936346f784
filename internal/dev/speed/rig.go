package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// rig is what the parts share: the programs, their cores and the sheet.
type rig struct {
	sheet
	bench, tokenizer, scratch string
	ours                      contender
	// before is another build of bench, or nil.
	before *contender
	peers  []contender
	soak   time.Duration
	// serverCore and clientCore are empty where processes cannot be pinned.
	serverCore, clientCore string
}

func (r *rig) setUp(before string) (err error) {
	if r.bench, err = program(r.bench); err != nil {
		return fmt.Errorf("%w; run make build", err)
	}
	r.ours = r.build("bench", r.bench)
	if before != "" {
		if before, err = program(before); err != nil {
			return fmt.Errorf("-before: %w", err)
		}
		r.before = new(r.build("before", before))
	}
	// Each program runs in a folder of its own.
	if _, err := os.Stat(r.tokenizer); err == nil {
		r.tokenizer, _ = filepath.Abs(r.tokenizer)
	}
	r.serverCore, r.clientCore = outerCores()
	if _, err := exec.LookPath("taskset"); err != nil || r.serverCore == r.clientCore {
		r.serverCore, r.clientCore = "", ""
		r.printf("Not pinned: that takes taskset and two cores.")
	} else {
		r.printf("The server is on core %s and each client on core %s.", r.serverCore, r.clientCore)
	}
	// Go raises only its own limit on open files; once it is set, the peers inherit it.
	var files syscall.Rlimit
	if err := errors.Join(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files), syscall.Setrlimit(syscall.RLIMIT_NOFILE, &files)); err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp("", "speed"); err != nil {
		return err
	}
	r.bench, err = install(r.bench, r.scratch)
	return err
}

// install copies a program as unpacking an archive does, in small writes. What the linker has just written may lie in huge pages
// of the page cache, and the whole file then counts as resident: 20 MB more, for the same use of memory.
func install(program, folder string) (string, error) {
	source, err := os.Open(program)
	if err != nil {
		return "", err
	}
	defer source.Close()
	copied, err := os.OpenFile(filepath.Join(folder, "bench"), os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(struct{ io.Writer }{copied}, struct{ io.Reader }{source})
	return copied.Name(), errors.Join(err, copied.Close())
}

// program gives a path that holds in any folder.
func program(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return exec.LookPath(path)
}

// outerCores returns the first and the last core that this process may use.
func outerCores() (first, last string) {
	self, err := procfs.Self()
	if err != nil {
		return "", ""
	}
	status, _ := self.NewStatus()
	if cores := status.CpusAllowedList; len(cores) > 0 {
		return fmt.Sprint(cores[0]), fmt.Sprint(cores[len(cores)-1])
	}
	return "", ""
}
