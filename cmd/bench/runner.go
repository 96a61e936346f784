package main

import (
	"os"
	"time"

	"github.com/servebench/servebench/internal/target/cluster"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/host/version"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/target/remote"
)

// newRunnerCommand is what bench runs in its own pods, and on the hosts of targets ssh and slurm. It is no part of the stable command line.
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
	}, &cobra.Command{
		Use: "link", Short: "Serve this folder to the bench at the other end of standard input", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return remote.Serve(os.Stdin, cmd.OutOrStdout()) },
	}, &cobra.Command{
		Use: "check", Short: "Check this machine against the order on standard input", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			order, err := remote.ReadOrder(cmd.InOrStdin())
			if err != nil {
				return err
			}
			return pipeline.CheckMachine(cmd.Context(), order)
		},
	}, &cobra.Command{
		Use: "work FOLDER LEASE", Short: "Take the steps of the run that is posted in a folder", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			lease, err := time.ParseDuration(args[1])
			if err != nil {
				return err
			}
			return remote.Work(cmd.Context(), args[0], lease, pipeline.Hire)
		},
	})
	return cmd
}
