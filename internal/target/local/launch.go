package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/process"
	"github.com/servebench/servebench/internal/secret"
)

const (
	defaultReadyTimeout = 10 * time.Minute
	readyPollInterval   = 50 * time.Millisecond
	portAttempts        = 3
)

var errPortTaken = errors.New("a process that bench did not start holds the server's port")

// commandLine is how an engine is run on this machine.
type commandLine struct {
	engine.Invocation
	engine engine.Engine
	// remove, if set, is the command that ends a container which outlived its client.
	remove []string
}

func commandLineOf(spec engine.Spec, port string) (commandLine, error) {
	kind := engine.Named(spec.Engine)
	var err error
	if spec.ModelPath != "" { // the server has another working folder
		if spec.ModelPath, err = filepath.Abs(spec.ModelPath); err != nil {
			return commandLine{}, err
		}
	}
	if engine.IsContainerLauncher(spec.Launcher) {
		return planContainer(kind, spec, port)
	}
	call, err := engine.Invoke(spec, engine.Address{Host: loopback, Port: port})
	return commandLine{Invocation: call, engine: kind}, err
}

func (call commandLine) program(spec engine.Spec) (string, error) {
	install := "install it, or give its path"
	if len(spec.Launcher) == 0 {
		install = cmp.Or(call.engine.Install, install)
	}
	return process.Find(call.Args[0], spec.Dir, install)
}

// Check finds what would keep Start from working. It is instant, and needs neither the network nor ModelPath.
func Check(spec engine.Spec) error {
	call, err := commandLineOf(spec, engine.PortPlaceholder)
	if err != nil {
		return err
	}
	if info, err := os.Stat(cmp.Or(spec.Dir, ".")); err != nil || !info.IsDir() {
		return failure.Input("the server's working folder %q is not a folder: create it", spec.Dir)
	}
	_, err = call.program(spec)
	return err
}

// Render returns the command line that Start would run, with a literal {port} and with secrets hidden.
// The program need not be installed.
func Render(spec engine.Spec) ([]string, error) {
	call, err := commandLineOf(spec, engine.PortPlaceholder)
	if err != nil {
		return nil, err
	}
	return secret.NewSet(hiddenValues(spec)...).Sparing(spec.ModelName, spec.ModelPath).HideAll(call.Args), nil
}

func hiddenValues(s engine.Spec) []secret.Value {
	var f secret.Finder
	f.Command(s.Launcher)
	f.Command(s.Command)
	f.Arguments(s.Args)
	for name, value := range s.Env {
		f.Named(name, value)
	}
	return f.Found
}

// Start returns once the server is ready; ctx bounds only that wait. After an error nothing is left running.
// log, if set, takes the server's output until it is stopped.
func Start(ctx context.Context, spec engine.Spec, log io.Writer) (*Process, error) {
	if err := cmp.Or(Check(spec), ctx.Err()); err != nil {
		return nil, err
	}
	if engine.Named(spec.Engine).NeedsGGUF {
		if info, err := os.Stat(spec.ModelPath); err != nil || info.IsDir() {
			return nil, failure.Input("the engine %s loads a GGUF file, and %q is not one: set quantize.mode to q8_0 or f16", spec.Engine, spec.ModelPath)
		}
	}
	for range portAttempts {
		server, err := launch(spec, log)
		if err != nil {
			return nil, err
		}
		if err = server.awaitReady(ctx, spec); err == nil {
			go server.watch()
			return server, nil
		}
		if stopErr := server.Stop(ctx); stopErr != nil || !errors.Is(err, errPortTaken) {
			return nil, errors.Join(err, stopErr)
		}
	}
	return nil, fmt.Errorf("%w, on %d ports in a row: the command must run the server itself, as this user, and not hand it to a service", errPortTaken, portAttempts)
}
