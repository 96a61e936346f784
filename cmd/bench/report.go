package main

import (
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/report"
	"github.com/servebench/servebench/results"
)

func newReportCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:     "report RUN...",
		Short:   "Write one report over stored runs",
		Long:    "Write report.html and PNG charts, and print the tables. RUN is a run's folder or its record.json.",
		Example: "  bench report runs/my-model_v1 runs/my-model_v2 --out comparison",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			runs := make([]*results.Run, len(paths))
			for i, path := range paths {
				var err error
				if runs[i], err = results.Open(path); err != nil {
					return failure.Input("%w", err)
				}
			}
			if err := report.Write(dir, runs...); err != nil {
				return err
			}
			printWarnings(cmd.ErrOrStderr(), runs)
			return printTables(cmd.OutOrStdout(), runs, dir)
		},
	}
	cmd.Flags().Var(newFolder(&dir, "report"), "out", "folder for the report")
	return cmd
}
