package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/store"
	"github.com/servebench/servebench/results"
)

type gateFlags struct {
	trial                               gate.Trial
	required, sets                      []string
	calibrate, inconclusive, noBaseline string
	load                                *attachFlags
	files                               verdictFiles
}

func newGateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate (RUN --require RULE | --baseline A --candidate B | --calibrate A)",
		Short: "Decide whether a run meets requirements, or a change made serving slower",
		Long: `Check a stored run against requirements, or compare a candidate with a baseline.

The baseline and the candidate can each be a stored run, or live: a scenario or a URL.
If both are live, they are measured in alternating rounds, with the flags of bench sweep;
--requests is each point's total over --rounds. If one is a stored run, the other gets its load.

` + metricHelp(gate.Gateable) + `

Exit codes: 0 pass, 1 fail, 2 bad input or runs that cannot be compared, 3 not measured, 4 inconclusive,
5 no baseline yet.`,
		Example: `  bench gate runs/my-model_v3 --require 'throughput_3p7s>=1.3' --require 'ttft_p99@8<=500ms'
  bench gate --baseline main.yaml --candidate branch.yaml --junit gate.xml
  bench gate --baseline baseline.json --candidate http://127.0.0.1:8000
  bench gate --baseline latest:branch=main --candidate serving.yaml --store s3://perf/runs
  bench gate --calibrate http://127.0.0.1:8000 --batch-sizes 1,8`,
		Args: cobra.MaximumNArgs(1),
	}
	f := &gateFlags{trial: gate.Trial{Rules: gate.DefaultRules()}, load: newScenarioFlags(cmd)}
	flags, rules := cmd.Flags(), &f.trial.Rules
	flags.StringArrayVar(&f.required, "require", nil, "requirement on the run or candidate, such as 'latency_p90@5<=4.5s'; repeatable")
	flags.StringVar(&f.trial.Baseline, "baseline", "", "run, scenario or URL to compare with; or latest[:KEY=VALUE,...] for the store's newest passing run with this model, workload, GPU and tags")
	flags.StringVar(&f.trial.Candidate, "candidate", "", "run, scenario or URL to judge")
	flags.StringVar(&f.calibrate, "calibrate", "", "scenario or URL to compare with itself, to learn its noise")
	flags.IntVar(&f.trial.Rounds, "rounds", gate.DefaultRounds, "how many times to measure the baseline and the candidate")
	flags.IntVar(&f.trial.MaxRounds, "max-rounds", 0, "while the verdict is inconclusive, add rounds up to this total (default: --rounds if you give it, else up to 40 if that is likely to decide)")
	flags.StringSliceVar(&rules.Gated, "metric", nil, "also gate on this metric, such as ttft_mean; repeatable. Throughput, mean latency, failures and the limits are always gated")
	flags.Var(newShare(&rules.FailAt), "fail-at", "fail if a slowdown is at least this large and statistically significant")
	flags.Var(newShare(&rules.PassBelow), "pass-below", "pass only if the 95% upper bound on the mean slowdown is below this")
	flags.Var(newShare(&rules.PassBelowPoint), "pass-below-point", "pass only if the 95% upper bound on each point's slowdown is below this")
	flags.StringVar(&f.inconclusive, "inconclusive", "", "treat an inconclusive verdict as pass or fail, instead of exiting with 4")
	flags.StringVar(&f.noBaseline, "no-baseline", "", "treat a store that has no baseline yet as pass or fail, instead of exiting with 5")
	flags.StringSliceVar(&rules.Allowed, "allow-difference", nil, "compare runs that differ in workload, gpu, simulated or imported")
	flags.BoolVar(&f.trial.InTurn, "in-turn", false, "deploy the baseline and the candidate one at a time (default: only if the local GPUs cannot hold both)")
	flags.StringArrayVar(&f.sets, "set", nil, "change a key in the baseline's and the candidate's scenario, as path=value; repeatable")
	f.files.add(flags)
	f.load.addSweepFlags(flags)
	flags.Lookup("json").Usage = "print the verdict as JSON"
	cmd.MarkFlagsRequiredTogether("baseline", "candidate")
	cmd.MarkFlagsMutuallyExclusive("calibrate", "baseline")
	cmd.MarkFlagsMutuallyExclusive("calibrate", "require")
	groupFlags(cmd, "require baseline candidate calibrate set out json", append([]flagGroup{
		{"Verdict", "metric fail-at pass-below pass-below-point inconclusive no-baseline allow-difference"},
		{"Live comparison", "rounds max-rounds in-turn"},
		{"Files for CI", "markdown junit benchmark-json benchfmt"},
	}, loadGroups...)...)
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
	case !slices.Contains([]string{"", "pass", "fail"}, f.noBaseline):
		return failure.Input("--no-baseline takes pass or fail")
	case len(args) == 1 && t.Baseline == "" && len(f.required) > 0:
		run, err := openRun(cmd, f.load.output.dir, args[0])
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
	shared, err := f.locateSides(cmd)
	if err != nil {
		return err
	}
	options, stop, err := f.load.output.watch(cmd)
	if err != nil {
		return err
	}
	f.trial.Options, f.trial.Overrides = options, append(fromFlags, fromSets...)
	verdict, runs, err := f.trial.Run(cmd.Context())
	stop()
	f.keepRuns(cmd, shared, verdict, runs)
	if err != nil {
		return f.load.inFlagTerms(err)
	}
	if runs[0] == nil {
		return f.present(cmd, verdict, nil, &runs[1].Record)
	}
	if record := &runs[0].Record; f.trial.Latest != nil {
		cmd.PrintErrln(console.Line(fmt.Sprintf("baseline: %s (%s)", record.ID(), cmp.Or(labelsOf(record), "no tags"))))
	}
	return f.present(cmd, verdict, &runs[0].Record, &runs[1].Record)
}

// locateSides turns ids into folders, and reads a baseline of latest. The store is nil if none is named.
func (f *gateFlags) locateSides(cmd *cobra.Command) (shared *store.Store, err error) {
	t := &f.trial
	if word, selector, _ := strings.Cut(t.Baseline, ":"); word == "latest" && !t.Calibrate {
		t.Latest = &gate.Latest{Labels: map[string]string{}}
		if t.Latest.Store, err = needStore(cmd, "--baseline latest"); err != nil {
			return nil, err
		}
		for pair := range strings.SplitSeq(selector, ",") {
			// An empty value, as from a variable that is not set, would pick the runs that lack the tag.
			if err := addTag(t.Latest.Labels, pair); word != t.Baseline && (err != nil || strings.HasSuffix(strings.TrimSpace(pair), "=")) {
				return nil, failure.Input("--baseline: write latest, or latest:KEY=VALUE, as in latest:branch=main")
			}
		}
	}
	for _, name := range []*string{&t.Baseline, &t.Candidate} {
		if *name, err = locateRun(cmd, f.load.output.dir, *name); err != nil {
			return nil, err
		}
	}
	return openStore(cmd)
}

// keepRuns stores the candidate. Both sides would bear its commit, so a baseline that was measured here stays here.
// A candidate that did not pass is tagged so where its outcome does not tell, lest it be the next one's baseline.
func (f *gateFlags) keepRuns(cmd *cobra.Command, shared *store.Store, verdict results.Verdict, runs []*results.Run) {
	if shared == nil || len(runs) == 0 || runs[1] == nil || f.trial.Calibrate {
		return
	}
	candidate, measured := runs[1], !runstore.IsRun(f.trial.Candidate) || strings.Contains(f.trial.Candidate, "://")
	var mark string
	switch {
	case verdict.Result == results.Inconclusive && f.inconclusive != "pass", verdict.Result == results.Fail && !measured:
		mark = string(verdict.Result)
	case verdict.Result == "" && measured && candidate.Record.Outcome == results.OutcomePassed:
		mark = store.Unjudged
	}
	tags := map[string]string{store.GateTag: mark}
	var err error
	switch {
	case measured:
		// In its own record, since the store may be down now and get it later.
		if mark != "" {
			err = runstore.Amend(candidate.Dir, func(record *results.Record) { record.SetTags(tags) })
		}
		keep(cmd, shared, candidate)
	case mark != "" && f.trial.Latest != nil:
		err = shared.Tag(cmd.Context(), candidate.Record.ID(), tags)
	}
	// A run that is not in the store is nobody's baseline.
	if err != nil && !errors.Is(err, failure.ErrInput) {
		warn(cmd, fmt.Sprintf("%v. The candidate may become a baseline; to prevent that, run: bench tag %s gate=%s", err, candidate.Record.ID(), mark))
	}
}

func (f *gateFlags) present(cmd *cobra.Command, verdict results.Verdict, baseline, candidate *results.Record) error {
	for _, warning := range verdict.Warnings {
		warn(cmd, warning)
	}
	treatAs := map[results.Result]string{results.Inconclusive: f.inconclusive, results.NoBaseline: f.noBaseline}[verdict.Result]
	found := findings{verdicts: []results.Verdict{verdict}, inconclusiveAs: results.Result(treatAs), baseline: baseline, measured: []*results.Record{candidate}}
	// A failed gate must not hide that its files were lost.
	if err := errors.Join(printVerdict(cmd.OutOrStdout(), &verdict, f.load.output.json), f.files.write(cmd, found, true)); err != nil {
		return err
	}
	switch results.Result(cmp.Or(treatAs, string(verdict.Result))) {
	case results.Inconclusive:
		return errInconclusive
	case results.NoBaseline:
		return errNoBaseline
	case results.Fail:
		return failure.Model("the gate did not pass")
	}
	return nil
}
