package pipeline

import (
	"context"
	"log/slog"

	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/predict"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Forecaster asks the cost model about many cells, and reads each model's layout once.
type Forecaster struct{ models map[[2]string]weights.Model }

// Predict is nil where the cost model has nothing to say.
func (f *Forecaster) Predict(ctx context.Context, cell *scenarios.Scenario) *results.Record {
	if !predict.Covers(cell) {
		return nil
	}
	source := [2]string{cell.Model, cell.Revision}
	model, read := f.models[source]
	if !read {
		if f.models == nil {
			f.models = map[[2]string]weights.Model{}
		}
		// A run will name whatever is wrong with the model.
		model, _ = weights.Outline(ctx, cell.Model, cell.Revision, slog.New(slog.DiscardHandler))
		f.models[source] = model
	}
	return predict.Answer(plan.Outline(cell), model)
}
