package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// runLimit bounds each program that the benchmark starts, beyond the length of a soak.
const runLimit = 5 * time.Minute

// process is a program in a session and a folder of its own.
type process struct {
	cmd     *exec.Cmd
	started time.Time
	cancel  context.CancelFunc
	exited  chan struct{}
	err     error
}

const (
	stdoutFile = "stdout"
	stderrFile = "stderr"
)

func (r *rig) start(ctx context.Context, core string, command ...string) (*process, error) {
	folder, err := os.MkdirTemp(r.scratch, "")
	if err != nil {
		return nil, err
	}
	stdout, err := os.Create(filepath.Join(folder, stdoutFile))
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(folder, stderrFile))
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	if core != "" {
		command = slices.Concat([]string{"taskset", "-c", core}, command)
	}
	ctx, cancel := context.WithTimeout(ctx, runLimit+r.soak)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = folder, stdout, stderr, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	p := &process{cmd: cmd, started: time.Now(), cancel: cancel, exited: make(chan struct{})}
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) stop() {
	p.cancel()
	<-p.exited
}

// wait returns the end of the program's output with its failure.
func (p *process) wait() error {
	<-p.exited
	if p.cancel(); p.err != nil {
		return fmt.Errorf("%w: %s", p.err, p.lastWords())
	}
	return nil
}

func (p *process) lastWords() string {
	output := bytes.TrimSpace(slices.Concat(p.file(stdoutFile), p.file(stderrFile)))
	return strings.Join(strings.Fields(string(output[max(len(output)-600, 0):])), " ")
}

// file is empty if the program has not written it.
func (p *process) file(name string) []byte {
	content, _ := os.ReadFile(filepath.Join(p.cmd.Dir, name))
	return content
}

// until polls for a condition while the program runs.
func (p *process) until(ready func() (bool, error)) error {
	for {
		if ok, err := ready(); ok || err != nil {
			return err
		}
		if err := p.runFor(50 * time.Millisecond); err != nil {
			return err
		}
	}
}

func (p *process) runFor(d time.Duration) error {
	select {
	case <-p.exited:
		return fmt.Errorf("it ended early (%s): %s", p.cmd.ProcessState, p.lastWords())
	case <-time.After(d):
		return nil
	}
}

// peakMegabytes is the largest resident size of a program that has ended.
func (p *process) peakMegabytes() float64 {
	return float64(p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

// cpuTime sums user and system time over the program's session, since some peers are many processes.
func (p *process) cpuTime() (total time.Duration) {
	const clockTick = 10 * time.Millisecond
	processes, _ := procfs.AllProcs()
	for _, member := range processes {
		if stat, err := member.Stat(); err == nil && stat.Session == p.cmd.Process.Pid {
			ofEndedChildren := time.Duration(stat.CUTime+stat.CSTime) * clockTick
			total += cpuClock(member.PID) + ofEndedChildren
		}
	}
	return total
}

// cpuClock is the scheduler's count for all of a process's threads, in nanoseconds where /proc has 10 ms ticks.
func cpuClock(pid int) time.Duration {
	const schedulerClock = 2
	var spent unix.Timespec
	// This is the id that clock_getcpuclockid gives. It fails only for a process that has just ended.
	_ = unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent)
	return time.Duration(spent.Nano())
}
