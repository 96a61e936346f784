package plan

import (
	"cmp"
	"errors"
	"slices"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/weights"
)

const mostSequences = 1024

var errNoCard = errors.New("the scenario names no GPU")

// Fit estimates the memory that an examined model needs on the plan's cards.
func (p Plan) Fit(model weights.Model) (gpu.Fit, error) {
	card, count := p.Card()
	if count == 0 {
		return gpu.Fit{}, errNoCard
	}
	if model.Layout == nil {
		return gpu.Fit{}, model.LayoutErr
	}
	return model.Layout.Fit(card, p.Demand(model), cards.Catalog()...), nil
}

// Demand describes the server to the estimate of its memory.
func (p Plan) Demand(model weights.Model) gpu.Demand {
	spec := p.Serve(model)
	// A simulated card must not seem to hold more than the real one would.
	if p.Target.Simulated {
		spec.Engine = "vllm"
	}
	demand := engine.Demand(spec)
	demand.Quantization = cmp.Or(model.Ready, demand.Quantization, model.Conversion.Mode)
	// The server is sized for the largest batch. A search's ceiling is not yet that.
	demand.Sequences, demand.Lenient = min(demand.BatchSize*demand.BestOf, mostSequences), true
	if model.Ready != "" {
		demand.WeightBytes = model.SourceBytes
	}
	return demand
}

// Fitted refuses a model that does not fit, and ends a search where the cards' memory does.
func (p Plan) Fitted(model weights.Model, reporter *progress.Reporter) (Plan, error) {
	settings := p.Scenario.Deploy
	if !engine.Named(settings.Engine).NeedsCards() {
		return p, nil
	}
	fit, err := p.Fit(model)
	if err != nil {
		if !errors.Is(err, errNoCard) {
			reporter.Note("Whether the model fits was not checked: %v. The server's log will tell.", err)
		}
		return p, nil
	}
	// A server that is sized beyond its memory may refuse to start.
	if sweep := p.Scenario.Sweep; fit.Fits && !settings.Force && p.Searches() && fit.LargestBatch < sweep.MaxBatchSize {
		sweep.MaxBatchSize = slices.Max(append(require.BatchSizes(p.Requirements()), fit.LargestBatch, 1))
		reporter.Note("The search ends at batch size %d, the most that the GPU's memory seems to hold. --force lifts that.", sweep.MaxBatchSize)
		p = p.WithSweep(sweep)
		fit, _ = p.Fit(model)
	}
	reporter.NoteAll(fit.Notes)
	switch {
	case fit.Fits:
	case !settings.Force:
		return p, failure.Input("%s (--force deploys it anyway)", fit.Problem)
	default:
		reporter.Note("The model was deployed although it seems not to fit: %s", fit.Problem)
	}
	return p, nil
}
