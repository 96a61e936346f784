package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// prepare adapts a command and those below it: whole numbers are decimal, a wrong number of arguments shows the
// usage, and start is called once cobra has accepted the command line.
func prepare(cmd *cobra.Command, start func() error) {
	for _, sub := range cmd.Commands() {
		prepare(sub, start)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if kind := flag.Value.Type(); kind == "int" || kind == "int64" || kind == "uint16" {
			flag.Value = decimalValue{flag.Value}
		}
	})
	run := cmd.RunE
	if run == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := start(); err != nil {
			return err
		}
		return run(cmd, args)
	}
	if cmd.Args != nil && !cmd.HasSubCommands() {
		cmd.Args = withUsage(cmd.Args)
	}
}

// withUsage rewords a refusal of arguments. Cobra gives only counts, and takes a stray word for a command.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) == nil {
			return nil
		}
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		switch len(args) {
		case 0:
			return fmt.Errorf("an argument is missing; the usage is: %s", usage)
		case 1:
			return fmt.Errorf("unexpected argument %q; the usage is: %s", args[0], usage)
		}
		return fmt.Errorf("too many arguments; a list takes commas, and text with spaces takes quotes. The usage is: %s", usage)
	}
}
