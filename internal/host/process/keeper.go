package process

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// keeperName leaves out "bench", so that killing that by name spares the keeper.
	keeperName = "server-keeper"
	reportsFD  = 3

	// stopGrace is the time from SIGTERM to SIGKILL in an orderly stop.
	stopGrace = 10 * time.Second
	// shortGrace is that time when nobody can wait. It lets a container client pass the signal on.
	shortGrace = time.Second
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		// Not os.Exit, whose hooks make a binary with the race detector sleep.
		syscall.Exit(keep())
	}
}

// keep is the keeper's main function.
func keep() int {
	syscall.CloseOnExec(reportsFD)
	orders, reports := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.NewFile(reportsFD, "reports"))
	var command Command
	if orders.Decode(&command) != nil {
		return 1
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	adoptOrphans()

	program := &exec.Cmd{
		Path: command.Path, Args: command.Args, Env: append([]string{}, command.Env...), Dir: command.Dir,
		Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: programAttributes(),
	}
	// A report fails only when our parent is dead, which the orders show too.
	if err := program.Start(); err != nil {
		_ = reports.Encode(started{Error: explainStart(command.Path, err)})
		return 1
	}
	_ = reports.Encode(started{PID: program.Process.Pid})

	exited, asked, abandoned := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		_ = program.Wait()
		close(exited)
	}()
	go func() {
		defer close(abandoned)
		if orders.Decode(new(bool)) == nil {
			close(asked)
			_ = orders.Decode(new(bool)) // returns when the pipe closes
		}
	}()

	grace := shortGrace
	select {
	case <-asked:
		grace = stopGrace
	case <-abandoned:
	case <-signals:
	case <-exited:
	}
	kin := family{keeper: os.Getpid(), group: program.Process.Pid}
	exit := Exit{Status: "still running", Survivors: kin.end(grace, abandoned)}
	select {
	case <-exited:
		exit.Status, exit.Success = program.ProcessState.String(), program.ProcessState.Success()
		reapOrphans()
	case <-time.After(killWait):
	}
	_ = reports.Encode(exit)
	return 0
}

func explainStart(path string, err error) string {
	if os.IsNotExist(err) || errors.Is(err, syscall.ENOEXEC) {
		return fmt.Sprintf("%v: check that %q is built for this machine, or begins with a #! line that names an installed program", err, path)
	}
	return err.Error()
}

// reapOrphans collects the dead that we adopted; a container's first process may never do it.
func reapOrphans() {
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}
