package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helpWidth is the column at which a flag's description wraps.
const helpWidth = 110

// flagGroup is a heading of a command's help, and the names of the flags under it, in order.
type flagGroup struct{ title, names string }

// requestGroups go with addRequestFlags.
var requestGroups = []flagGroup{
	{"Prompts and replies", "input-tokens output-tokens inputs dataset dataset-column mix join-lines input-spread output-spread lengths output shared-prefix prefixes reuse-prompts seed"},
	{"Images, tools and JSON", "images image-size tools tool-choice response-format"},
	{"Sampling", "best-of reward-model temperature top-p top-k min-p presence-penalty frequency-penalty stop"},
	{"Connection", "model api stream timeout header extra-body ca-cert"},
	{"Keeping the run", "name tag gpu store save-replies"},
}

// loadGroups go with addSweepFlags.
var loadGroups = append([]flagGroup{
	{"Load", "slo limit batch-sizes rates requests duration repeats max-failure-rate start arrival burstiness warmup max-in-flight cancel"},
	{"Over time", "phases slice max-outage metrics-listen"},
	{"Search", "precision max-time max-batch-size"},
	{"Traces and conversations", "trace trace-speed trace-start trace-end trace-unit trace-scale trace-max-idle turns think-time session-header"},
}, requestGroups...)

// groupFlags lists a command's flags under headings, the common ones first.
// A flag stands in the first group that names it, or else under "Other flags".
func groupFlags(cmd *cobra.Command, common string, groups ...flagGroup) {
	groups = append([]flagGroup{{"Common flags", common + " help"}}, groups...)
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		cmd.Printf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		listed := map[string]bool{}
		printGroup := func(title string, names []string) {
			section := pflag.NewFlagSet(title, pflag.ContinueOnError)
			section.SortFlags = false
			for _, name := range names {
				if flag := cmd.Flags().Lookup(name); flag != nil && !listed[name] {
					listed[name] = true
					section.AddFlag(flag)
				}
			}
			if section.HasAvailableFlags() {
				cmd.Printf("\n%s:\n%s", title, section.FlagUsagesWrapped(helpWidth))
			}
		}
		for _, group := range groups {
			printGroup(group.title, strings.Fields(group.names))
		}
		var all []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { all = append(all, flag.Name) })
		printGroup("Other flags", all)
		return nil
	})
}
