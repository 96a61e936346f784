package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/predict"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/scenarios"
)

// addGroup lists the commands under one heading of the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// completeHelp gives cobra's own commands an example, and makes help on an unknown command an error.
func completeHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Example = "  bench help sweep"
	help.Args = func(_ *cobra.Command, names []string) error {
		_, _, err := root.Find(names)
		return err
	}
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = "  bench completion bash > ~/.local/share/bash-completion/completions/bench"
	completion.RunE = func(*cobra.Command, []string) error {
		return failure.Input("name a shell: bash, zsh, fish or powershell")
	}
	for _, shell := range completion.Commands() {
		shell.Example = "  bench completion " + shell.Name()
	}
}

// addCompletions offers the shipped scenarios, and the fixed values of flags whose commands do not offer them.
func addCompletions(root *cobra.Command) {
	values := map[string]func() []string{
		"api": words(strings.Join(loadgen.APINames(), " ")), "output": words("forced natural"), "arrival": words("poisson constant gamma ramp"),
		"inconclusive": words("pass fail"), "lengths": words("uniform normal lognormal"), "gpu": cardNames, "gpus": cardNames,
		"engine": words(strings.Join(predict.Engines, " ")), "quantize": words(strings.Join(predict.Formats, " ")), "kv-cache-dtype": words("auto fp8"),
	}
	for _, cmd := range root.Commands() {
		for flag, list := range values {
			// It fails where the command has no such flag.
			_ = cmd.RegisterFlagCompletionFunc(flag, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
				return list(), cobra.ShellCompDirectiveNoFileComp
			})
		}
		if strings.HasSuffix(cmd.Use, "SCENARIO") {
			cmd.ValidArgsFunction = completeScenario
		}
	}
}

func words(text string) func() []string { return func() []string { return strings.Fields(text) } }

func cardNames() []string {
	_ = cards.Load() // the command will report a broken file
	return cards.Names()
}

// completeScenario lists the files itself, since a shell offers its own only where there is no other choice.
func completeScenario(_ *cobra.Command, _ []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
	files, _ := filepath.Glob("*.y*ml")
	for _, name := range append(scenarios.Shipped(), files...) {
		if strings.HasPrefix(name, typed) {
			choices = append(choices, name)
		}
	}
	return choices, cobra.ShellCompDirectiveDefault
}
