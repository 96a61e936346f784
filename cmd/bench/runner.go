package main

import (
	"github.com/servebench/servebench/internal/target/cluster"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/host/version"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/pipeline"
)

// newRunnerCommand is what bench runs in its own pods. It is no part of the stable command line.
func newRunnerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runner", Hidden: true}
	cmd.AddCommand(&cobra.Command{
		Use: "load", Short: "Run the stage that this pod was ordered to", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			view := console.New(cmd.ErrOrStderr())
			defer view.Close()
			return cluster.Work(cmd.Context(), version.String(), view)
		},
	}, &cobra.Command{
		Use: "fetch SOURCE DIR", Short: "Fill a pod's volume with weights", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			view := console.New(cmd.ErrOrStderr())
			defer view.Close()
			return pipeline.FetchInto(cmd.Context(), args[0], args[1], view)
		},
	})
	return cmd
}
