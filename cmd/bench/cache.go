package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/weights/quantize"
)

func newCacheCommand() *cobra.Command {
	var asJSON bool
	list := func(cmd *cobra.Command, _ []string) error { return listCache(cmd, asJSON) }
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "List or prune the quantized models on this machine",
		Long:  "List the quantized models that are kept under BENCH_CACHE, or else in the user's cache folder.",
		Example: `  bench cache
  bench cache prune --unused-for 720h`,
		Args: cobra.NoArgs,
		RunE: list,
	}
	listCmd := &cobra.Command{Use: "list", Short: "List the quantized models", Example: "  bench cache list --json", Args: cobra.NoArgs, RunE: list}
	for _, lister := range []*cobra.Command{cmd, listCmd} {
		lister.Flags().BoolVar(&asJSON, "json", false, "print a JSON array instead of the table")
	}
	cmd.AddCommand(listCmd, newPruneCommand())
	return cmd
}

func listCache(cmd *cobra.Command, asJSON bool) error {
	entries, err := quantize.Entries()
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), entries)
	}
	var rows [][]string
	var total uint64
	for _, entry := range entries {
		if total += uint64(entry.Bytes); !entry.Whole {
			entry.Source = "(unfinished or damaged)"
		}
		rows = append(rows, []string{entry.Key, entry.Source, humanize.Bytes(uint64(entry.Bytes)), humanize.Time(entry.Used)})
	}
	if err := console.Table(cmd.OutOrStdout(), []string{"Key", "Source", "Size", "Last used"}, rows); err != nil {
		return err
	}
	dir, _ := quantize.CacheDir()
	_, err = fmt.Fprintln(cmd.OutOrStdout(), console.Plain(humanize.Bytes(total)+" in "+dir))
	return err
}

func newPruneCommand() *cobra.Command {
	var unusedFor time.Duration
	var all bool
	cmd := &cobra.Command{
		Use:   "prune [KEY...]",
		Short: "Remove unfinished and damaged entries, and those that you name",
		Example: `  bench cache prune
  bench cache prune --all`,
		RunE: func(cmd *cobra.Command, keys []string) error {
			entries, err := quantize.Entries()
			if err != nil {
				return err
			}
			for _, key := range keys {
				if !slices.ContainsFunc(entries, func(entry quantize.Entry) bool { return entry.Key == key }) {
					return failure.Input("the cache has no entry %q; bench cache lists the keys", key)
				}
			}
			return removeEntries(cmd, slices.DeleteFunc(entries, func(entry quantize.Entry) bool {
				stale := unusedFor > 0 && time.Since(entry.Used) > unusedFor
				return entry.Whole && !all && !stale && !slices.Contains(keys, entry.Key)
			}))
		},
	}
	cmd.Flags().Var(newDuration(&unusedFor), "unused-for", "also remove what has not been used for this long")
	cmd.Flags().BoolVar(&all, "all", false, "remove every entry")
	return cmd
}

func removeEntries(cmd *cobra.Command, entries []quantize.Entry) error {
	var freed uint64
	for _, entry := range entries {
		removed, err := entry.Remove()
		if err != nil {
			return fmt.Errorf("cannot remove %s: %w", entry.Dir, err)
		}
		if !removed {
			warn(cmd, entry.Key+" is in use by another bench, and stays")
			continue
		}
		freed += uint64(entry.Bytes)
		fmt.Fprintln(cmd.OutOrStdout(), "removed "+entry.Key)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), humanize.Bytes(freed)+" freed")
	return err
}
