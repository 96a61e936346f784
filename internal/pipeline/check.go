package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/predict"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Planned is what is known of one run before it starts. The sizes are estimates, and nil where there is none.
type Planned struct {
	Label             string `json:"run"`
	GPU               string `json:"gpu,omitempty"`
	Count             int    `json:"gpu_count,omitempty"`
	Mode              string `json:"quantization"`
	Fits              *bool  `json:"fits"`
	WeightBytes       *int64 `json:"weight_bytes"`
	KVBytesPerRequest *int64 `json:"kv_bytes_per_request"`
	UsableBytes       *int64 `json:"usable_bytes"`
	LargestBatch      *int   `json:"largest_batch"`
	// Predicted is the cost model's answer at any load, and Doubts say why its range is wide.
	Predicted *results.SLO `json:"predicted,omitempty"`
	Doubts    []string     `json:"doubts,omitempty"`
	Problems  []string     `json:"problems"`
	Warnings  []string     `json:"warnings"`
}

// Check makes every check that the runs would make before they start. It fetches only small files, and deploys nothing.
// The error only carries the outcome; the problems are in the result.
func Check(ctx context.Context, scenario *scenarios.Scenario, options Options) ([]Planned, error) {
	cells, err := scenario.Expand()
	if err != nil {
		return nil, err
	}
	plans, errs := make([]Planned, len(cells)), make([][]error, len(cells))
	var checking sync.WaitGroup
	for i, label := range plan.Labels(cells) {
		checking.Go(func() { plans[i], errs[i] = checkCell(ctx, cells[i], label, options) })
	}
	checking.Wait()
	if err := combine(ctx, slices.Concat(errs...)); err != nil {
		return plans, matrixError{errors.New("not every run can start"), runstore.OutcomeOf(err)}
	}
	return plans, nil
}

func checkCell(ctx context.Context, cell *scenarios.Scenario, label string, options Options) (Planned, []error) {
	p, err := prepare(ctx, cell, options, origin{label: label})
	card, count := p.plan.Card()
	planned := Planned{Label: p.progress.Label, GPU: card.Name, Count: count, Mode: cell.Quantize.Mode, Problems: []string{}}
	errs := []error{err}
	if err == nil {
		defer func() { _ = p.undo.runAll(ctx) }() // only a connection is left to close
		errs = []error{p.target.Check(), p.target.Reach(ctx)}
		errs = append(errs, p.checkSurroundings(ctx, errors.Join(errs...)), p.checkFit(ctx, &planned))
	}
	for _, err := range errs {
		if err != nil {
			planned.Problems = append(planned.Problems, p.progress.Secrets().Hide(err.Error()))
		}
	}
	planned.Warnings = append([]string{}, p.progress.Notes()...)
	return planned, errs
}

// checkSurroundings asks nobody after an earlier problem.
func (p prepared) checkSurroundings(ctx context.Context, earlier error) error {
	if earlier != nil {
		return nil //nolint:nilerr // it has been reported
	}
	if place, ok := p.target.(target.Preflighter); ok {
		return place.Preflight(ctx)
	}
	_, err := p.attach(ctx)
	return errors.Join(err, p.target.Weights().CheckStores(ctx))
}

// checkFit also estimates the model that a simulator plays.
func (p prepared) checkFit(ctx context.Context, planned *Planned) error {
	supply := p.target.Weights()
	served := supply.Unneeded == ""
	if !served && !p.plan.Target.Simulated {
		return nil
	}
	model, err := supply.Examine(ctx, false)
	if err == nil {
		return p.estimate(model, planned, served)
	}
	// A folder without weights may still have the config.
	if weights.IsLocal(supply.Source) {
		if outline, outlineErr := weights.Outline(ctx, supply.Source, "", p.progress.Log); outlineErr == nil {
			outline.Conversion = supply.Draft().Conversion
			if fitErr := p.estimate(outline, planned, served); !served {
				return fitErr
			}
		}
	}
	if served {
		return err
	}
	p.progress.Note("The fit was not estimated: %s.", strings.TrimSuffix(err.Error(), "."))
	return nil
}

func (p prepared) estimate(model weights.Model, planned *Planned, served bool) error {
	if record := predict.Answer(p.plan, model); record != nil && record.Prediction.Fits {
		planned.Predicted, planned.Doubts = record.SLO, record.Prediction.Doubts
		if most := p.plan.Scenario.Sweep.MaxBatchSize; p.plan.Searches() && record.SLO.BatchSize != nil && *record.SLO.BatchSize > float64(most) {
			p.progress.Note("The search ends at batch size %d, and the predicted answer lies beyond it; raise sweep.max_batch_size.", most)
		}
	}
	if fit, err := p.plan.Fit(model); err == nil {
		planned.Fits, planned.WeightBytes, planned.UsableBytes = &fit.Fits, &fit.WeightBytes, &fit.UsableBytes
		planned.KVBytesPerRequest, planned.LargestBatch = &fit.KVBytesPerRequest, &fit.LargestBatch
		if !served {
			p.progress.NoteAll(fit.Notes)
		}
		if !served && !fit.Fits {
			return failure.Input("%s", fit.Problem)
		}
	}
	_, err := p.plan.Fitted(model, p.progress)
	return err
}
