package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/results"
)

func newPlanCommand() *cobra.Command {
	var sets []string
	var asJSON, keep bool
	cmd := &cobra.Command{
		Use:   "plan SCENARIO",
		Short: "Check that a scenario can run, and that its model fits each GPU",
		Long: `Make every check that a run makes before it starts, and estimate from the model's
configuration whether it fits each GPU and what it would serve, as bench predict does.
It downloads no weights and deploys nothing.`,
		Example: `  bench plan mistral-24b --set deploy.kubernetes.bucket=s3://models/bench`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scenario, err := loadScenario(args[0], sets)
			if err != nil {
				return err
			}
			view := console.New(cmd.ErrOrStderr())
			plans, err := pipeline.Check(cmd.Context(), scenario, pipeline.Options{Keep: keep, View: view})
			if view.Close(); asJSON && plans != nil {
				return cmp.Or(err, printJSON(cmd.OutOrStdout(), plans))
			}
			return cmp.Or(err, printPlans(cmd.OutOrStdout(), plans))
		},
	}
	cmd.Flags().StringArrayVar(&sets, "set", nil, "change a key of the scenario, as path=value; repeatable")
	cmd.Flags().BoolVar(&keep, "keep", false, "also check what bench run --keep needs: room for a second service")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array instead of the table")
	return cmd
}

func printPlans(out io.Writer, plans []pipeline.Planned) error {
	var rows [][]string
	header := []string{"Run", "Mode", "Weights", "KV a request", "Usable", "Fits", "Largest batch", "Can start"}
	predicts := slices.ContainsFunc(plans, func(plan pipeline.Planned) bool { return plan.Predicted != nil })
	if predicts {
		header = append(header, "Predicted requests/s (range)")
	}
	for _, plan := range plans {
		row := []string{cmp.Or(plan.Label, "the run"), plan.Mode, "-", "-", "-", "-", "-", "yes"}
		if plan.Fits != nil {
			size := func(bytes *int64) string { return humanize.IBytes(uint64(*bytes)) }
			copy(row[2:], []string{size(plan.WeightBytes), size(plan.KVBytesPerRequest), size(plan.UsableBytes), yesNo(*plan.Fits), fmt.Sprint(*plan.LargestBatch)})
		}
		row[7] = yesNo(len(plan.Problems) == 0)
		if predicts {
			row = append(row, predictedAnswer(plan.Predicted))
		}
		rows = append(rows, row)
	}
	err := console.Table(out, header, rows)
	printFindings(out, plans)
	return err
}

func predictedAnswer(answer *results.SLO) string {
	switch {
	case answer == nil:
		return "-"
	case answer.Interval == nil:
		return "none within the limits"
	case answer.Throughput == nil:
		return fmt.Sprintf("at least %.2f (%.2f to %.2f)", *answer.AtLeast, answer.Interval[0], answer.Interval[1])
	}
	return fmt.Sprintf("%.2f (%.2f to %.2f)", *answer.Throughput, answer.Interval[0], answer.Interval[1])
}

// printFindings gives each problem and warning once, and names its runs unless all have it.
func printFindings(out io.Writer, plans []pipeline.Planned) {
	type finding struct{ kind, text string }
	var inOrder []finding
	runsWith := map[finding][]string{}
	note := func(kind string, texts []string, label string) {
		for _, text := range texts {
			found := finding{kind, text}
			if runsWith[found] = append(runsWith[found], label); len(runsWith[found]) == 1 {
				inOrder = append(inOrder, found)
			}
		}
	}
	for _, plan := range plans {
		note("problem", plan.Problems, plan.Label)
		note("warning", plan.Warnings, plan.Label)
		note("predicted range", plan.Doubts, plan.Label)
	}
	for _, found := range inOrder {
		where := ""
		if len(runsWith[found]) < len(plans) {
			where = " (" + strings.Join(runsWith[found], ", ") + ")"
		}
		fmt.Fprintln(out, console.Plain(found.kind+where+": "+found.text))
	}
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
