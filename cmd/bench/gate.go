package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

type gateFlags struct {
	trial                   gate.Trial
	required, sets          []string
	calibrate, inconclusive string
	load                    *attachFlags
	files                   verdictFiles
}

func newGateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate (RUN --require RULE | --baseline A --candidate B | --calibrate A)",
		Short: "Decide whether a run meets requirements, or a change made serving slower",
		Long: `Check a stored run against requirements, or compare a candidate with a baseline.

A side is a stored run, a scenario or a URL. Two live sides are measured in alternating
rounds, with the flags of bench sweep; --requests is each point's total over --rounds.
A live side beside a stored run repeats that run's load.

Exit codes: 0 pass, 1 fail, 2 bad input or runs that do not compare, 3 not measured, 4 inconclusive.`,
		Example: `  bench gate runs/my-model_v3 --require 'throughput_3p7s>=1.3' --require 'ttft_p99@8<=500ms'
  bench gate --baseline main.yaml --candidate branch.yaml --junit gate.xml
  bench gate --baseline baseline.json --candidate http://127.0.0.1:8000
  bench gate --calibrate http://127.0.0.1:8000 --batch-sizes 1,8`,
		Args: cobra.MaximumNArgs(1),
	}
	f := &gateFlags{trial: gate.Trial{Rules: gate.DefaultRules()}, load: newScenarioFlags(cmd)}
	flags, rules := cmd.Flags(), &f.trial.Rules
	flags.StringArrayVar(&f.required, "require", nil, "requirement on the run or candidate, such as 'latency_p90@5<=4.5s'; repeatable")
	flags.StringVar(&f.trial.Baseline, "baseline", "", "run, scenario or URL to compare with")
	flags.StringVar(&f.trial.Candidate, "candidate", "", "run, scenario or URL to judge")
	flags.StringVar(&f.calibrate, "calibrate", "", "scenario or URL to compare with itself, to learn its noise")
	flags.IntVar(&f.trial.Rounds, "rounds", gate.DefaultRounds, "times that each live side is measured")
	flags.IntVar(&f.trial.MaxRounds, "max-rounds", 0, "rounds to go on to while inconclusive (default: up to 40 if they would probably decide; none beyond a given --rounds)")
	flags.StringSliceVar(&rules.Gated, "metric", nil, "figure to gate beside throughput, mean latency, failures and the limits, such as ttft_mean; repeatable")
	flags.Var(newShare(&rules.FailAt), "fail-at", "least slowdown that fails, once it is beyond doubt")
	flags.Var(newShare(&rules.PassBelow), "pass-below", "pass only if the upper confidence bound on the mean slowdown is below this")
	flags.Var(newShare(&rules.PassBelowPoint), "pass-below-point", "the same for each point")
	flags.StringVar(&f.inconclusive, "inconclusive", "", "pass or fail, in place of exit code 4")
	flags.StringSliceVar(&rules.Allowed, "allow-difference", nil, "compare runs that differ in workload, gpu, simulated or imported")
	flags.BoolVar(&f.trial.InTurn, "in-turn", false, "deploy one side at a time; the default where local cards cannot hold both")
	flags.StringArrayVar(&f.sets, "set", nil, "change a key of the live sides' scenarios, as path=value; repeatable")
	f.files.add(flags)
	f.load.addSweepFlags(flags)
	flags.Lookup("json").Usage = "print the verdict in place of the tables"
	cmd.MarkFlagsRequiredTogether("baseline", "candidate")
	cmd.MarkFlagsMutuallyExclusive("calibrate", "baseline")
	cmd.MarkFlagsMutuallyExclusive("calibrate", "require")
	cmd.RunE = f.run
	return cmd
}

func (f *gateFlags) run(cmd *cobra.Command, args []string) error {
	t := &f.trial
	if f.calibrate != "" {
		t.Baseline, t.Candidate, t.Calibrate = f.calibrate, f.calibrate, true
	}
	if cmd.Flags().Changed("rounds") && !cmd.Flags().Changed("max-rounds") {
		t.MaxRounds = t.Rounds
	}
	for _, name := range []*string{&t.Baseline, &t.Candidate} {
		*name = runPath(f.load.output.dir, *name)
	}
	if err := f.files.check(f.load.output.dir); err != nil {
		return err
	}
	return f.files.settle(cmd, f.decide(cmd, args), true)
}

func (f *gateFlags) decide(cmd *cobra.Command, args []string) (err error) {
	t := &f.trial
	if t.Rules.Required, err = require.ParseAll(f.required); err != nil {
		return failure.Input("--require: %w", err)
	}
	switch {
	case !slices.Contains([]string{"", "pass", "fail"}, f.inconclusive):
		return failure.Input("--inconclusive takes pass or fail")
	case len(args) == 1 && t.Baseline == "" && len(f.required) > 0:
		run, err := openRun(f.load.output.dir, args[0])
		if err != nil {
			return err
		}
		verdict, err := gate.Require(run, t.Rules.Required)
		if err != nil {
			return err
		}
		return f.present(cmd, verdict, nil, &run.Record)
	case len(args) == 0 && t.Baseline != "" && t.Candidate != "":
		return f.compare(cmd)
	}
	return failure.Input("give a run and --require, or --baseline and --candidate, or --calibrate (see bench gate --help)")
}

func (f *gateFlags) compare(cmd *cobra.Command) error {
	fromFlags, flagErr := f.load.overrides(cmd.Flags())
	fromSets, setErr := parseSets(f.sets)
	if err := cmp.Or(flagErr, setErr); err != nil {
		return err
	}
	view := console.New(cmd.ErrOrStderr())
	f.trial.Overrides = append(fromFlags, fromSets...)
	f.trial.Options = f.load.output.pipelineOptions(view)
	verdict, runs, err := f.trial.Run(cmd.Context())
	if view.Close(); err != nil {
		return f.load.inFlagTerms(err)
	}
	return f.present(cmd, verdict, &runs[0].Record, &runs[1].Record)
}

func (f *gateFlags) present(cmd *cobra.Command, verdict results.Verdict, baseline, candidate *results.Record) error {
	for _, warning := range verdict.Warnings {
		warn(cmd, warning)
	}
	found := findings{[]results.Verdict{verdict}, results.Result(f.inconclusive), baseline, []*results.Record{candidate}}
	// A failed gate must not hide that its files were lost.
	if err := errors.Join(printVerdict(cmd.OutOrStdout(), &verdict, f.load.output.json), f.files.write(cmd, found, true)); err != nil {
		return err
	}
	switch result := verdict.Result; {
	case result == results.Inconclusive && f.inconclusive == "":
		return errInconclusive
	case result == results.Fail || result == results.Inconclusive && f.inconclusive == "fail":
		return failure.Model("the gate did not pass")
	}
	return nil
}
