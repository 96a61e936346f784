// Package engine knows each kind of server: its arguments, memory, readiness, metrics and advice. It knows
// nothing of where a server runs. An engine is one file, whose init adds it to the table.
package engine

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

// Engine is a kind of server.
type Engine struct {
	// NeedsGGUF is set if it loads only GGUF files.
	NeedsGGUF bool
	// Program takes the arguments when there is no launcher. Without one, the
	// arguments begin with the program.
	Program []string
	// Install is the remedy for a missing program.
	Install string
	// HealthPath gives 200 once the model is loaded.
	HealthPath string
	// Images are the default container images, by the card's vendor.
	Images map[string]string
	// CUDA is the major release that the pinned release and its image are built for.
	CUDA int
	// Downloads says that the server takes a Hub repo as its model.
	Downloads bool
	// Inspect, if set, checks that a ready server is what was asked for.
	Inspect func(ctx context.Context, spec Spec, url string) (version string, err error)
	// Metrics names what it serves at /metrics.
	Metrics Metrics
	// PromptBeforeChoices says that it computes a prompt once by itself before several choices, each of which then finds it cached.
	PromptBeforeChoices bool
	// QueuesOnlyForSlots says that a request never waits for room in the KV cache.
	QueuesOnlyForSlots bool

	// arguments checks the spec, whose placeholders are filled in, and turns it
	// into the server's arguments.
	arguments func(spec Spec, at Address) ([]string, error)
	advice    Advice
	// space, if set, gives the settings that bench tune varies by default.
	space func(Room) []Setting
	// spellings lists the flags that have several names.
	spellings []flag
	// env are variables that the server gets unless the scenario sets them.
	env map[string]string
	// withheld are prefixes of the variables that the server must not inherit.
	withheld []string
	// memory, if set, adds what the server's arguments say about its memory.
	memory func(spec Spec, demand *gpu.Demand)
}

var engines = map[string]Engine{}

// Names lists the engines.
func Names() []string { return slices.Sorted(maps.Keys(engines)) }

// Named is the zero Engine for an unknown name.
func Named(name string) Engine { return engines[name] }

// NeedsCards is true for an engine that keeps the whole model on GPUs. What the others need is not known.
func (e Engine) NeedsCards() bool { return e.memory != nil }

// LeastDriver is the first NVIDIA driver for a major release of CUDA; zero if unknown.
func LeastDriver(cuda int) int { return map[int]int{12: 525, 13: 580}[cuda] }

// Address is where a server is told to listen. The port is text so that it can
// be a placeholder.
type Address struct{ Host, Port string }

// Invocation is a command line with the variables that the scenario adds.
type Invocation struct {
	Args []string
	Env  map[string]string
}

// Invoke returns the command line that serves the spec at an address.
func Invoke(spec Spec, at Address) (Invocation, error) {
	e, known := engines[spec.Engine]
	if !known {
		return Invocation{}, failure.Input("deploy.engine must be one of %s", strings.Join(Names(), ", "))
	}
	spec, err := fillPlaceholders(spec, at)
	if err != nil {
		return Invocation{}, err
	}
	args, err := e.arguments(spec, at)
	if err != nil {
		return Invocation{}, err
	}
	if _, given := spec.Env[visibleDevices]; given && spec.NamesCards() {
		return Invocation{}, failure.Input("remove %s from deploy.env: the GPUs of deploy.gpus are picked for the server", visibleDevices)
	}
	call := Invocation{Args: slices.Concat(e.launcher(spec.Launcher), args), Env: map[string]string{}}
	maps.Copy(call.Env, e.env)
	maps.Copy(call.Env, spec.Env)
	if len(spec.Devices) > 0 {
		call.Env[visibleDevices] = strings.Join(spec.Devices, ",")
	}
	return call, call.check()
}

// launcher returns the words before the arguments. A launcher that ends in the
// engine's program may leave out its subcommand.
func (e Engine) launcher(given []string) []string {
	switch {
	case len(given) == 0:
		return e.Program
	case len(e.Program) > 1 && path.Base(given[len(given)-1]) == e.Program[0] && !IsContainerLauncher(given):
		return slices.Concat(given, e.Program[1:])
	}
	return given
}

// check refuses what no operating system can pass to a program.
func (call Invocation) check() error {
	if call.Args[0] == "" {
		return failure.Input("the server's command line begins with an empty word: name a program first")
	}
	if strings.ContainsRune(strings.Join(call.Args, ""), 0) {
		return failure.Input("the server's command line holds a NUL character: remove it")
	}
	for name, value := range call.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return failure.Input("deploy.env has an empty name, a name with = or a NUL character: write NAME: value")
		}
	}
	return nil
}

// Environment puts the scenario's variables after the inherited ones, so that they win.
func (e Engine) Environment(inherited []string, added map[string]string) []string {
	env := slices.DeleteFunc(slices.Clone(inherited), func(entry string) bool {
		return slices.ContainsFunc(e.withheld, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	for name, value := range added {
		env = append(env, fmt.Sprintf("%s=%s", name, value))
	}
	return env
}
