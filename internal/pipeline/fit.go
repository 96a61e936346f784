package pipeline

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/checkpoint"
	"github.com/servebench/servebench/internal/deploy"
	"github.com/servebench/servebench/internal/failure"
)

// gpuEngines keep the whole model on the cards. The others may not, so for them a misfit is only a warning.
var gpuEngines = []string{"vllm", "sglang"}

var errNoCard = errors.New("the scenario names no card")

// estimateFit needs only config.json, and the sizes of weights that are served as they are.
func (j *job) estimateFit() (gpu.Fit, error) {
	card, count := j.card()
	if count == 0 {
		return gpu.Fit{}, errNoCard
	}
	config, err := checkpoint.ReadFile(filepath.Join(j.model.conversion.Source, "config.json"))
	if err != nil {
		return gpu.Fit{}, errors.New("the model's config.json is not at hand")
	}
	model, err := gpu.ParseModel(config)
	if err != nil {
		return gpu.Fit{}, err
	}
	spec, err := j.spec()
	demand := gpu.Demand{
		Quantization: cmp.Or(j.model.ready, j.model.conversion.Mode), Cards: count,
		BatchSize: spec.MaxBatchSize, BestOf: spec.BestOf, InputTokens: spec.MaxInputTokens, OutputTokens: spec.MaxOutputTokens,
	}
	if demand.MemoryFraction, demand.KVBytes = deploy.MemorySettings(spec); j.model.ready != "" {
		demand.WeightBytes = j.model.sourceBytes
	}
	return model.Fit(card, demand), err
}

func (j *job) checkFit() error {
	fit, err := j.estimateFit()
	settings := j.scenario.Deploy
	strict := slices.Contains(gpuEngines, settings.Engine)
	if err != nil {
		if strict && !errors.Is(err, errNoCard) {
			j.note("Whether the model fits was not checked: %v. The server's log will tell.", err)
		}
		return nil
	}
	for _, note := range fit.Notes {
		j.note("%s", note)
	}
	switch {
	case fit.Fits:
	case strict && !settings.Force:
		return failure.Input("%s (--force deploys it anyway)", fit.Problem)
	default:
		j.note("The model was deployed although it seems not to fit: %s", fit.Problem)
	}
	return nil
}
