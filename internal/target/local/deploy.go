// Package deploy starts the server that a run measures, and makes sure that it
// ends. A target knows where a server runs; an engine knows a server's arguments
// and readiness. Each is one file that adds itself to targets or engines.
package deploy

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/sim"
)

// Spec says what to serve, where, and for how much load.
type Spec struct {
	Target, Engine string
	ModelPath      string // a GGUF file or a folder
	ModelName      string // the name to serve it under
	Revision       string // of ModelPath, when that is a Hub repo for the engine to download

	Card     gpu.Card // zero when none is named
	GPUCount int      // cards that serve the model together, by tensor parallelism
	Devices  []string // the UUIDs of this machine's cards that the server may use

	Args     []string // follow the engine's own arguments
	Launcher []string // precedes them, in place of the engine's program
	Command  []string // the server of the engine "command"
	Env      map[string]string
	Dir      string // the server's working folder
	URL      string // the server of the target "attach"

	MaxBatchSize, BestOf            int
	MaxInputTokens, MaxOutputTokens int
	PrefixCache                     bool // the workload repeats prefixes on purpose
	ModelContext                    int  // the most tokens that the model allows; zero if unknown
	Model                           Traits

	ReadyTimeout time.Duration // zero means ten minutes
	Sim          sim.Config
	Log          io.Writer // takes the server's output until Stop returns; may be nil
}

// Traits are what an engine's arguments must know of the model.
type Traits struct {
	// Family is the architecture, or the model's name where that is not known.
	Family string
	// LinearAttention is set for a model that mixes it with full attention.
	LinearAttention bool
	// Mistral is set where the source may also come in Mistral's own format.
	Mistral bool
}

// Deployment is a server that is ready for requests.
type Deployment interface {
	// URL is the server's root.
	URL() string
	// EngineVersion is empty when the server does not tell.
	EngineVersion() string
	// Died delivers once if the server ends unasked. It is never closed, and is
	// nil for a server that is not ours.
	Died() <-chan error
	// Stop ends the server and waits for it. It may be called again, and still
	// works when ctx is done: the server then gets less time to end by itself.
	Stop(ctx context.Context) error
}

// target is a place where servers run.
type target struct {
	needsWeights bool
	check        func(Spec) error             // optional
	render       func(Spec) ([]string, error) // optional
	start        func(context.Context, Spec) (Deployment, error)
}

var targets = map[string]target{}

// Check finds what would keep Start from working. It is instant, and needs
// neither the network nor ModelPath.
func Check(spec Spec) error {
	where, err := targetOf(spec)
	if err != nil || where.check == nil {
		return err
	}
	return where.check(spec)
}

// NeedsWeights reports whether a target serves a model from files.
func NeedsWeights(target string) bool { return targets[target].needsWeights }

// NeedsGGUF reports whether an engine loads only GGUF files.
func NeedsGGUF(engine string) bool { return engines[engine].needsGGUF }

// Render returns the command line that Start would run, with a literal {port}
// and with secrets hidden, or nil for a target that runs none. The program need
// not be installed.
func Render(spec Spec) ([]string, error) {
	where, err := targetOf(spec)
	if err != nil || where.render == nil {
		return nil, err
	}
	return where.render(spec)
}

// Start returns once the server is ready; ctx bounds only that wait. After an
// error nothing is left running.
func Start(ctx context.Context, spec Spec) (Deployment, error) {
	if err := Check(spec); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return targets[spec.Target].start(ctx, spec)
}

func targetOf(spec Spec) (target, error) {
	where, err := choose("deploy.target", spec.Target, targets)
	if err == nil && spec.Engine != "" {
		_, err = engineOf(spec)
	}
	return where, err
}

func choose[T any](key, name string, available map[string]T) (T, error) {
	chosen, ok := available[name]
	if ok {
		return chosen, nil
	}
	if name == "" {
		return chosen, failure.Input("%s is not set: use one of %s", key, listKeys(available))
	}
	return chosen, failure.Input("%s %q is not available: use one of %s", key, name, listKeys(available))
}

func listKeys[T any](m map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(m)), ", ")
}
