package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/internal/gate/history"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

type historyFlags struct {
	options           history.Options
	filter            runFilter
	files             verdictFiles
	since, out        string
	json, failIfWorse bool
}

func newHistoryCommand() *cobra.Command {
	f := &historyFlags{options: history.Options{Differences: gate.Differences}, files: verdictFiles{ofHistory: true}}
	cmd := &cobra.Command{
		Use:   "history [DIR]",
		Short: "Show stored runs' metrics over time, and mark sudden changes and slow drift",
		Long:  "Show stored runs' metrics over time, and mark sudden changes and slow drift.\n\n" + metricHelp(history.Followable),
		Example: `  bench history --out charts
  bench history nightly --metric ttft_p99 --fail-if-worse
  bench history --store s3://perf/runs --tag branch=main --markdown history.md`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := append(args, "runs")[0]
			if slices.ContainsFunc([]string{f.files.markdown, f.files.junit}, history.MayHoldRecords) {
				return failure.Input("--markdown and --junit must not name a .json file, which may hold records")
			}
			if err := f.files.check(dir); err != nil {
				return err
			}
			return f.files.settle(cmd, f.run(cmd, dir, len(args) > 0), true)
		},
	}
	flags := cmd.Flags()
	f.filter.add(flags)
	flags.StringSliceVar(&f.options.Metrics, "metric", nil, "metric to show instead of "+strings.Join(history.DefaultMetrics, ", ")+"; repeatable")
	flags.StringVar(&f.since, "since", "", "leave out runs before this UTC date or time, such as 2026-03-01 or 2026-03-01T14:00:00Z")
	flags.Var(newFolder(&f.out, ""), "out", "also write history.html and its charts into this folder")
	flags.Var(newFile(&f.files.markdown, "file"), "markdown", "write the findings as Markdown")
	flags.Var(newFile(&f.files.junit, "file"), "junit", "write the findings as JUnit XML, in which a metric that is worse fails")
	flags.BoolVar(&f.failIfWorse, "fail-if-worse", false, "exit 1 if a metric has changed for the worse and not recovered")
	flags.BoolVar(&f.json, "json", false, "print every run's metrics and the analysis as JSON")
	return cmd
}

func (f *historyFlags) run(cmd *cobra.Command, dir string, named bool) (err error) {
	if f.since != "" {
		if f.options.Since, err = time.Parse(time.DateOnly, f.since); err != nil {
			f.options.Since, err = time.Parse(time.RFC3339, f.since)
		}
		if err != nil {
			return failure.Input("--since must be a date or time, such as 2026-03-01 or 2026-03-01T14:00:00Z")
		}
	}
	stored, dir, err := f.load(cmd, dir, named)
	if err != nil {
		return err
	}
	for _, run := range stored {
		loadspec.Recover(run.Record, run.Path)
	}
	found, err := history.Analyse(stored, f.options)
	if err != nil {
		return err
	}
	warnOfLeftOut(cmd, found.LeftOut)
	if len(found.Series) == 0 {
		return failure.Input("no finished run with a sweep in %s; name the folder that holds the runs, and check --since and --tag if given", dir)
	}
	for _, series := range found.Series {
		for _, warning := range series.Warnings {
			warn(cmd, warning)
		}
	}
	if f.json {
		err = printJSON(cmd.OutOrStdout(), found)
	} else {
		err = printHistory(cmd.OutOrStdout(), found)
	}
	if err == nil && f.out != "" {
		err = report.WriteTrends(f.out, trendsOf(found)...)
	}
	if err = errors.Join(err, f.files.write(cmd, findings{series: findingsOf(found)}, true)); err != nil || !f.failIfWorse {
		return err
	}
	return judgeHistory(cmd, found)
}

// load reads the store's runs, or else every record under the folder. It says which.
func (f *historyFlags) load(cmd *cobra.Command, dir string, named bool) (stored []history.Stored, where string, err error) {
	shared, err := f.filter.store(cmd, named)
	if err != nil {
		return nil, "", err
	}
	if shared != nil {
		runs, err := shared.Runs(cmd.Context(), f.filter.tags, f.filter.last)
		for _, run := range runs {
			stored = append(stored, history.Stored{Path: filepath.Join(run.Dir, runpath.Record), Record: &run.Record})
		}
		return stored, shared.Location, err
	}
	stored, damaged, err := history.Load(cmd.Context(), dir)
	for _, warning := range damaged {
		warn(cmd, warning)
	}
	slices.SortStableFunc(stored, func(a, b history.Stored) int { return results.CompareStarts(a.Record, b.Record) })
	return pick(&f.filter, stored, func(run history.Stored) *results.Record { return run.Record }), dir, err
}

func judgeHistory(cmd *cobra.Command, found history.History) error {
	var worse []string
	for _, series := range found.Series {
		if slices.ContainsFunc(series.Figures, func(f history.Figure) bool { return f.Worse }) {
			worse = append(worse, seriesTitle(series.Key))
		} else if !isJudged(series) {
			warn(cmd, seriesTitle(series.Key)+" has too few measured runs to be judged")
		}
	}
	if len(worse) > 0 {
		return failure.Model("the latest level is worse in %s; --since accepts a new level", strings.Join(worse, " and in "))
	}
	return nil
}

// warnOfLeftOut gives each reason one line, however many runs it has.
func warnOfLeftOut(cmd *cobra.Command, runs []history.LeftOut) {
	byReason := map[string][]history.LeftOut{}
	for _, run := range runs {
		byReason[run.Reason] = append(byReason[run.Reason], run)
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		runs, others := byReason[reason], ""
		if len(runs) > 1 {
			others = fmt.Sprintf(" and %d earlier", len(runs)-1)
		}
		warn(cmd, fmt.Sprintf("left out (%s): %s%s", reason, runs[len(runs)-1].Path, others))
	}
}

func seriesTitle(key history.Key) string {
	parts := []string{key.Scenario, key.Variant, key.Model, key.GPU, key.URL}
	if key.Branch != "" {
		parts = append(parts, "branch "+key.Branch)
	}
	if key.Replicas > 1 {
		parts = append(parts, fmt.Sprintf("%d replicas", key.Replicas))
	}
	parts = append(parts, "workload "+cmp.Or(key.WorkloadHash, "unknown"), key.Pattern)
	title := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
	if key.Simulated {
		title += " (simulated)"
	}
	if key.Imported != "" {
		title += " (imported from " + key.Imported + ")"
	}
	return console.Line(title)
}
