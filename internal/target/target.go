// Package target says what the pipeline needs of a place where servers run. Each folder below is one such place.
package target

import (
	"context"
	"io"
	"time"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Target starts one run's server.
type Target interface {
	// Check finds, without the network, what would stop the run later.
	Check() error
	// Reach makes sure that the place is there: that this machine has the cards, or that the cluster is known.
	Reach(context.Context) error
	// Sharing says what may run beside it. It is known after Reach.
	Sharing() Sharing
	// Weights says how the model gets to the server.
	Weights() *weights.Supply
	// Render says what Start would run. It returns a failure.Skip where that is no program.
	Render(engine.Spec, weights.Model) (Rendering, error)
	// Start returns once the server is ready. log takes its output.
	Start(ctx context.Context, spec engine.Spec, model weights.Model, log io.Writer) (Server, error)
}

// Setup is what a target is made from.
type Setup struct {
	Plan     plan.Plan
	Progress *progress.Reporter
	// OnTeardown registers the undoing of something that the target has made.
	OnTeardown func(func(context.Context) error)
	// Keep asks for the server to outlast the run.
	Keep bool
	// Version is bench's own.
	Version string
	// Embedded says that this program only imports servebench, so it cannot stand in for bench on another machine.
	Embedded bool
	// Earlier is the deployment of a run that is resumed.
	Earlier *results.Deployment
	// Preview, if set, is the run's number in a rendering, in which nothing is random.
	Preview int
}

// Sharing says whether two runs would disturb each other.
type Sharing int

const (
	// Exclusive is for a server that may take whatever this machine has.
	Exclusive Sharing = iota
	// OwnCards is for one that has cards of its own, and shares the processors.
	OwnCards
	// Apart is for one that needs next to nothing of this machine.
	Apart
)

// Rendering is what a target would start, without secrets.
type Rendering struct {
	Command []string
	// Image and Manifests are set for a cluster.
	Image     string
	Manifests []byte
	// Launch is set for another machine, and says in lines of a shell how the work gets there.
	Launch string
}

// Step is a piece of a run's work, by the pipeline's name for it. Only a sweep's has a Sweep.
type Step struct {
	Name  string
	Sweep scenarios.Sweep
}

// Server is a server that is ready for requests.
type Server struct {
	Address endpoint.Address
	// EngineVersion, GPUCounts and Driver are empty where the target does not know them.
	EngineVersion, Driver string
	GPUCounts             map[string]int
	// Waited is the time until its cards were free, where the target can tell.
	Waited time.Duration
	// SharedGPU says that another process is on its cards.
	SharedGPU bool
	Cards     measure.Cards
	// Died delivers once if the server ends unasked. It is nil for one that is not ours.
	Died <-chan error
	// Endure is set where something starts a dead server again. Until end, a death is only told.
	// end returns the last one if the server is still down.
	Endure func(tell func(death error)) (end func() error)
	// Stop, if set, ends it before the teardown would, which frees its cards.
	Stop func(context.Context) error
	// Excused, if set, reports a death that is no failure of the run's model.
	Excused func(death error) bool
}

// A target may also have any of the following abilities.
type (
	// Running is a target whose server is there before the run, and may have to name the model.
	Running interface{ Server() Server }

	// Preflighter reports, before any work, everything that its place lacks.
	Preflighter interface{ Preflight(context.Context) error }

	// Claimer is a target whose objects outlive this process, so that the run's record must name them. It also honours Setup.Keep.
	Claimer interface {
		// Claim calls create until it gets a run whose name is free.
		Claim(ctx context.Context, create func() (*runstore.Run, error)) (*runstore.Run, error)
		// Reclaim takes over what a resumed run left.
		Reclaim(context.Context, *runstore.Run) error
	}

	// Remote is a target whose server may be out of this machine's reach.
	Remote interface {
		// Runner is nil where the requests can be sent from here.
		Runner() measure.Runner
	}

	// Delegate is a Claimer whose steps a bench on another machine takes, from the download to the scoring.
	Delegate interface {
		// Take keeps the claimed run's folder and record in step with that machine's.
		Take(context.Context, plan.Plan, Step) error
		// Dismiss ends that bench and its server. The next step starts another.
		Dismiss(context.Context) error
	}

	// Sparing is a target that keeps a sweep away from a server which others may be using.
	Sparing interface {
		WantsSpare() bool
		StartSpare(ctx context.Context, spec engine.Spec, model weights.Model, log io.Writer) (Server, error)
	}

	// Rival is a target that cannot always serve two plans at once.
	Rival interface {
		// Conflict says why not; "" if it can.
		Conflict(other plan.Plan) string
	}
)

// WithoutProgram is most of a target that needs no weights and starts no program.
type WithoutProgram struct{ Setup }

// Reach has nothing to look for.
func (WithoutProgram) Reach(context.Context) error { return nil }

// Weights skips its stages.
func (w WithoutProgram) Weights() *weights.Supply {
	return &weights.Supply{Spec: w.Plan.Weights(), Progress: w.Progress, Unneeded: failure.Skip("target " + w.Plan.Target.Name + " needs no weights")}
}

// Render skips its stage.
func (w WithoutProgram) Render(engine.Spec, weights.Model) (Rendering, error) {
	return Rendering{}, failure.Skip("target " + w.Plan.Target.Name + " runs no program")
}
