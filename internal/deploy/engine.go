package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

// engine is a kind of server. It knows nothing of where it runs.
type engine struct {
	needsGGUF bool
	// program takes the arguments when there is no launcher. Without one, the
	// arguments begin with the program.
	program []string
	// install is the remedy for a missing program.
	install string
	// healthPath gives 200 once the model is loaded.
	healthPath string
	// withheld are prefixes of the variables that the server must not inherit.
	withheld []string
	// arguments checks the spec, whose placeholders are filled in, and turns it
	// into the server's arguments.
	arguments func(spec Spec, at address) ([]string, error)
	// inspect, if set, checks that a ready server is what was asked for.
	inspect func(ctx context.Context, spec Spec, url string) (version string, err error)
}

var engines = map[string]engine{}

func engineOf(spec Spec) (engine, error) { return choose("deploy.engine", spec.Engine, engines) }

// address is where a server is told to listen. The port is text so that it can
// be a placeholder.
type address struct{ host, port string }

// invocation is a command line with the variables that the scenario adds.
type invocation struct {
	args []string
	env  map[string]string
}

func (e engine) invocation(spec Spec, at address) (invocation, error) {
	spec, err := fillPlaceholders(spec, at)
	if err != nil {
		return invocation{}, err
	}
	args, err := e.arguments(spec, at)
	if err != nil {
		return invocation{}, err
	}
	program := e.program
	if len(spec.Launcher) > 0 {
		program = spec.Launcher
	}
	call := invocation{args: slices.Concat(program, args), env: spec.Env}
	return call, call.check()
}

// check refuses what no operating system can pass to a program.
func (call invocation) check() error {
	if call.args[0] == "" {
		return failure.Input("the server's command line begins with an empty word: name a program first")
	}
	if strings.ContainsRune(strings.Join(call.args, ""), 0) {
		return failure.Input("the server's command line holds a NUL character: remove it")
	}
	for name, value := range call.env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return failure.Input("deploy.env has an empty name, a name with = or a NUL character: write NAME: value")
		}
	}
	return nil
}

// environment puts the scenario's variables after the inherited ones, so that they win.
func (e engine) environment(inherited []string, added map[string]string) []string {
	env := slices.DeleteFunc(slices.Clone(inherited), func(entry string) bool {
		return slices.ContainsFunc(e.withheld, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	for name, value := range added {
		env = append(env, fmt.Sprintf("%s=%s", name, value))
	}
	return env
}
