package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/host/process"
	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/internal/secret"
)

// Process is a server process on this machine.
type Process struct {
	engine   engine.Engine
	tree     *process.Tree
	output   *serverOutput
	port     int
	version  string
	stopping atomic.Bool
	died     chan error
	// removeContainer does nothing for a plain process.
	removeContainer func()
}

func launch(spec engine.Spec, log io.Writer) (*Process, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	call, err := commandLineOf(spec, strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	path, err := call.program(spec)
	if err != nil {
		return nil, err
	}
	inherited := secret.Inheritable(call.Args)
	env := call.engine.Environment(activate(slices.Clone(inherited), path), call.Env)
	output := newServerOutput(log, secret.OfProgram(hiddenValues(spec), inherited).Sparing(spec.ModelName, spec.ModelPath))
	tree, err := process.Start(process.Command{Path: path, Args: append([]string{path}, call.Args[1:]...), Env: env, Dir: spec.Dir}, output)
	if err != nil {
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	return &Process{
		engine: call.engine, tree: tree, output: output, port: port, died: make(chan error, 1),
		removeContainer: sync.OnceFunc(func() { removeContainer(path, call.remove, env, spec.Dir) }),
	}, nil
}

// activate puts a virtual environment's programs on PATH, where the engines look for their compilers.
func activate(env []string, program string) []string {
	bin := filepath.Dir(program)
	if _, err := os.Stat(filepath.Join(bin, "..", "pyvenv.cfg")); err != nil {
		return env
	}
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	return append(env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func (s *Process) awaitReady(ctx context.Context, spec engine.Spec) error {
	limit := cmp.Or(spec.ReadyTimeout, defaultReadyTimeout)
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	go func() { // a death must not wait behind a request that hangs
		select {
		case <-s.tree.Done():
			cancel()
		case <-waiting.Done():
		}
	}()

	err := s.pollHealth(waiting)
	if err == nil && s.engine.Inspect != nil {
		s.version, err = s.engine.Inspect(waiting, spec, s.URL())
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case s.exited():
		return s.explainEarlyExit()
	case err != nil && waiting.Err() != nil:
		return s.output.explain(fmt.Sprintf("the server was not ready after %s (%v): raise deploy.ready_timeout if it is still loading", limit, err))
	}
	return err
}

// pollHealth returns nil once our own server is healthy. When ctx ends first, it
// returns what the server last answered.
func (s *Process) pollHealth(ctx context.Context) error {
	last := errors.New(s.engine.HealthPath + " did not answer")
	for {
		err := s.engine.CheckHealth(ctx, s.URL())
		if err == nil {
			switch listener, err := s.tree.Listener(s.port); {
			case err != nil:
				return fmt.Errorf("cannot tell which process listens on port %d: %w", s.port, err)
			case listener == process.Stranger:
				return errPortTaken
			case listener == process.Member && s.engine.CheckHealth(ctx, s.URL()) == nil:
				// Asked again: the first answer may have come from the port's last holder.
				return nil
			}
		} else if ctx.Err() == nil {
			last = err
		}
		if retry.Sleep(ctx, readyPollInterval) != nil {
			return last
		}
	}
}

func (s *Process) exited() bool {
	select {
	case <-s.tree.Done():
		return true
	default:
		return false
	}
}

func (s *Process) explainEarlyExit() error {
	if portInUse(s.port) {
		return errPortTaken
	}
	exit := s.tree.Exit()
	message := fmt.Sprintf("the server ended before it was ready (%s)", exit.Status)
	if exit.Success {
		message += ": the command must stay in the foreground while it serves"
	}
	return s.output.explain(message)
}

func (s *Process) watch() {
	<-s.tree.Done()
	if !s.stopping.Load() {
		s.died <- s.output.explain(fmt.Sprintf("the server died (%s)", s.tree.Exit().Status))
	}
}

// URL is the server's root.
func (s *Process) URL() string { return fmt.Sprintf("http://%s:%d", loopback, s.port) }

// EngineVersion is empty when the server does not tell.
func (s *Process) EngineVersion() string { return plainText(s.version) }

// Died delivers once if the server ends unasked.
func (s *Process) Died() <-chan error { return s.died }

// Stop ends the server and waits for it. It may be called again, and still works when ctx is done.
func (s *Process) Stop(ctx context.Context) error {
	s.stopping.Store(true)
	defer s.output.flush()
	defer s.removeContainer()
	return s.tree.Stop(ctx)
}
