package main

import (
	"maps"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// limitFlags give stored runs other limits.
type limitFlags struct {
	slo    time.Duration
	limits map[string]time.Duration
}

func (f *limitFlags) add(flags *pflag.FlagSet) {
	flags.Var(newDuration(&f.slo), "slo", "judge the runs again, by this limit on the mean latency")
	flags.Var(newLimits(&f.limits), "limit", "judge the runs again, by this limit on latency, ttft, tpot or itl, such as ttft_p90=200ms; repeatable")
}

func (f *limitFlags) given(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("slo") || cmd.Flags().Changed("limit")
}

// judge brings the records up to their samples: under the flags' limits, if any were given.
func (f *limitFlags) judge(cmd *cobra.Command, out string, runs []*results.Run) error {
	if !f.given(cmd) {
		for _, run := range runs {
			recoverKilled(cmd, run)
		}
		return nil
	}
	for _, run := range runs {
		if err := f.check(run, out, len(runs) > 1); err != nil {
			return err
		}
	}
	limits := results.Limits{}
	for figure, limit := range f.limits {
		limits[results.Figure(figure)] = limit.Seconds()
	}
	if f.slo > 0 {
		limits[results.MeanLatency] = f.slo.Seconds()
	}
	return inParallel(cmd, len(runs), func(i int) error {
		runs[i].JudgeAgain(maps.Clone(limits))
		return nil
	})
}

func (f *limitFlags) check(run *results.Run, out string, among bool) error {
	if outfile.IsRunFolder(out) && outfile.Same(out, run.Dir) {
		return failure.Input("--out: %s is the run's own folder, whose report keeps the run's own limits; name another", out)
	}
	// The timeout and the warnings' advice follow from the load.
	loadspec.Recover(&run.Record, run.Dir)
	flags := attachFlags{flagOf: map[string]string{"sweep.slo": "slo", "sweep.limits": "limit"}}
	err := flags.inFlagTerms(scenarios.CheckLimits(&run.Record, f.slo, f.limits))
	switch {
	case err != nil && among:
		return failure.Input("%s: %w", run.Dir, err)
	case err != nil:
		return failure.Input("%w", err)
	}
	return nil
}

// recoverKilled only warns, since the record still has what the run had stored.
func recoverKilled(cmd *cobra.Command, run *results.Run) {
	if runstore.StateOf(run) != "killed" {
		return
	}
	if err := run.RecoverCourse(); err != nil {
		warn(cmd, err.Error())
	}
}
