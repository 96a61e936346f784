package main

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience only bounds a test that would otherwise hang.
const patience = 2 * time.Minute

type (
	backgroundKey  struct{}
	environmentKey struct{}
)

type background struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func backgrounds(ts *testscript.TestScript) map[string]*background {
	all, _ := ts.Value(backgroundKey{}).(map[string]*background)
	return all
}

// exits CODE PROGRAM ARG... runs a program and checks its exit code.
func exitsCommand(ts *testscript.TestScript, _ bool, args []string) {
	err, code := ts.Exec(args[1], args[2:]...), 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// verdict PROGRAM ARG... runs a gate that must come to a verdict, whichever its few requests give.
func verdictCommand(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[0], args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != exitModelFailed && exit.ExitCode() != exitInconclusive {
		ts.Check(err)
	}
}

// start NAME ARG... runs bench in the background, writing to NAME.out and NAME.err.
func startCommand(ts *testscript.TestScript, _ bool, args []string) {
	create := func(name string) *os.File {
		file, err := os.Create(ts.MkAbs(name))
		ts.Check(err)
		ts.Defer(func() { _ = file.Close() })
		return file
	}
	cmd := exec.Command("bench", args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), create(args[0]+".out"), create(args[0]+".err")
	cmd.Env, _ = ts.Value(environmentKey{}).([]string)
	ts.Check(cmd.Start())
	process := &background{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(process.done)
	}()
	backgrounds(ts)[args[0]] = process
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		<-process.done
	})
}

// signal NAME INT|TERM|KILL
func signalCommand(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	ts.Check(backgrounds(ts)[args[0]].cmd.Process.Signal(signals[args[1]]))
}

// ended NAME CODE waits for a background bench. The code of a killed one is -1.
func endedCommand(ts *testscript.TestScript, _ bool, args []string) {
	process := backgrounds(ts)[args[0]]
	select {
	case <-process.done:
	case <-time.After(patience):
		ts.Fatalf("%s still runs:\n%s", args[0], ts.ReadFile(args[0]+".err"))
	}
	if code := process.cmd.ProcessState.ExitCode(); strconv.Itoa(code) != args[1] {
		ts.Fatalf("exit code %d, want %s:\n%s", code, args[1], ts.ReadFile(args[0]+".err"))
	}
}

// await FILE PATTERN [VARIABLE] waits for a match, and keeps its first group.
func awaitCommand(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	var text []byte
	eventually(func() bool {
		text, _ = os.ReadFile(ts.MkAbs(args[0]))
		return pattern.Match(text) || strings.Contains(string(text), "\nbench: ")
	})
	if !pattern.Match(text) {
		ts.Fatalf("no match in %s:\n%s", args[0], text)
	}
	if len(args) > 2 {
		ts.Setenv(args[2], string(pattern.FindSubmatch(text)[1]))
	}
}

// gone PIDFILE waits for a process to end; negated, it checks that the process runs.
func goneCommand(ts *testscript.TestScript, negated bool, args []string) {
	pid, err := strconv.Atoi(ts.ReadFile(args[0]))
	ts.Check(err)
	gone := func() bool {
		// In a container nothing may collect an orphan that has ended.
		stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	}
	if negated && gone() {
		ts.Fatalf("process %d has ended", pid)
	} else if !negated && !eventually(gone) {
		ts.Fatalf("process %d still runs", pid)
	}
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
