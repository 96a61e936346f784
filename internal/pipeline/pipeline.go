// Package pipeline takes a scenario from model to record: it runs the stages in
// order, saves the record as it goes, and cleans up whatever happens.
package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// levelProgress is for lines that only tell a reader of plain logs that work goes on.
const levelProgress = slog.LevelInfo - 1

// View shows running pipelines to a person. Each has a label, which is empty when there is only one.
type View interface {
	Handler(label string) slog.Handler
	// Status replaces the pipeline's live line; empty text removes it. remaining is zero when unknown.
	Status(label, text string, remaining time.Duration)
	// Stages says which of its stages the pipeline is in.
	Stages(label string, names []string, current int)
}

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
	View    View

	// These take the place of this process's variables, in a Job.
	graderKeys, variables map[string]string
	serviceKey            string
}

// Run runs each cell of the scenario's matrix, and returns the runs that got a folder.
// One cell's failure does not stop the others.
func Run(ctx context.Context, scenario *scenarios.Scenario, options Options) ([]*results.Run, error) {
	cells, err := scenario.Expand()
	if err != nil {
		return nil, err
	}
	jobs, pool := make([]*job, len(cells)), localCards()
	for i, cell := range cells {
		jobs[i] = newJob(cell, options, len(cells) > 1)
		if err := jobs[i].check(); err != nil {
			return nil, err
		}
	}
	errs := make([]error, len(jobs))
	// Servers on this machine compete unless each has cards of its own.
	parallel, local := true, 0
	for i, job := range jobs {
		errs[i] = job.labelled(job.checkCards(pool))
		if target := job.scenario.Deploy.Target; errs[i] == nil && (target == "local" || target == "attach") {
			parallel, local = parallel && job.pool != nil, local+1
		}
	}
	if options.Keep && local > 1 {
		return nil, failure.Input("--keep needs a single run, since a kept server would slow the next one; pick one with --set")
	}
	weightsMade := new(sync.WaitGroup)
	weightsMade.Add(1)
	var runs []*results.Run
	var running sync.WaitGroup
	for i, job := range jobs {
		if errs[i] == nil {
			errs[i] = job.labelled(job.create(ctx))
		}
		if errs[i] != nil {
			continue
		}
		if parallel && job.pool != nil {
			job.weightsMade = weightsMade
			weightsMade.Add(1)
		}
		runs = append(runs, job.run)
		running.Go(func() { errs[i] = job.labelled(job.execute(ctx)) })
		if !parallel {
			running.Wait()
		}
	}
	weightsMade.Done()
	running.Wait()
	return runs, combine(ctx, errs)
}

func (j *job) labelled(err error) error {
	if err = j.secrets.HideIn(err); err == nil || j.label == "" {
		return err
	}
	return fmt.Errorf("%s: %w", j.label, err)
}
