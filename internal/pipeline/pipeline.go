// Package pipeline takes a scenario from model to record: it runs the stages in order, saves the record as it goes,
// and cleans up whatever happens. Its primitive is the Session: open, measure any number of loads, close.
package pipeline

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/measure/live"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/scoring"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/targets"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Options are what a run needs beside its scenario.
type Options struct {
	// OutDir gets a folder for each run.
	OutDir string
	// Keep leaves a service deployed on its cluster, or a local server running until the context ends.
	Keep bool
	// Force sets deploy.force for a run that is resumed.
	Force   bool
	Version string
	// Command is the command line that asks for the run, as typed.
	Command []string
	View    progress.View
	// Exporter, if set, serves the live figures of all runs.
	Exporter *live.Exporter
	// Side names the run as one side of a comparison, whose caller judges the requirements.
	Side string
	// Commits pins Hub datasets, as a stored run's record has them.
	Commits map[string]string
	// Embedded is as in target.Setup.
	Embedded bool
}

// prepared is a run before it has a folder: its plan, and what will carry that out.
type prepared struct {
	options  Options
	plan     plan.Plan
	progress *progress.Reporter
	target   target.Target
	scorer   *scoring.Scorer
	undo     *cleanups
	// baseline is set where score.against names another run of the matrix.
	baseline *sibling
}

// origin is what sets a run apart from a plain new one.
type origin struct {
	label string
	given plan.Given
	// earlier and preview are as in target.Setup.
	earlier *results.Deployment
	preview int
}

// labelsOf gives a lone cell none.
func labelsOf(cells []*scenarios.Scenario) []string {
	if len(cells) == 1 {
		return []string{""}
	}
	return plan.Labels(cells)
}

// prepare uses the network only for a Hub dataset. After an error the result has only its reporter.
func prepare(ctx context.Context, cell *scenarios.Scenario, options Options, from origin) (p prepared, err error) {
	if from.preview == 0 {
		from.given.Salt = rand.Uint64()
	}
	from.given.Names = []string{options.OutDir}
	from.given.Commits, from.given.Draw = maps.Clone(options.Commits), plan.FromHub(ctx, slog.New(options.View.Handler(from.label)))
	p = prepared{options: options, undo: new(cleanups)}
	p.plan, err = plan.Resolve(cell, from.given)
	p.progress = progress.New(options.View, cmp.Or(from.label, options.Side), p.plan.Secrets())
	p.progress.NoteAll(p.plan.Notes)
	if err == nil {
		p.scorer, err = scoring.New(p.plan, p.progress)
	}
	if err == nil {
		p.target, err = targets.New(target.Setup{
			Plan: p.plan, Progress: p.progress, OnTeardown: p.undo.add,
			Keep: options.Keep, Version: options.Version, Embedded: options.Embedded, Earlier: from.earlier, Preview: from.preview,
		})
	}
	return p, p.progress.Secrets().HideIn(err)
}

// prepareChecked also finds, without the network, what would stop the run later.
func prepareChecked(ctx context.Context, cell *scenarios.Scenario, options Options, from origin) (prepared, error) {
	p, err := prepare(ctx, cell, options, from)
	if err != nil {
		return p, err
	}
	return p, p.progress.Secrets().HideIn(p.target.Check())
}

// reach finds the target's place, which decides where the load is sent from.
func (p prepared) reach(ctx context.Context) error {
	if err := p.target.Reach(ctx); err != nil {
		return err
	}
	remote, inJobs := p.target.(target.Remote)
	if _, delegated := p.target.(target.Delegate); p.options.Exporter != nil && (delegated || inJobs && remote.Runner() != nil) {
		return failure.Input("--metrics-listen serves only a load that this process sends, and here another machine or the cluster's Jobs send it; " +
			"leave the flag out, or on Kubernetes send from here with deploy.url and one worker")
	}
	return nil
}

// record is the one that the run starts with.
func (p prepared) record() results.Record {
	record := p.plan.Record(p.options.Version, p.options.Command, p.progress.Secrets())
	record.Setup.Side = p.options.Side
	return record
}

// attach connects to a server that is there before the run, and takes the model's name from it. For any other it returns nil.
// The connection may come with an error.
func (p *prepared) attach(ctx context.Context) (*endpoint.Endpoint, error) {
	running, ok := p.target.(target.Running)
	if !ok {
		return nil, nil
	}
	connection, err := endpoint.Connect(ctx, p.plan, running.Server().Address, p.progress)
	if err != nil {
		return connection, err
	}
	// Only a key that reads like no name is hidden in a model's name, which is spared from then on.
	secrets := p.progress.Secrets()
	name := secrets.SparingWords().Hide(connection.Model.ID)
	p.progress.SetSecrets(secrets.Sparing(name))
	p.plan = p.plan.WithModel(name)
	return connection, nil
}
