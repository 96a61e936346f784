package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/deploy"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/results"
)

// deathGrace is how long after failed requests a server's exit may still be their cause.
const deathGrace = 500 * time.Millisecond

func (j *job) spec() (deploy.Spec, error) {
	s := j.scenario
	spec := deploy.Spec{
		Target: s.Deploy.Target, Engine: s.Deploy.Engine, ModelPath: j.model.path, ModelName: j.repoName(),
		Args: s.Deploy.Args, Launcher: s.Deploy.Launcher, Command: s.Deploy.Command, Env: s.Deploy.Env,
		Dir: j.workDir, URL: s.Deploy.URL, ReadyTimeout: s.Deploy.ReadyTimeout, Devices: j.devices,
		MaxBatchSize: j.largestBatch(), BestOf: s.GenerationParams.BestOf,
		PrefixCache: s.Workload.SharedPrefix > 0 || s.Workload.Turns > 1 || s.Workload.ReusePrompts || s.Workload.Trace != "",
	}
	spec.MaxInputTokens, spec.MaxOutputTokens = j.workload.Longest()
	spec.Card, spec.GPUCount = j.card()
	if j.model.layout != nil {
		spec.ModelContext = j.model.layout.ContextTokens()
	}
	var err error
	if s.Deploy.Target == "sim" {
		spec.Sim, err = j.simConfig()
	}
	return spec, err
}

// largestBatch is the most requests that the run will have in flight.
func (j *job) largestBatch() int {
	stress, sweep := j.scenario.Stress, j.scenario.Sweep
	largest := 1
	if !stress.Skip {
		largest = stress.Concurrency
	}
	switch {
	case sweep.Skip && j.scenario.Score.Wanted():
		return max(largest, j.scenario.Score.Concurrency)
	case sweep.Skip:
		return largest
	case len(sweep.BatchSizes) > 0:
		return max(largest, slices.Max(sweep.BatchSizes))
	default:
		return max(largest, sweep.MaxBatchSize)
	}
}

func (j *job) simConfig() (sim.Config, error) {
	s := j.scenario
	settings := s.Deploy.Sim
	config := sim.Config{
		Model: j.repoName(), Quantization: s.Quantize.Mode, TTFT: settings.TTFT, ITL: settings.ITL,
		Jitter: settings.Jitter, MaxSequences: settings.MaxSequences, Seed: s.Workload.Seed,
		KVTokens: settings.KVTokens, PrefixCache: settings.PrefixCache, ColdStart: settings.ColdStart,
		PowerLimit: settings.PowerLimit, Cooling: settings.Cooling,
	}
	config.Card, _ = gpu.Lookup("a100")
	if len(s.Deploy.GPUs) > 0 {
		config.Card, _ = gpu.Lookup(s.Deploy.GPUs[0].Card)
		config.CardCount = s.Deploy.GPUs[0].Count
	}
	if settings.ModelSize != "" {
		var err error
		if config.Parameters, err = sim.ParseSize(settings.ModelSize); err != nil {
			return config, failure.Input("deploy.sim.model_size: %w", err)
		}
	}
	for _, text := range settings.Faults {
		fault, err := sim.ParseFault(text)
		if err != nil {
			return config, failure.Input("deploy.sim.faults: %w", err)
		}
		config.Faults = append(config.Faults, fault)
	}
	return config, nil
}

// serverCommand is the command line without its secrets; nil for a target that runs none.
func (j *job) serverCommand() ([]string, error) {
	spec, err := j.spec()
	if err != nil {
		return nil, err
	}
	command, err := deploy.Render(spec)
	return j.secrets.HideAll(command), err
}

func (j *job) template(context.Context) error {
	if j.cluster != nil {
		return j.templateManifests()
	}
	command, err := j.serverCommand()
	if err != nil {
		return err
	}
	if command == nil {
		return skip("target " + j.scenario.Deploy.Target + " runs no program")
	}
	j.record.Environment.ServerCommand = command
	j.log.Debug("template: " + strings.Join(command, " "))
	return nil
}

func (j *job) deploy(ctx context.Context) error {
	if j.scenario.Deploy.Target == "attach" {
		j.describeServer(ctx)
		return skip("the server is already running")
	}
	file, err := os.OpenFile(j.path(serverLogFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return fmt.Errorf("cannot open the server's log: %w", err)
	}
	log := j.secrets.Writer(file)
	j.onTeardown(func(context.Context) error { return errors.Join(log.Flush(), file.Close()) })
	j.serverLog = log
	return j.startServer(ctx)
}

func (j *job) startServer(ctx context.Context) error {
	if j.cluster != nil {
		return j.deployService(ctx, j.cluster.run.Name)
	}
	return j.deployHere(ctx)
}

func (j *job) deployHere(ctx context.Context) error {
	// Quantizing takes every core, which would spoil the figures of a run beside it.
	if others := j.doneWithWeights(); others != nil {
		j.report("waiting for the other runs' weights", 0)
		others.Wait()
	}
	if err := j.acquireCards(ctx); err != nil {
		return err
	}
	spec, err := j.spec()
	if err != nil {
		return err
	}
	spec.Log = j.serverLog
	j.report("waiting for the server", 0)
	if j.deployment, err = deploy.Start(ctx, spec); err != nil {
		return err
	}
	j.onTeardown(j.deployment.Stop)
	j.record.Environment.EngineVersion = j.secrets.Hide(j.deployment.EngineVersion())
	return j.watchingServer(func(ctx context.Context) error {
		if err := j.connect(ctx, []string{j.deployment.URL()}, j.ownServerKey()); err != nil {
			return err
		}
		j.describeServer(ctx)
		return nil
	})(ctx)
}

// ownServerKey is the key that the scenario gave to the server that it started, if any.
func (j *job) ownServerKey() string {
	settings := j.scenario.Deploy
	arguments := slices.Concat(settings.Command, settings.Args)
	for i, argument := range arguments {
		if key, found := strings.CutPrefix(argument, "--api-key="); found {
			return key
		}
		if argument == "--api-key" && i+1 < len(arguments) {
			return arguments[i+1]
		}
	}
	return cmp.Or(settings.Env["VLLM_API_KEY"], settings.Env["LLAMA_API_KEY"])
}

// watchingServer ends a stage as soon as the server dies, and reports the death
// rather than the failed requests that follow from it.
func (j *job) watchingServer(run func(context.Context) error) func(context.Context) error {
	return func(parent context.Context) error {
		if j.deployment == nil {
			return run(parent)
		}
		ctx, cancel := context.WithCancel(parent)
		defer cancel()
		ended := make(chan error, 1)
		go func() { ended <- run(ctx) }()
		select {
		case death := <-j.deployment.Died():
			cancel()
			<-ended
			return j.serverDied(death)
		case err := <-ended:
			if _, skipped := errors.AsType[skip](err); err == nil || skipped || parent.Err() != nil {
				return err
			}
			select {
			case death := <-j.deployment.Died():
				return j.serverDied(death)
			case <-time.After(deathGrace):
				return err
			}
		}
	}
}

func (j *job) serverDied(death error) error {
	// The profiler's death is not the service's.
	if j.cluster == nil || !j.cluster.onProfiler {
		j.record.SetStatus(results.Failed, j.causeOf(death))
	}
	return death
}

// keep holds a server of ours until the user ends it: no server outlives this process.
func (j *job) keep(ctx context.Context) error {
	if j.deployment == nil {
		return nil
	}
	if err := writeReport(j.run); err != nil {
		return err
	}
	j.log.Info("the record and report are saved; serving at " + j.deployment.URL() + " until Ctrl-C")
	select {
	case <-ctx.Done():
		return nil
	case death := <-j.deployment.Died():
		return j.serverDied(death)
	}
}
