package main

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

type runFlags struct {
	sets []string
	tags map[string]string
	// changes are the sets for a resumed run's stored scenario.
	changes     []scenarios.Override
	resume      string
	keep, force bool
	output      outputFlags
	files       verdictFiles
}

func newRunCommand() *cobra.Command {
	var options runFlags
	cmd := &cobra.Command{
		Use:   "run SCENARIO",
		Short: "Fetch, quantize, deploy, stress-check and sweep a model",
		Long: `Run the whole pipeline, once for each GPU and variant of the scenario.

SCENARIO is a file, or one of: ` + strings.Join(scenarios.Shipped(), ", ") + ".",
		Example: `  bench run demo
  bench run smollm2-cpu --set quantize.mode=f16 --set sweep.batch_sizes=1,2,4
  bench run --resume runs/my-model_v3`,
		Args: cobra.MaximumNArgs(1),
		RunE: options.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.sets, "set", nil, "change a key of the scenario, as path=value; repeatable")
	flags.StringVar(&options.resume, "resume", "", "continue this stored run after its last finished point")
	flags.Var(newTags(&options.tags), "tag", tagUsage)
	flags.BoolVar(&options.keep, "keep", false, "leave the server running afterwards; a local one runs until Ctrl-C")
	flags.BoolVar(&options.force, "force", false, "deploy even if the model seems not to fit, or the GPUs cannot be found")
	options.output.add(flags)
	options.output.addMetrics(flags)
	options.files.add(flags)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) (err error) {
	if f.force && f.resume == "" {
		f.sets = append(f.sets, "deploy.force=true")
	}
	for _, key := range slices.Sorted(maps.Keys(f.tags)) {
		f.sets = append(f.sets, "tags."+key+"="+strconv.Quote(f.tags[key]))
	}
	f.resume = runPath(f.output.dir, f.resume)
	scenario, loadErr := f.load(args)
	if err := f.files.check(f.output.dir); err != nil {
		return cmp.Or(loadErr, err)
	}
	hasRequirements := scenario != nil && len(scenario.Gate.Require) > 0
	defer func() { err = f.files.settle(cmd, err, hasRequirements) }()
	if loadErr != nil {
		return loadErr
	}
	f.output.export = func(runs []*results.Run) error { return f.files.writeRuns(cmd, runs, hasRequirements) }
	return f.output.present(cmd, true, func(options pipeline.Options) ([]*results.Run, error) {
		options.Keep, options.Force = f.keep, f.force
		if f.resume == "" {
			return pipeline.Run(cmd.Context(), scenario, options)
		}
		run, err := pipeline.Resume(cmd.Context(), f.resume, scenario, options, f.changes...)
		if run == nil {
			return nil, err
		}
		return []*results.Run{run}, err
	})
}

// load returns nil for a resumed run that is to use its stored scenario.
func (f *runFlags) load(args []string) (*scenarios.Scenario, error) {
	if len(args) == 0 {
		if f.resume == "" {
			return nil, failure.Input("name a scenario: a file, or one of %s", strings.Join(scenarios.Shipped(), ", "))
		}
		var err error
		f.changes, err = parseSets(f.sets)
		return nil, err
	}
	return loadScenario(args[0], f.sets)
}

func loadScenario(source string, sets []string) (*scenarios.Scenario, error) {
	overrides, err := parseSets(sets)
	if err != nil {
		return nil, err
	}
	return scenarios.Load(source, overrides...)
}

// parseSets only splits. Loading checks the paths and values, so that their problems come together with the file's.
func parseSets(sets []string) ([]scenarios.Override, error) {
	overrides := make([]scenarios.Override, len(sets))
	for i, text := range sets {
		path, value, found := strings.Cut(text, "=")
		path = strings.TrimSpace(path)
		if !found || path == "" {
			// The text may hold a secret, so it is not repeated.
			return nil, failure.Input("--set: must be path=value, such as sweep.slo=2s")
		}
		overrides[i] = scenarios.Override{Path: path, Value: strings.TrimSpace(value)}
	}
	return overrides, nil
}
