package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

// rig is what the parts share: the programs, their cores and the sheet.
type rig struct {
	sheet
	bench, tokenizer, scratch string
	peers                     []peer
	soak                      time.Duration
	// serverCore and clientCore are empty where processes cannot be pinned.
	serverCore, clientCore string
}

func (r *rig) setUp() (err error) {
	if r.bench, err = filepath.Abs(r.bench); err != nil {
		return err
	}
	if _, err = exec.LookPath(r.bench); err != nil {
		return fmt.Errorf("%w; run make build", err)
	}
	// Each program runs in a folder of its own.
	if _, err := os.Stat(r.tokenizer); err == nil {
		r.tokenizer, _ = filepath.Abs(r.tokenizer)
	}
	status, _ := os.ReadFile("/proc/self/status")
	r.serverCore, r.clientCore = outerCores(string(status))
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
	r.scratch, err = os.MkdirTemp("", "speed")
	return err
}

// outerCores gives the first and last core that a /proc status file allows.
func outerCores(status string) (first, last string) {
	list := regexp.MustCompile(`Cpus_allowed_list:.*`).FindString(status)
	if cores := regexp.MustCompile(`\d+`).FindAllString(list, -1); len(cores) > 0 {
		return cores[0], cores[len(cores)-1]
	}
	return "", ""
}
