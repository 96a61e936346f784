package pipeline

import (
	"slices"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/scenarios"
)

func (j *job) spec() (deploy.Spec, error) {
	s := j.scenario
	turns, _ := j.workload.Conversations()
	spec := deploy.Spec{
		Target: s.Deploy.Target, Engine: s.Deploy.Engine, ModelPath: j.model.path, ModelName: j.repoName(),
		Args: s.Deploy.Args, Launcher: s.Deploy.Launcher, Command: s.Deploy.Command, Env: j.expanded.env,
		Dir: j.workDir, URL: s.Deploy.URL, ReadyTimeout: s.Deploy.ReadyTimeout, Devices: j.devices,
		MaxBatchSize: j.largestBatch(), BestOf: s.GenerationParams.BestOf,
		PrefixCache: s.Workload.SharedPrefix > 0 || turns > 1 || s.Workload.ReusePrompts || j.workload.OnlyLengths(),
	}
	spec.MaxInputTokens, spec.MaxOutputTokens = j.workload.Longest()
	spec.Card, spec.GPUCount = j.card()
	spec.Model = j.modelTraits()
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
		PowerLimit: settings.PowerLimit, Cooling: settings.Cooling, Speed: simSpeed(s),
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

// simSpeed is zero for a run on the wall clock. Fixed timings keep to it, since they may be so short that bench's
// own delays, sped up, would swamp them. So does a run with a reward model, whose time is real.
func simSpeed(s *scenarios.Scenario) float64 {
	d := s.Deploy
	if d.Target != "sim" || d.Sim.TTFT > 0 || d.Sim.ITL > 0 || s.RewardModel.URL != "" || d.Sim.Speed <= 1 {
		return 0
	}
	return d.Sim.Speed
}
