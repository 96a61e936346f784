package main

import (
	"github.com/servebench/servebench/internal/target/cluster"

	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/scoring/lifecycle"
)

func newDeactivateCommand() *cobra.Command {
	var policy lifecycle.Policy
	var teardownAfter time.Duration
	var apply, asJSON bool
	cmd := &cobra.Command{
		Use:   "deactivate [DIR]",
		Short: "Scale all but the best-rated kept deployments to zero",
		Long: `Rank the kept deployments in DIR (default runs) that have enough battles by rating, and
scale all but the best to zero. Without --apply it only shows what it would do, and why.`,
		Example: `  bench deactivate --keep-best 3 --min-battles 5000
  bench deactivate --keep-best 3 --min-battles 5000 --teardown-after 72h --apply`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if policy.KeepBest < 0 || policy.MinBattles < 0 || teardownAfter < 0 {
				return failure.Input("--keep-best, --min-battles and --teardown-after cannot be negative")
			}
			if cmd.Flags().Changed("teardown-after") {
				policy.TeardownAfter = &teardownAfter
			}
			dir := append(args, "runs")[0]
			if _, err := os.Stat(dir); err != nil {
				return failure.Input("cannot list the runs: %w", err)
			}
			runs, err := localRuns(cmd, dir)
			if err != nil {
				return err
			}
			decisions, err := cluster.Deactivate(cmd.Context(), runs, policy, apply, warningLog(cmd))
			switch {
			case decisions == nil:
				return err
			case asJSON:
				return cmp.Or(err, printJSON(cmd.OutOrStdout(), decisions))
			case len(decisions) == 0:
				fmt.Fprintln(cmd.ErrOrStderr(), console.Plain("no run in "+dir+" is kept on a cluster; bench run --keep leaves one"))
				return err
			}
			return cmp.Or(err, printDecisions(cmd, decisions, apply))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&policy.KeepBest, "keep-best", 0, "how many of the best-rated models keep serving (required)")
	flags.IntVar(&policy.MinBattles, "min-battles", 0, "battles that a model needs to be ranked; one with fewer is left alone (required)")
	flags.Var(newDuration(&teardownAfter), "teardown-after", "also tear down what has been inactive for this long")
	flags.BoolVar(&apply, "apply", false, "make the changes; without it this is a dry run")
	flags.BoolVar(&asJSON, "json", false, "print a JSON array instead of the table")
	_, _ = cmd.MarkFlagRequired("keep-best"), cmd.MarkFlagRequired("min-battles")
	return cmd
}

func printDecisions(cmd *cobra.Command, decisions []lifecycle.Decision, apply bool) error {
	var rows [][]string
	for _, d := range decisions {
		rating, action := "-", string(d.Action)
		if d.CeloRating != nil {
			rating = fmt.Sprintf("%.2f", *d.CeloRating)
		}
		switch {
		case !d.Acts():
		case d.Applied:
			action += ": done"
		case d.Error != "":
			action += ": failed"
		default:
			action += ": not done"
		}
		rows = append(rows, []string{d.SubmissionID, string(d.Status), strconv.Itoa(d.NumBattles), rating, action, d.Reason})
	}
	err := console.Table(cmd.OutOrStdout(), []string{"Run", "Status", "Battles", "Rating", "Action", "Why"}, rows)
	if !apply && slices.ContainsFunc(decisions, lifecycle.Decision.Acts) {
		fmt.Fprintln(cmd.ErrOrStderr(), "nothing was changed; add --apply to act")
	}
	return err
}
