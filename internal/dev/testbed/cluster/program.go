package cluster

import (
	"context"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/host/process"
)

const killedCode = 128 + int(syscall.SIGKILL)

// program is a process that cannot outlive the test binary, and can be killed outright.
type program struct {
	*process.Tree
	pidFile string
}

// startProgram goes through a shell only to learn the process id. Notes go in the folder dir.
func startProgram(command, env []string, workDir, dir string, output io.Writer) (*program, error) {
	pidFile, err := os.CreateTemp(dir, "pid")
	if err != nil {
		return nil, err
	}
	pidFile.Close()
	args := append([]string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, pidFile.Name()}, command...)
	tree, err := process.Start(process.Command{Path: "/bin/sh", Args: args, Env: env, Dir: workDir}, output)
	if err != nil {
		return nil, err
	}
	return &program{tree, pidFile.Name()}, nil
}

// kill sends SIGKILL to the process group, and waits.
func (p *program) kill() {
	for !closed(p.Done()) {
		content, _ := os.ReadFile(p.pidFile)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(content))); err == nil && pid > 1 {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			<-p.Done()
			return
		}
		time.Sleep(10 * time.Millisecond) // the shell has yet to write it
	}
}

// stop sends SIGTERM, and SIGKILL once grace is done or internal/host/process's own grace is over.
func (p *program) stop(grace context.Context) {
	defer context.AfterFunc(grace, p.kill)()
	_ = p.Stop(context.WithoutCancel(grace))
}

// exitCode waits, and counts a signal as a container runtime does.
func (p *program) exitCode() int {
	status := p.Exit().Status
	if code, err := strconv.Atoi(strings.TrimPrefix(status, "exit status ")); err == nil {
		return code
	}
	for number := syscall.SIGHUP; number <= syscall.SIGTERM; number++ {
		if strings.HasPrefix(status, "signal: "+number.String()) {
			return 128 + int(number)
		}
	}
	return 255
}

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
