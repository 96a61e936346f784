package main

import (
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/predict"
	"github.com/servebench/servebench/results"
)

func (f *predictFlags) show(cmd *cobra.Command, candidates []predict.Candidate) error {
	runs := make([]*results.Run, len(candidates))
	for i, candidate := range candidates {
		runs[i] = &results.Run{Record: candidate.Record}
	}
	if f.json {
		return printRecords(cmd.OutOrStdout(), runs, true)
	}
	return f.options.Text(cmd.OutOrStdout(), runs...)
}
