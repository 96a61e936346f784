package deploy

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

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
	// env are variables that the server gets unless the scenario sets them.
	env map[string]string
	// images are the default container images, by the card's vendor.
	images map[string]string
	// cuda is the major release of CUDA that the pinned release and its image are built for.
	cuda int
	// downloads says that the server takes a Hub repo as its model.
	downloads bool
	// memory, if set, adds what the server's arguments say about its memory.
	memory func(spec Spec, demand *gpu.Demand)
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
	if _, given := spec.Env[visibleDevices]; given && spec.namesCards() {
		return invocation{}, failure.Input("remove %s from deploy.env: the cards of deploy.gpus are picked for the server", visibleDevices)
	}
	call := invocation{args: slices.Concat(e.launcher(spec.Launcher), args), env: map[string]string{}}
	maps.Copy(call.env, e.env)
	maps.Copy(call.env, spec.Env)
	if len(spec.Devices) > 0 {
		call.env[visibleDevices] = strings.Join(spec.Devices, ",")
	}
	return call, call.check()
}

// launcher returns the words before the arguments. A launcher that ends in the
// engine's program may leave out its subcommand.
func (e engine) launcher(given []string) []string {
	switch {
	case len(given) == 0:
		return e.program
	case len(e.program) > 1 && path.Base(given[len(given)-1]) == e.program[0] && !isContainerLauncher(given):
		return slices.Concat(given, e.program[1:])
	}
	return given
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
