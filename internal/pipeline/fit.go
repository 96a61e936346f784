package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate/require"
	"github.com/servebench/servebench/internal/target/local"
)

// gpuEngines keep the whole model on the cards. What the others need is not known.
var gpuEngines = []string{"vllm", "sglang"}

var errNoCard = errors.New("the scenario names no card")

// estimateFit needs only what examineModel has read.
func (j *job) estimateFit() (gpu.Fit, error) {
	card, count := j.card()
	if count == 0 {
		return gpu.Fit{}, errNoCard
	}
	if j.model.layout == nil {
		return gpu.Fit{}, j.model.layoutErr
	}
	spec, err := j.spec()
	// A simulated card must not seem to hold more than the real one would.
	if spec.Target == "sim" {
		spec.Engine = "vllm"
	}
	demand := deploy.Demand(spec)
	if demand.Quantization = cmp.Or(j.model.ready, demand.Quantization, j.model.conversion.Mode); j.model.ready != "" {
		demand.WeightBytes = j.model.sourceBytes
	}
	return j.model.layout.Fit(card, demand), err
}

func (j *job) checkFit() error {
	settings := j.scenario.Deploy
	if !slices.Contains(gpuEngines, settings.Engine) {
		return nil
	}
	fit, err := j.estimateFit()
	if err != nil {
		if !errors.Is(err, errNoCard) {
			j.note("Whether the model fits was not checked: %v. The server's log will tell.", err)
		}
		return nil
	}
	// A server that is sized beyond its memory may refuse to start.
	if sweep := &j.scenario.Sweep; fit.Fits && !settings.Force && setupOf(j.scenario).Search && fit.LargestBatch < sweep.MaxBatchSize {
		sweep.MaxBatchSize = slices.Max(append(require.BatchSizes(j.requirements()), fit.LargestBatch, 1))
		j.note("The search ends at batch size %d, the most that the card's memory seems to hold. --force lifts that.", sweep.MaxBatchSize)
		fit, _ = j.estimateFit()
	}
	j.noteAll(fit.Notes)
	switch {
	case fit.Fits:
	case !settings.Force:
		return failure.Input("%s (--force deploys it anyway)", fit.Problem)
	default:
		j.note("The model was deployed although it seems not to fit: %s", fit.Problem)
	}
	return nil
}

// readSequenceCap finds the cap that SGLang lowers, with only a line in its log, when its caches are small.
func (j *job) readSequenceCap(ctx context.Context) {
	asked, effective := j.server.client.SequenceCap(ctx)
	j.record.Environment.MaxSequences = effective
	if needed := j.largestBatch() * max(j.scenario.GenerationParams.BestOf, 1); effective > 0 && effective < min(asked, needed) {
		j.note("SGLang lowered its cap from %d running sequences to %d for lack of memory, so more than that wait. "+
			"Raise --mem-fraction-static, or for linear attention --mamba-full-memory-ratio, or add a card.", asked, effective)
	}
}
