// Package process runs a program so that neither it nor its descendants outlive
// this process, however this process ends.
//
// Between the two stands a keeper: this same binary, started again in a session
// of its own, where no terminal and no signal to our process group reaches it.
// It reads a pipe that only we can write. The kernel closes that pipe when we
// die, and the keeper then ends the program's whole family. An init function
// makes the binary act as the keeper, so main and TestMain call nothing.
package process

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Command is a program to run. Args includes its name.
type Command struct {
	Path      string
	Args, Env []string
	Dir       string
}

// Exit says how the program ended.
type Exit struct {
	Status    string // such as "exit status 1" or "signal: killed"
	Success   bool
	Survivors []int // processes that even SIGKILL did not end
}

// started is the keeper's first report; Exit is its second.
type started struct {
	PID   int
	Error string
}

// Tree is a running program with its descendants.
type Tree struct {
	family   family
	lifeline io.WriteCloser
	askToEnd func()
	done     chan struct{}
	exit     Exit
}

// Start runs the command. Both of its output streams go to output, until Done.
func Start(command Command, output io.Writer) (*Tree, error) {
	self, err := ownBinary()
	if err != nil {
		return nil, err
	}
	reports, keeperEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	keeper := &exec.Cmd{
		Path: self, Args: []string{keeperName},
		Stdout: output, Stderr: output, ExtraFiles: []*os.File{keeperEnd},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		WaitDelay:   time.Second, // a survivor may hold the output pipe open
	}
	lifeline, err := keeper.StdinPipe()
	if err == nil {
		err = keeper.Start()
	}
	keeperEnd.Close()
	if err != nil {
		reports.Close()
		return nil, err
	}

	orders, replies := gob.NewEncoder(lifeline), gob.NewDecoder(reports)
	var first started
	if err = orders.Encode(command); err == nil {
		err = replies.Decode(&first)
	}
	if err != nil || first.Error != "" {
		lifeline.Close()
		reports.Close()
		keeperErr := keeper.Wait()
		if err != nil {
			return nil, fmt.Errorf("%s ended at once: %w", keeperName, errors.Join(err, keeperErr))
		}
		return nil, errors.New(first.Error)
	}

	tree := &Tree{
		family:   family{keeper: keeper.Process.Pid, group: first.PID},
		lifeline: lifeline,
		askToEnd: sync.OnceFunc(func() { _ = orders.Encode(true) }), // fails only when the keeper is gone
		done:     make(chan struct{}),
	}
	go func() {
		defer close(tree.done)
		defer reports.Close()
		if replies.Decode(&tree.exit) != nil {
			tree.exit = Exit{Status: "its " + keeperName + " process was killed", Survivors: tree.family.kill()}
		}
		_ = keeper.Wait()
	}()
	return tree, nil
}

// Done is closed when the program and its descendants have ended and their output is written.
func (t *Tree) Done() <-chan struct{} { return t.done }

// Exit waits for Done and says how the program ended.
func (t *Tree) Exit() Exit {
	<-t.done
	return t.exit
}

// Stop sends SIGTERM, then SIGKILL after stopGrace, and waits. When ctx is done
// the grace shrinks to shortGrace.
func (t *Tree) Stop(ctx context.Context) error {
	t.askToEnd()
	select {
	case <-t.done:
	case <-ctx.Done():
		t.lifeline.Close()
	}
	if survivors := t.Exit().Survivors; len(survivors) > 0 {
		return fmt.Errorf("the server's processes %v did not end on SIGKILL: end them by hand", survivors)
	}
	return nil
}
