// Package local is the target that starts an engine on this machine, and makes sure that it ends.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"
	"time"

	"github.com/servebench/servebench/gpu/telemetry"
	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
)

// cardsOfMachine is shared by this process's runs, which take turns at them.
var cardsOfMachine = sync.OnceValue(func() *CardPool { return NewCardPool(telemetry.Devices) })

type local struct {
	target.Setup
	supply *weights.Supply
	// leasesCards is set once the machine is known to have the plan's cards.
	leasesCards bool
}

// New returns the target.
func New(setup target.Setup) (target.Target, error) {
	return &local{Setup: setup, supply: &weights.Supply{Spec: setup.Plan.Weights(), Progress: setup.Progress}}, nil
}

func (l *local) Weights() *weights.Supply { return l.supply }

// Check names the key to lower when only the search's upper end is too much for the engine.
func (l *local) Check() error {
	if err := l.supply.Check(); err != nil {
		return err
	}
	spec, scenario := l.Plan.Serve(l.supply.Draft()), l.Plan.Scenario
	err := Check(spec)
	if !errors.Is(err, failure.ErrInput) || scenario.Sweep.Skip || len(scenario.Sweep.BatchSizes) > 0 || len(scenario.Sweep.Phases) > 0 {
		return err
	}
	largest := sort.Search(spec.MaxBatchSize, func(below int) bool {
		smaller := spec
		smaller.MaxBatchSize = below + 1
		return errors.Is(Check(smaller), failure.ErrInput)
	})
	if largest == 0 || !scenario.Stress.Skip && scenario.Stress.Concurrency > largest {
		return err
	}
	return fmt.Errorf("set sweep.max_batch_size to %d or less, since the server is sized for the search's largest batch: %w", largest, err)
}

// Reach keeps a run from being labelled with a card that this machine does not have.
func (l *local) Reach(context.Context) error {
	pool, force := cardsOfMachine(), l.Plan.Scenario.Deploy.Force
	card, count := l.Plan.Card()
	// An engine that would crash at its start must cost no download.
	if settings := l.Plan.Scenario.Deploy; !force && engine.Named(settings.Engine).NeedsCards() {
		spec := engine.Spec{Engine: settings.Engine, Launcher: settings.Launcher, Dir: l.Plan.Given.WorkDir, Card: card, GPUCount: count}
		if err := CheckDriver(spec, pool.Driver()); err != nil {
			return fmt.Errorf("%w (--force deploys it anyway)", err)
		}
	}
	if count == 0 {
		return nil
	}
	switch err := pool.Check(card, count); {
	case err == nil:
		l.leasesCards = true
	case pool.SeesCards() || errors.Is(err, telemetry.ErrSlice):
		// Not even by force: the server would take one of those, and its figures would bear another's name.
		return err
	case force || card.Vendor() != "nvidia":
		l.Progress.Note("The server chose its own GPUs, so nothing shows that they were %s (%v). Check its log.", card.Name, err)
	default:
		return fmt.Errorf("%w; if the machine has the GPU all the same, use --force to let the server choose", err)
	}
	return nil
}

func (l *local) Sharing() target.Sharing {
	if l.leasesCards {
		return target.OwnCards
	}
	return target.Exclusive
}

func (l *local) Conflict(other plan.Plan) string {
	card, count := l.Plan.Card()
	otherCard, otherCount := other.Card()
	switch {
	case !other.Target.OnThisMachine:
	case count == 0 || otherCount == 0:
		if needsCards(l.Plan) || needsCards(other) || count+otherCount > 0 {
			return "a scenario names no GPU, and would take whichever it finds; set deploy.gpus in each to run both at once"
		}
	case card.Name == otherCard.Name && cardsOfMachine().Check(card, count+otherCount) != nil:
		return fmt.Sprintf("together they need %d x %s, and this machine has fewer", count+otherCount, card.Name)
	}
	return ""
}

func needsCards(p plan.Plan) bool { return engine.Named(p.Scenario.Deploy.Engine).NeedsCards() }

func (l *local) Render(spec engine.Spec, _ weights.Model) (target.Rendering, error) {
	command, err := Render(spec)
	return target.Rendering{Command: l.Progress.Secrets().HideAll(command)}, err
}

func (l *local) Start(ctx context.Context, spec engine.Spec, _ weights.Model, log io.Writer) (target.Server, error) {
	asked := time.Now()
	server, release, err := l.takeCards(ctx)
	if err != nil {
		return server, err
	}
	server.Waited = time.Since(asked)
	spec.Devices = server.Cards.Devices
	l.Progress.Say("waiting for the server")
	process, err := Start(ctx, spec, log)
	if err != nil {
		release()
		return server, err
	}
	server.Address = endpoint.Address{URLs: []string{process.URL()}, Keys: map[string]string{process.URL(): spec.OwnKey()}}
	server.EngineVersion, server.Died = process.EngineVersion(), process.Died()
	server.Stop = func(ctx context.Context) error {
		defer release()
		return process.Stop(ctx)
	}
	l.OnTeardown(server.Stop)
	// The first look tells the server's own processes from those that come later.
	if l.leasesCards {
		warnings := server.Cards.Newcomers()
		server.SharedGPU = server.SharedGPU || len(warnings) > 0
		l.Progress.NoteAll(warnings)
	}
	return server, nil
}

// takeCards waits for the plan's cards, and returns a server that has only what they tell.
func (l *local) takeCards(ctx context.Context) (server target.Server, release func(), err error) {
	card, count := l.Plan.Card()
	if !l.leasesCards {
		if count == 0 && needsCards(l.Plan) && cardsOfMachine().SeesCards() {
			server.Cards.Unwatched = "GPU telemetry is off, and the record names no GPU. Name the GPU in deploy.gpus."
		}
		return server, func() {}, nil
	}
	lease, err := cardsOfMachine().Acquire(ctx, card, count, l.Progress.Say)
	if err != nil {
		return server, nil, err
	}
	l.Progress.NoteAll(lease.Warnings)
	server.GPUCounts, server.SharedGPU, server.Cards.Newcomers = map[string]int{}, lease.Shared, lease.Newcomers
	for _, device := range lease.Devices {
		server.Cards.Devices = append(server.Cards.Devices, device.UUID)
		server.Driver = device.Driver
		server.GPUCounts[device.Name]++
	}
	return server, lease.Release, nil
}
