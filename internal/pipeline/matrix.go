package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Run runs each cell of the scenario's matrix, and returns the runs that got a folder.
// One cell's failure does not stop the others.
func Run(ctx context.Context, scenario *scenarios.Scenario, options Options) ([]*results.Run, error) {
	cells, err := scenario.Expand()
	if err != nil {
		return nil, err
	}
	all := make([]prepared, len(cells))
	for i, label := range labelsOf(cells) {
		if all[i], err = prepareChecked(ctx, cells[i], options, origin{label: label}); err != nil {
			return nil, err
		}
	}
	errs, sharing := make([]error, len(all)), map[target.Sharing]int{}
	for i, p := range all {
		if errs[i] = p.progress.Public(p.reach(ctx)); errs[i] == nil {
			sharing[p.target.Sharing()]++
		}
	}
	if options.Keep && sharing[target.Exclusive]+sharing[target.OwnCards] > 1 {
		return nil, failure.Input("--keep needs a single run, since a kept server would slow the next one; pick one with --set")
	}
	sideBySide := sharing[target.Exclusive] == 0
	runs, ended := make([]*results.Run, len(all)), make([]chan struct{}, len(all))
	baselines := baselinesOf(cells, max(1, len(scenario.Deploy.GPUs)))
	var running, makingWeights sync.WaitGroup
	makingWeights.Add(1)
	for _, i := range baselinesFirst(baselines) {
		p := all[i]
		if j := baselines[i]; j >= 0 && errs[i] == nil {
			errs[i] = p.progress.Public(p.compareWith(&sibling{cells[i].Score.Sibling(), runs[j], ended[j]}))
		}
		if errs[i] != nil {
			continue
		}
		session, err := p.create(ctx)
		if errs[i] = p.progress.Public(err); err != nil {
			continue
		}
		runs[i], ended[i] = session.run.Run, make(chan struct{})
		session.ended = sync.OnceFunc(func() { close(ended[i]) })
		made := func() {}
		// Quantizing takes every core, which would spoil the figures of a run beside it.
		if sideBySide && p.target.Sharing() == target.OwnCards {
			makingWeights.Add(1)
			made = sync.OnceFunc(makingWeights.Done)
			session.beforeDeploy = func() {
				made()
				p.progress.Say("waiting for the other runs' weights")
				makingWeights.Wait()
			}
		}
		running.Go(func() {
			defer session.ended()
			defer made()
			errs[i] = p.progress.Public(session.complete(ctx))
		})
		if !sideBySide {
			running.Wait()
		}
	}
	makingWeights.Done()
	running.Wait()
	return slices.DeleteFunc(runs, func(run *results.Run) bool { return run == nil }), combine(ctx, errs)
}

// matrixError holds the errors of several runs, and the gravest of their outcomes.
type matrixError struct {
	error
	outcome results.Outcome
}

func (e matrixError) Outcome() results.Outcome { return e.outcome }

func combine(ctx context.Context, errs []error) error {
	for _, outcome := range []results.Outcome{
		results.OutcomeInterrupted, results.OutcomeNotMeasured, results.OutcomeBadInput, results.OutcomeModelFailed,
	} {
		if !slices.ContainsFunc(errs, func(err error) bool { return runstore.OutcomeOf(err) == outcome }) {
			continue
		}
		if outcome == results.OutcomeInterrupted {
			return cmp.Or(ctx.Err(), context.Canceled)
		}
		return matrixError{errors.Join(errs...), outcome}
	}
	return nil
}
