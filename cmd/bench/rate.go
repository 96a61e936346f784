package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/scoring/rating"
	"github.com/servebench/servebench/results"
)

func newRateCommand() *cobra.Command {
	var options rating.Options
	var dir string
	var asJSON, replace bool
	cmd := &cobra.Command{
		Use:   "rate BATTLES",
		Short: "Rate models from head-to-head battles, and store the ratings in their runs",
		Long: `Fit Bradley-Terry ratings to a JSONL, JSON or CSV file of battles. A row has a and b, the ids
of two models, and winner: one of the two, or tie, which is half a win for each.
Each finished run under --runs whose submission_id is in the file gets that model's rating.`,
		Example: `  bench rate battles.jsonl
  bench rate battles.csv --anchor base_v1 --min-battles 200 --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.MinBattles < 0 {
				return failure.Input("--min-battles must be 0 or more")
			}
			if cmd.Flags().Changed("anchor") && options.Anchor == "" {
				return failure.Input("--anchor must name a model")
			}
			battles, err := rating.Read(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			runs, err := localRuns(cmd, dir)
			if err != nil {
				return err
			}
			var records []*results.Record
			for _, run := range runs {
				records = append(records, &run.Record)
			}
			if !replace {
				options.Earlier = records
			}
			ladder, err := battles.Rate(cmd.Context(), options)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), ladder.Standings)
			} else {
				err = printLadder(cmd.OutOrStdout(), ladder)
			}
			for _, warning := range ladder.Warnings {
				warn(cmd, warning)
			}
			if len(runs) == 0 && !cmd.Flags().Changed("runs") {
				return err
			}
			return errors.Join(err, storeLadder(cmd, ladder, dir, runs))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Anchor, "anchor", "", fmt.Sprintf("id of the model rated %d (default: the stored runs' anchor, or the model with the most battles)", rating.AnchorRating))
	flags.IntVar(&options.MinBattles, "min-battles", 1000, "give no rating to a model with fewer battles")
	flags.BoolVar(&replace, "replace", false, "overwrite stored ratings, even ones based on more battles or on an anchor that is not in the file")
	flags.Var(newFolder(&dir, "runs"), "runs", "folder of the runs to write to; --out is the same")
	flags.BoolVar(&asJSON, "json", false, "print a JSON array instead of the table")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "out" {
			return "runs"
		}
		return pflag.NormalizedName(name)
	})
	return cmd
}

func printLadder(out io.Writer, ladder rating.Ladder) error {
	var rows [][]string
	for _, s := range ladder.Standings {
		points, remark := "-", s.Reason
		if s.Rating != nil {
			points, remark = fmt.Sprintf("%.2f", *s.Rating), fmt.Sprintf("%.2f to %.2f", s.Interval[0], s.Interval[1])
			if s.SubmissionID == ladder.Anchor {
				remark = "the anchor"
			}
		}
		rows = append(rows, []string{
			s.SubmissionID, strconv.Itoa(s.NumBattles), strconv.FormatFloat(s.NumWins, 'f', -1, 64), fmt.Sprintf("%.4f", s.WinRatio), points, remark,
		})
	}
	if err := console.Table(out, []string{"submission_id", "num_battles", "num_wins", "win_ratio", "celo_rating", "95% interval, or why unrated"}, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\nRatings and intervals are relative to %q, at %d. A tie is half a win.\n", ladder.Anchor, rating.AnchorRating)
	return err
}

// storeLadder goes on past a run that cannot be written.
func storeLadder(cmd *cobra.Command, ladder rating.Ladder, dir string, runs []*results.Run) (err error) {
	written := 0
	var otherScale []string
	for _, run := range runs {
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		i := slices.IndexFunc(ladder.Standings, func(s rating.Standing) bool { return s.SubmissionID == run.Record.SubmissionID })
		if i < 0 {
			if run.Record.CeloRating != nil && run.Record.CeloRatingAnchor != ladder.Anchor {
				otherScale = append(otherScale, run.Dir)
			}
			continue
		}
		if refusal := run.Record.CheckMeasured("be rated"); refusal != nil {
			err = errors.Join(err, failure.Input("%w", refusal))
			continue
		}
		switch amendErr := runstore.Amend(run.Dir, func(r *results.Record) { ladder.Standings[i].CopyTo(&r.Quality) }); {
		case amendErr == nil:
			written++
		case errors.Is(amendErr, runstore.ErrRunNotOver):
			warn(cmd, fmt.Sprintf("%s was left as it is: %v; rate again when it is over", run.Dir, amendErr))
		default:
			err = errors.Join(err, fmt.Errorf("%s: %w", run.Dir, amendErr))
		}
	}
	if len(otherScale) > 0 && written > 0 {
		warn(cmd, fmt.Sprintf("runs that are not in the file keep ratings from another anchor, which cannot be compared with these (runs: %d, the first is %s); "+
			"add their battles, or use their --anchor", len(otherScale), otherScale[0]))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "updated %d of the %d runs in %s\n", written, len(runs), console.Plain(dir))
	return err
}
