package main

// What runs have left on the hosts of targets ssh and slurm.

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/remote"
	"github.com/servebench/servebench/internal/target/targets"
	"github.com/servebench/servebench/results"
)

// staysUnder gives those of a folder's runs, which may have moved there, and those whose own folder is gone.
func staysUnder(dir string, runs []*results.Run) []remote.Stay {
	dir, _ = filepath.Abs(dir)
	var stays []remote.Stay
	for _, stay := range remote.Stays() {
		if i := slices.IndexFunc(runs, func(run *results.Run) bool { return run.Record.UID == stay.UID }); i >= 0 {
			stay.Dir, _ = filepath.Abs(runs[i].Dir)
		}
		_, gone := os.Stat(stay.Dir)
		if within, _ := filepath.Rel(dir, stay.Dir); gone != nil || filepath.IsLocal(within) {
			stays = append(stays, stay)
		}
	}
	return stays
}

// isAbandoned is false while a bench on this machine still runs it.
func isAbandoned(stay remote.Stay) bool {
	run, err := results.Open(stay.Dir)
	return err != nil || runstore.StateOf(run) != "running"
}

func withReporter(cmd *cobra.Command, work func(*progress.Reporter) error) error {
	view := console.New(cmd.ErrOrStderr())
	defer view.Close()
	reporter := progress.New(view, "", secret.NewSet(secret.OwnKeys()...))
	return reporter.Public(work(reporter))
}

// addStays asks each host what has become of its run. A rented one may well be gone.
func addStays(cmd *cobra.Command, entries []listed, stays []remote.Stay) []listed {
	for _, stay := range stays {
		i := slices.IndexFunc(entries, func(entry listed) bool { return entry.runUID == stay.UID })
		if i < 0 {
			i, entries = len(entries), append(entries, listed{SubmissionID: stay.SubmissionID, Timestamp: stay.Began, Setup: stay.Target})
		}
		entries[i].Host, entries[i].Live = stay.Host(), "unknown"
		err := withReporter(cmd, func(reporter *progress.Reporter) error {
			state, err := stay.State(cmd.Context(), targets.Launchers[stay.Target], reporter)
			if err == nil {
				entries[i].Live, entries[i].Job = string(state.Phase), state.Detail
			}
			return err
		})
		if err != nil {
			warn(cmd, err.Error())
		}
	}
	return entries
}

func endStay(cmd *cobra.Command, stay remote.Stay, named bool) (removed []string, err error) {
	err = withReporter(cmd, func(reporter *progress.Reporter) error {
		removed, err = stay.End(cmd.Context(), targets.Launchers[stay.Target], reporter, named)
		return err
	})
	return removed, err
}
