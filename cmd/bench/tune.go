package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/internal/tune"
	"github.com/servebench/servebench/results"
)

type tuneFlags struct {
	sets    []string
	request tune.Request
	output  outputFlags
}

// tuneKeys are the flags that set a key of the scenario's tune section.
var tuneKeys = []string{"max-starts", "max-time", "objective", "rounds"}

func newTuneCommand() *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune SCENARIO",
		Short: "Find the settings that serve more, and confirm the gain",
		Long: `Try a dozen settings of a scenario's server, and confirm the best against the scenario as it is.

The settings come from the scenario's tune section, or else from its engine. The confirmation
starts both servers anew for each round, on top of --max-starts.

Exit codes: 0 whether or not anything better was found, 1 the starting point failed, 2 bad input, 3 not measured.`,
		Example: `  bench tune serving.yaml
  bench tune serving.yaml --objective cost --max-time 2h
  bench tune serving.yaml --set 'tune.args={--max-num-seqs: [32, 64, 128]}'
  bench tune serving.yaml --resume`,
		Args: cobra.RangeArgs(1, 2),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.Int("max-starts", tune.DefaultStarts, "the most trials, with the starting point's")
	flags.String("max-time", "", "stop after this `duration`; the trials end early enough for the confirmation")
	flags.String("objective", results.ObjectiveThroughput, "what to get the most requests for, within the limits: "+strings.Join(results.Objectives, ", "))
	flags.Int("rounds", tune.DefaultRounds, "rounds of the confirmation, which double if they do not decide")
	flags.BoolVar(&f.request.Resume, "resume", false, "continue the scenario's latest tuning, or the one whose folder is named")
	flags.StringArrayVar(&f.sets, "set", nil, "change a key of the scenario, as path=value; repeatable")
	flags.Var(newFolder(&f.output.dir, "runs"), "out", "folder to store the tuning in")
	flags.BoolVar(&f.output.json, "json", false, "print the tuning as JSON instead of the tables")
	return cmd
}

func (f *tuneFlags) run(cmd *cobra.Command, args []string) (err error) {
	var source string
	for _, arg := range args {
		if folder := runPath(f.output.dir, arg); f.request.Resume && f.request.Folder == "" && tune.IsFolder(folder) {
			f.request.Folder = folder
		} else if !f.request.Resume && tune.IsFolder(arg) {
			return failure.Input("%s is a tuning's folder; give --resume to go on with it", arg)
		} else if source == "" {
			source = arg
		} else {
			return failure.Input("name one scenario, and with --resume at most one tuning's folder; %s is neither", arg)
		}
	}
	for _, name := range tuneKeys {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			f.sets = append(f.sets, "tune."+strings.ReplaceAll(name, "-", "_")+"="+flag.Value.String())
		}
	}
	if f.request.Scenario, err = loadScenario(cmp.Or(source, tune.StoredScenario(f.request.Folder)), f.sets); err != nil {
		return err
	}
	options, stop, err := f.output.watch(cmd)
	if err != nil {
		return err
	}
	f.request.Options = options
	tuning, dir, err := tune.Run(cmd.Context(), f.request)
	if stop(); tuning == nil || len(tuning.Trials) == 0 {
		return err
	}
	for _, warning := range tuning.Warnings {
		warn(cmd, warning)
	}
	out := cmd.OutOrStdout()
	if f.output.json {
		return errors.Join(err, printJSON(out, tuning))
	}
	printErr := report.TuningText(out, tuning)
	if printErr == nil {
		_, printErr = fmt.Fprintf(out, "\nReport: %s\n", console.Plain(filepath.Join(dir, "report.html")))
	}
	return errors.Join(err, printErr)
}
