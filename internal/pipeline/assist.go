package pipeline

// The far side of a target.Delegate: a session without a sequence, which takes the steps that it is sent.

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/process"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/remote"
	"github.com/servebench/servebench/internal/target/targets"
)

// toServe are the steps that bring a server up.
var toServe = []string{fetchStage, quantizeStage, deployStage}

type assistant struct {
	*Session
	taken []string
}

// Hire is a remote.Hire.
func Hire(ctx context.Context, order remote.Order, run *runstore.Run, view progress.View) (remote.Assistant, error) {
	order.Given.Revision = cmp.Or(order.Given.Revision, run.Record.ModelRevision)
	p, err := prepareChecked(ctx, order.Scenario, Options{OutDir: run.Dir, View: view}, origin{given: order.Given})
	if run.Progress = p.progress; err == nil {
		err = p.reach(ctx)
	}
	// A new agent may follow an earlier one, whose figures it adds to.
	if err == nil {
		err = checkSameWeights(ctx, p.target.Weights(), &run.Record)
	}
	if err != nil {
		return nil, p.progress.Secrets().HideIn(err)
	}
	return &assistant{Session: p.sessionOn(run, nil)}, nil
}

// Take first does what an earlier agent did before it, if the step needs a server.
func (a *assistant) Take(ctx context.Context, step target.Step) error {
	for _, name := range toServe {
		if slices.Contains([]string{measure.Profile, measure.Score}, step.Name) && !slices.Contains(a.taken, name) {
			if err := a.Take(ctx, target.Step{Name: name}); err != nil && !failure.IsSkip(err) {
				return err
			}
		}
	}
	a.taken = append(a.taken, step.Name)
	return a.takeHere(ctx, step)
}

func (a *assistant) End(ctx context.Context) error {
	defer a.target.Weights().Release()
	if a.connection != nil {
		a.connection.Close()
	}
	return a.undo.runAll(ctx)
}

// CheckMachine finds whether this one has an order's GPUs and its server's program. It reads none of the order's files.
func CheckMachine(ctx context.Context, order remote.Order) error {
	here, err := targets.New(target.Setup{Plan: plan.Outline(order.Scenario), Progress: progress.New(progress.Unseen{}, "", secret.NewSet())})
	if err != nil {
		return err
	}
	deploy := order.Scenario.Deploy
	kind := engine.Named(deploy.Engine)
	// A relative path is a file that has yet to be sent.
	if name := slices.Concat(deploy.Launcher, deploy.Command, kind.Program)[0]; filepath.IsAbs(name) || !strings.Contains(name, "/") {
		_, err = process.Find(name, "", "install it there, or give its whole path in deploy.launcher or its folder in deploy.env.PATH")
	}
	return cmp.Or(err, here.Reach(ctx))
}
