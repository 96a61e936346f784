package main

import (
	_ "embed"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/io/outfile"
)

//go:embed init.yaml
var firstScenario []byte

func newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [FILE]",
		Short:   "Write a commented scenario to start from",
		Long:    "Write a commented scenario, which runs on the simulator as it is. FILE is scenario.yaml by default, and is never replaced.",
		Example: "  bench init\n  bench init mistral.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := append(args, "scenario.yaml")[0]
			if err := outfile.Create(path, firstScenario); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Edit it, and then: bench run %[1]s\n", console.Plain(path))
			return err
		},
	}
}
