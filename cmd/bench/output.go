package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/version"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

// outputFlags are shared by the commands that make runs.
type outputFlags struct {
	dir  string
	json bool
	// export, if set, writes further files of the runs.
	export func([]*results.Run) error
}

func (o *outputFlags) add(flags *pflag.FlagSet) {
	flags.Var(newFolder(&o.dir, "runs"), "out", "folder to store runs in")
	flags.BoolVar(&o.json, "json", false, "print the record as JSON instead of the tables")
}

func (o *outputFlags) pipelineOptions(view progress.View) pipeline.Options {
	return pipeline.Options{OutDir: o.dir, Version: version.String(), Command: append([]string{"bench"}, os.Args[1:]...), View: view}
}

// present shows progress while measure runs, and then whatever it measured, even if it failed.
func (o *outputFlags) present(cmd *cobra.Command, asArray bool, measure func(pipeline.Options) ([]*results.Run, error)) error {
	view := console.New(cmd.ErrOrStderr())
	runs, err := measure(o.pipelineOptions(view))
	view.Close()
	if len(runs) == 0 {
		return err
	}
	printWarnings(cmd.ErrOrStderr(), runs)
	printErr := o.print(cmd, runs, asArray)
	if o.export != nil {
		printErr = errors.Join(printErr, o.export(runs))
	}
	if printErr != nil {
		// A failed model must not hide that the output was lost.
		if exitCode(err) == exitModelFailed {
			return fmt.Errorf("%s\n%w", err.Error(), printErr)
		}
		return errors.Join(err, printErr)
	}
	return err
}

func (o *outputFlags) print(cmd *cobra.Command, runs []*results.Run, asArray bool) error {
	reportDir, out := runs[0].Dir, cmd.OutOrStdout()
	var reportErr error
	if len(runs) > 1 {
		reportDir = o.dir
		// Nobody asked for this report, so a file that is in its way fails nothing.
		if reportErr = report.Write(reportDir, runs...); errors.Is(reportErr, failure.ErrInput) {
			warn(cmd, reportErr.Error()+", with bench report --out")
			reportDir, reportErr = runs[0].Dir, nil
		}
	}
	if o.json {
		warnOfWarmCaches(cmd, runs)
		return errors.Join(reportErr, printRecords(out, runs, asArray))
	}
	if reportErr != nil {
		return errors.Join(reportErr, report.Text(out, runs...))
	}
	// A run that measured nothing has only its error to show.
	for _, run := range runs {
		if len(run.Record.Stress)+len(run.Record.Points())+len(run.Record.Slices) > 0 || run.Record.FamilyFriendlyScore != nil || run.Record.Fidelity != nil {
			return printTables(out, report.Options{}, runs, reportDir)
		}
	}
	return nil
}

func printTables(out io.Writer, options report.Options, runs []*results.Run, reportDir string) error {
	if err := options.Text(out, runs...); err != nil {
		return err
	}
	page := filepath.Join(reportDir, "report.html")
	if _, err := os.Stat(page); errors.Is(err, fs.ErrNotExist) {
		return nil // the run's own error says why
	}
	_, err := fmt.Fprintf(out, "\nReport: %s\n", console.Plain(page))
	return err
}

func printRecords(out io.Writer, runs []*results.Run, asArray bool) error {
	records := make([]results.Record, len(runs))
	for i, run := range runs {
		records[i] = run.Record
	}
	if asArray {
		return printJSON(out, records)
	}
	return printJSON(out, records[0])
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
