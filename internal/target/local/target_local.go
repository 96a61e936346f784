package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/process"
	"github.com/servebench/servebench/internal/secret"
)

func init() {
	targets["local"] = target{needsWeights: true, check: checkLocal, render: renderLocal, start: startLocal}
}

const (
	defaultReadyTimeout = 10 * time.Minute
	readyPollInterval   = 50 * time.Millisecond
	portAttempts        = 3
)

var errPortTaken = errors.New("a process that bench did not start holds the server's port")

// localCall is how an engine is run on this machine.
type localCall struct {
	invocation
	engine engine
	// remove, if set, is the command that ends a container which outlived its client.
	remove []string
}

func planLocal(spec Spec, port string) (localCall, error) {
	kind, err := engineOf(spec)
	if err != nil {
		return localCall{}, err
	}
	if spec.ModelPath != "" { // the server has another working folder
		if spec.ModelPath, err = filepath.Abs(spec.ModelPath); err != nil {
			return localCall{}, err
		}
	}
	if isContainerLauncher(spec.Launcher) {
		return planContainer(kind, spec, port)
	}
	call, err := kind.invocation(spec, address{host: loopback, port: port})
	return localCall{invocation: call, engine: kind}, err
}

func (call localCall) program(spec Spec) (string, error) {
	install := "install it, or give its path"
	if len(spec.Launcher) == 0 {
		install = cmp.Or(call.engine.install, install)
	}
	return process.Find(call.args[0], spec.Dir, install)
}

func checkLocal(spec Spec) error {
	call, err := planLocal(spec, portPlaceholder)
	if err != nil {
		return err
	}
	if info, err := os.Stat(cmp.Or(spec.Dir, ".")); err != nil || !info.IsDir() {
		return failure.Input("the server's working folder %q is not a folder: create it", spec.Dir)
	}
	_, err = call.program(spec)
	return err
}

func renderLocal(spec Spec) ([]string, error) {
	call, err := planLocal(spec, portPlaceholder)
	if err != nil {
		return nil, err
	}
	return secret.NewSet(spec.hiddenValues()...).Sparing(spec.ModelName, spec.ModelPath).HideAll(call.args), nil
}

func (s Spec) hiddenValues() []secret.Value {
	var f secret.Finder
	f.Command(s.Launcher)
	f.Command(s.Command)
	f.Arguments(s.Args)
	for name, value := range s.Env {
		f.Named(name, value)
	}
	return f.Found
}

func startLocal(ctx context.Context, spec Spec) (Deployment, error) {
	if NeedsGGUF(spec.Engine) {
		if info, err := os.Stat(spec.ModelPath); err != nil || info.IsDir() {
			return nil, failure.Input("the engine %s loads a GGUF file, and %q is not one: set quantize.mode to q8_0 or f16", spec.Engine, spec.ModelPath)
		}
	}
	for range portAttempts {
		server, err := launch(spec)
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
