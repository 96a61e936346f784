package main

import (
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/results"
)

func warn(cmd *cobra.Command, text string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "warning: "+console.Line(text))
}

// warnOfWarmCaches is for outputs that have no place for diagnoses, or that only a program reads.
func warnOfWarmCaches(cmd *cobra.Command, runs []*results.Run) {
	for _, run := range runs {
		if warning := run.Record.WarmCacheWarning(); warning != "" {
			warn(cmd, warning)
		}
	}
}

// printWarnings prints once a warning that all the runs share.
func printWarnings(out io.Writer, runs []*results.Run) {
	for i, run := range runs {
		for _, warning := range run.Record.Warnings {
			lacks := func(other *results.Run) bool { return !slices.Contains(other.Record.Warnings, warning) }
			if slices.ContainsFunc(runs, lacks) {
				fmt.Fprintln(out, console.Line("warning: "+run.Record.WithVariant(run.Dir)+": "+warning))
			} else if i == 0 {
				fmt.Fprintln(out, console.Line("warning: "+warning))
			}
		}
	}
}

// warningLog is a log for work that shows no progress.
func warningLog(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}
