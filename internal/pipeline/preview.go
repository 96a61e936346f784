package pipeline

import (
	"context"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Draft is the record that a cell would start with. It asks no server but the Hub, for a dataset.
func Draft(ctx context.Context, cell *scenarios.Scenario, options Options) (*results.Record, error) {
	p, err := prepareChecked(ctx, cell, options, origin{})
	if err != nil {
		return nil, err
	}
	return new(p.record()), nil
}

// ServedModels lists the models of an attached cell's server; none if it has no list. wanted stands in for such a list.
func ServedModels(ctx context.Context, cell *scenarios.Scenario, wanted string, options Options) (names []string, err error) {
	asking := *cell
	asking.Model = wanted
	p, err := prepareChecked(ctx, &asking, options, origin{})
	if err != nil {
		return nil, err
	}
	connection, err := p.attach(ctx)
	secrets := p.progress.Secrets()
	if connection != nil {
		defer connection.Close()
		for _, model := range connection.Models {
			names = append(names, secrets.SparingWords().Hide(model.ID))
		}
	}
	return names, secrets.HideIn(err)
}

// Rendering is what one run of a scenario would start or send.
type Rendering struct {
	// Label is empty when the scenario has a single run.
	Label string
	target.Rendering
	Requests []loadgen.Request
	Notes    []string
}

// Render gives each run's command line or manifests, or if asked its first requests. It asks no server but the Hub, for a dataset.
func Render(ctx context.Context, scenario *scenarios.Scenario, requests int) ([]Rendering, error) {
	cells, err := scenario.Expand()
	if err != nil {
		return nil, err
	}
	var renderings []Rendering
	labels := labelsOf(cells)
	for i, cell := range cells {
		from := origin{label: labels[i]}
		from.preview, from.given.Unchecked = i+1, true
		p, err := prepare(ctx, cell, Options{View: progress.Unseen{}}, from)
		rendering := Rendering{Label: from.label}
		switch {
		case err != nil:
		case requests > 0:
			rendering.Requests, err = firstRequests(ctx, p.plan, requests)
			for _, part := range p.plan.Parts() {
				rendering.Notes = append(rendering.Notes, part.Load.Workload.Notes()...)
			}
		default:
			draft := p.target.Weights().Draft()
			rendering.Rendering, err = p.target.Render(p.plan.Serve(draft), draft)
		}
		if err != nil && !failure.IsSkip(err) {
			return nil, p.progress.Public(err)
		}
		renderings = append(renderings, rendering)
	}
	return renderings, nil
}

func firstRequests(ctx context.Context, p plan.Plan, count int) ([]loadgen.Request, error) {
	var sources []loadgen.Source
	for _, p := range p.Parts() {
		source, err := p.Load.Workload.Source(ctx, workload.SourceOptions{Chat: p.Scenario.API().Traits().Chat})
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	source := sources[0]
	if mix := p.Mix(); len(mix) > 0 {
		source = workload.Mix(p.Scenario.Workload.Seed, mix, sources)
	}
	if rows := len(p.Load.Workload.Arrivals()); rows > 0 {
		count = min(count, rows)
	}
	requests := make([]loadgen.Request, count)
	for i := range requests {
		requests[i] = source("stress-1", i)
	}
	return requests, nil
}
