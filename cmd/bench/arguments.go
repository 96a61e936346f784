package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// explainArguments makes a wrong number of arguments show the usage. Cobra gives only counts, and takes a stray word for a command.
func explainArguments(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		explainArguments(sub)
	}
	check := cmd.Args
	if check == nil || cmd.HasSubCommands() {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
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
