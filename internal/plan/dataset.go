package plan

import (
	"context"
	"log/slog"
	"slices"

	"github.com/servebench/servebench/internal/plan/hubdata"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/scenarios"
)

// Draw gets the rows of a Hub dataset.
type Draw func(hubdata.Query) (hubdata.Sample, error)

// FromHub draws through the network, where the cache does not do.
func FromHub(ctx context.Context, log *slog.Logger) Draw {
	return func(q hubdata.Query) (hubdata.Sample, error) {
		client, err := hub.FromEnvironment()
		if err != nil {
			return hubdata.Sample{}, err
		}
		client.Log = log
		return hubdata.Draw(ctx, client, q)
	}
}

func fromCache(q hubdata.Query) (hubdata.Sample, error) {
	client, err := hub.FromEnvironment()
	if err != nil {
		return hubdata.Sample{}, err
	}
	client.GoOffline()
	return hubdata.Draw(context.Background(), client, q)
}

// readWorkload is workload.Load for a dataset that may be on the Hub, whose commit it pins in Given.
func (p *Plan) readWorkload(spec workload.Spec) (*workload.Workload, error) {
	if !scenarios.OnHub(spec.Dataset) {
		return workload.Load(spec)
	}
	// One sample serves the load and the scoring, as one file does.
	rows, draw := workload.SampleRows, p.Given.Draw
	if score := p.Scenario.Score; score.Wanted() {
		rows = max(rows, score.Samples, score.Prompts)
	}
	if draw == nil {
		draw = fromCache
	}
	sample, err := draw(hubdata.Query{Dataset: spec.Dataset, Commit: p.Given.Commits[spec.Dataset], Column: spec.Column, Seed: spec.Seed, Rows: rows})
	if err != nil {
		return nil, err
	}
	p.Given.Commits[spec.Dataset] = sample.Commit
	spec.Dataset, spec.Origin = sample.Path, workload.Origin{Name: sample.Name, Part: sample.Part, Notes: sample.Notes}
	return workload.Load(spec)
}

// WithLocalRows names the files that hold the rows of Hub datasets, for a machine that cannot reach the Hub.
func (p Plan) WithLocalRows() Plan {
	return p.with(func(s *scenarios.Scenario) {
		if scenarios.OnHub(s.Score.Dataset) || len(p.Load.Classes) > 0 && s.Score.Wanted() && s.Score.Dataset == "" && scenarios.OnHub(s.Workload.Dataset) {
			s.Score.Dataset = p.Score.Conversations.File()
		}
		if scenarios.OnHub(s.Workload.Dataset) {
			s.Workload.Dataset = p.Load.Workload.File()
		}
		s.Workload.Mix = slices.Clone(s.Workload.Mix)
		for i, class := range p.Load.Classes {
			if set := &s.Workload.Mix[i].Set; scenarios.OnHub(class.Scenario.Workload.Dataset) {
				*set = slices.DeleteFunc(slices.Clone(*set), func(o scenarios.Override) bool { return o.Path == "workload.dataset" })
				*set = append(*set, scenarios.Override{Path: "workload.dataset", Value: class.Load.Workload.File()})
			}
		}
	})
}
