package main

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
)

func newShowCommand() *cobra.Command {
	var dir string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "show RUN",
		Short:   "Print a stored run's status, stages and figures",
		Example: `  bench show runs/my-model_v2`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := openRun(cmd, dir, args[0])
			if err != nil {
				return err
			}
			recoverKilled(cmd, run)
			out, record := cmd.OutOrStdout(), &run.Record
			if asJSON {
				return printJSON(out, record)
			}
			printWarnings(cmd.ErrOrStderr(), []*results.Run{run})
			if record.Predicted {
				fmt.Fprintln(out, console.Line(record.SubmissionID+": predicted, not measured")+"\n")
				return report.Text(out, run)
			}
			fmt.Fprintln(out, console.Line(fmt.Sprintf("%s: %s, %s", record.SubmissionID, record.Status, cmp.Or(record.Outcome, "not finished"))))
			if labels := labelsOf(record); labels != "" {
				fmt.Fprintln(out, console.Line(record.ID()+": "+labels))
			}
			if from := record.Imported; from != nil {
				fmt.Fprintln(out, console.Line(fmt.Sprintf("Imported from %s: %s", from.Tool, from.File)))
			}
			if d := record.Deployment; d != nil && !d.Removed {
				fmt.Fprintln(out, console.Line(fmt.Sprintf("Service %s in namespace %s of %s: %s", d.Service, d.Namespace, cmp.Or(d.Context, "its cluster"), d.URL)))
			}
			if record.IneligibleReason != "" {
				fmt.Fprintln(out, console.Line("Not eligible for ranking: "+record.IneligibleReason))
			}
			if err := printStatusHistory(out, record.StatusHistory); err != nil {
				return err
			}
			var rows [][]string
			for _, stage := range record.Stages {
				seconds := "-"
				if stage.Seconds != nil {
					seconds = fmt.Sprintf("%.1f", *stage.Seconds)
				}
				rows = append(rows, []string{stage.Name, string(stage.Status), seconds, stage.Reason})
			}
			fmt.Fprintln(out)
			err = console.Table(out, []string{"Stage", "Status", "Seconds", "Reason"}, rows)
			fmt.Fprintln(out)
			return cmp.Or(err, report.Options{Slices: true, State: runstore.StateOf}.Text(out, run))
		},
	}
	cmd.Flags().Var(newFolder(&dir, "runs"), "out", "folder of runs in which to look up the id")
	addStoreFlag(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the record as JSON")
	return cmd
}

func printStatusHistory(out io.Writer, history []results.StatusChange) error {
	if len(history) == 0 {
		return nil
	}
	var rows [][]string
	for _, change := range history {
		rows = append(rows, []string{string(change.Status), change.At.Local().Format(time.DateTime), change.Cause})
	}
	fmt.Fprintln(out)
	return console.Table(out, []string{"Status", "Since", "Cause"}, rows)
}
