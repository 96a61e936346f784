package main

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"github.com/servebench/servebench/scenarios"
)

// parses checks a command line against the real commands, flags and flag values, and runs nothing.
func parses(line string) error {
	line, _, _ = strings.Cut(line, " > ")
	line, _, _ = strings.Cut(line, " | ")
	args, err := shell.Fields(line, func(name string) string { return map[string]string{"URL": "http://127.0.0.1:8000"}[name] })
	if err != nil {
		return err
	}
	cmd, rest, err := newRootCommand().Find(args[1:])
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			if err := parses(strings.TrimSpace(line)); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand())
}

// A scenario's refusal lists what it takes. For --mode, this also ties the quantizers to the scenario's list of them.
func TestCompletionsAreTheValuesThatAScenarioTakes(t *testing.T) {
	for key, flag := range map[string]string{
		"workload.api": "sweep --api", "workload.output": "sweep --output", "sweep.arrival": "sweep --arrival", "quantize.mode": "quantize --mode",
	} {
		_, err := scenarios.Load("demo", scenarios.Override{Path: "sweep.rates", Value: "1"}, scenarios.Override{Path: key, Value: "zzzzzzzzzzzz"})
		list := regexp.MustCompile(key + `: .*(?:; use |\(all: )([^)\n]+)`).FindStringSubmatch(err.Error())
		if list == nil {
			t.Fatalf("%s: %v", key, err)
		}
		taken := regexp.MustCompile(`, | or `).Split(list[1], -1)

		var out strings.Builder
		execute(t.Context(), append(strings.Fields("__complete "+flag), ""), &out, io.Discard)
		choices, _, _ := strings.Cut(out.String(), ":")
		offered := strings.Fields(choices)
		if slices.Sort(taken); !slices.Equal(slices.Sorted(slices.Values(offered)), taken) {
			t.Errorf("%s offers %v, and %s takes %v", flag, offered, key, taken)
		}
	}
}
