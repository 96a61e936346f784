// Package servebench runs a scenario from a Go program, as `bench run` does from a shell.
// Package scenarios describes the scenario, results what was measured, and report draws it.
//
// # Local servers
//
// With deploy.target local, the program starts a second copy of itself, which stops the server if the first is killed.
// That needs no setup. The copy never reaches main, but the init functions of imported packages may run in it,
// so they must not read standard input or do lasting work.
//
// # Clusters
//
// Pods run the bench command, never your program. With deploy.target kserve or kubernetes, set one of these
// to the version of servebench that you import:
//
//   - deploy.kubernetes.runner_binary: the path of a Linux build of bench, which pods fetch from deploy.kubernetes.bucket
//   - deploy.kubernetes.runner_image: an image that holds bench
//
// A run that needs one and has neither stops before anything is deployed.
//
// Importing this package silences klog, the log of the Kubernetes client. If your program wants it, call klog.ClearLogger in main.
package servebench

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/host/version"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Options say where a run's files and progress go. The zero value is ready to use.
type Options struct {
	// Dir gets a folder for each run. The default is "runs".
	Dir string
	// Log gets the progress, with secrets hidden. In a scenario of several runs, the attribute "run" tells them apart.
	// The default is silence; each run's folder has its full log anyway.
	Log *slog.Logger
}

// Load is [scenarios.Load] for a scenario that may also name the user's own GPUs, from the file that bench reads them from.
func Load(source string, overrides ...scenarios.Override) (*scenarios.Scenario, error) {
	if err := cards.Load(); err != nil {
		return nil, err
	}
	return scenarios.Load(source, overrides...)
}

// Run is [Options.Run] with the default options.
func Run(ctx context.Context, scenario *scenarios.Scenario) ([]*results.Run, error) {
	return Options{}.Run(ctx, scenario)
}

// Run runs the scenario once for each of its GPUs and variants. It reads the same environment variables as bench.
//
// It returns every run that got a folder, even with an error: one run's failure does not stop the others.
// [OutcomeOf] tells what kind of error it is, and each run's record has its own outcome and warnings.
// When ctx ends, Run saves what was measured and tears down what it started before it returns.
func (o Options) Run(ctx context.Context, scenario *scenarios.Scenario) ([]*results.Run, error) {
	if scenario == nil {
		return nil, failure.Input("the scenario is nil; get one from servebench.Load")
	}
	if err := cards.Load(); err != nil {
		return nil, err
	}
	return pipeline.Run(ctx, scenario, pipeline.Options{
		OutDir:   cmp.Or(o.Dir, "runs"),
		Version:  version.String(),
		View:     logView{log: cmp.Or(o.Log, slog.New(slog.DiscardHandler))},
		Embedded: true,
	})
}

// OutcomeOf classifies an error from [Run] or [Load], as the exit code of bench does:
//
//   - [results.OutcomePassed]: no error
//   - [results.OutcomeModelFailed]: the server was measured, and failed the stress check or a requirement
//   - [results.OutcomeBadInput]: the scenario, or a file that it names, is wrong
//   - [results.OutcomeInterrupted]: the context was canceled
//   - [results.OutcomeNotMeasured]: anything else, such as a server that never started
//
// When runs fail in different ways, it returns the first that applies of interrupted, not measured, bad input and model failed.
func OutcomeOf(err error) results.Outcome {
	return runstore.OutcomeOf(err)
}

// logView passes on the log, and has no live line.
type logView struct {
	progress.Unseen
	log *slog.Logger
}

func (v logView) Handler(label string) slog.Handler {
	if label == "" {
		return v.log.Handler()
	}
	return v.log.With("run", label).Handler()
}
