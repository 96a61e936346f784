package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/scenarios"
)

// Planned is what is known of one run before it starts. The sizes are estimates, and nil where there is none.
type Planned struct {
	Label             string   `json:"run"`
	GPU               string   `json:"gpu,omitempty"`
	Count             int      `json:"gpu_count,omitempty"`
	Mode              string   `json:"quantization"`
	Fits              *bool    `json:"fits"`
	WeightBytes       *int64   `json:"weight_bytes"`
	KVBytesPerRequest *int64   `json:"kv_bytes_per_request"`
	UsableBytes       *int64   `json:"usable_bytes"`
	LargestBatch      *int     `json:"largest_batch"`
	Problems          []string `json:"problems"`
	Warnings          []string `json:"warnings"`
}

// Plan makes every check that the runs would make before they start. It fetches only small files, and deploys nothing.
// The error only carries the outcome; the problems are in the plans.
func Plan(ctx context.Context, scenario *scenarios.Scenario, options Options) ([]Planned, error) {
	cells, err := scenario.Expand()
	if err != nil {
		return nil, err
	}
	plans, errs, pool := make([]Planned, len(cells)), make([][]error, len(cells)), localCards()
	var planning sync.WaitGroup
	for i, cell := range cells {
		planning.Go(func() { plans[i], errs[i] = newJob(cell, options, true).plan(ctx, pool) })
	}
	planning.Wait()
	if err := combine(ctx, slices.Concat(errs...)); err != nil {
		return plans, matrixError{errors.New("not every run can start"), OutcomeOf(err)}
	}
	return plans, nil
}

func (j *job) plan(ctx context.Context, pool *deploy.CardPool) (Planned, []error) {
	card, count := j.card()
	plan := Planned{Label: j.label, GPU: card.Name, Count: count, Mode: j.scenario.Quantize.Mode, Problems: []string{}}
	errs := []error{j.check(), j.checkCards(pool)}
	if j.workload != nil {
		errs = append(errs, j.checkSurroundings(ctx, errs[0] == nil), j.planFit(ctx, &plan))
	}
	for _, err := range errs {
		if err != nil {
			plan.Problems = append(plan.Problems, j.secrets.Hide(err.Error()))
		}
	}
	plan.Warnings = append([]string{}, j.secrets.HideAll(j.notes)...)
	return plan, errs
}

func (j *job) checkSurroundings(ctx context.Context, wellFormed bool) error {
	switch k := j.scenario.Deploy.Kubernetes; {
	case !wellFormed:
		return nil
	case j.cluster == nil:
		return errors.Join(j.attach(ctx), j.checkStores(ctx))
	default:
		if err := j.connectCluster(ctx, k.Context, k.Namespace); err != nil {
			return err
		}
		return j.preflight(ctx)
	}
}

func (j *job) planFit(ctx context.Context, plan *Planned) error {
	served := j.skipWithoutWeights() == nil
	if j.scenario.Deploy.Target == "attach" || j.scenario.Deploy.Kubernetes.Volume.Claim != "" {
		return nil
	}
	// A GGUF repo has no small files, so there is nothing to learn without the download.
	j.metadataOnly = true
	if err := j.examineModel(ctx); err != nil && served {
		return err
	} else if err != nil {
		j.note("The fit was not estimated: %s.", strings.TrimSuffix(err.Error(), "."))
		return nil
	}
	if fit, err := j.estimateFit(); err == nil {
		plan.Fits, plan.WeightBytes, plan.UsableBytes = &fit.Fits, &fit.WeightBytes, &fit.UsableBytes
		plan.KVBytesPerRequest, plan.LargestBatch = &fit.KVBytesPerRequest, &fit.LargestBatch
		if !served {
			j.notes = append(j.notes, fit.Notes...)
		}
		if !served && !fit.Fits {
			return failure.Input("%s", fit.Problem)
		}
	}
	return j.checkFit()
}
