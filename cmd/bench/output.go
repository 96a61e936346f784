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
	liveview "github.com/servebench/servebench/internal/measure/live"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

// outputFlags are shared by the commands that make runs.
type outputFlags struct {
	dir  string
	json bool
	// metricsAddress is not a scenario's key, since all runs of a command share it.
	metricsAddress string
	// export, if set, writes further files of the runs.
	export func([]*results.Run) error
}

func (o *outputFlags) add(flags *pflag.FlagSet) {
	flags.Var(newFolder(&o.dir, "runs"), "out", "folder to store runs in")
	addStoreFlag(flags)
	flags.BoolVar(&o.json, "json", false, "print the record as JSON instead of the tables")
}

func (o *outputFlags) addMetrics(flags *pflag.FlagSet) {
	flags.StringVar(&o.metricsAddress, "metrics-listen", "", "serve live figures to Prometheus at this `address`: a port on loopback, such as 9090, or HOST:PORT")
}

// watch starts what shows runs while they go on. The caller must stop it.
func (o *outputFlags) watch(cmd *cobra.Command) (options pipeline.Options, stop func(), err error) {
	options = pipeline.Options{OutDir: o.dir, Version: version.String(), Command: append([]string{"bench"}, os.Args[1:]...)}
	if cmd.Flags().Changed("metrics-listen") {
		if options.Exporter, err = liveview.Listen(o.metricsAddress); err != nil {
			return options, nil, failure.Input("--metrics-listen %.80q: %w", o.metricsAddress, err)
		}
		cmd.PrintErrln("metrics: serving " + options.Exporter.URL)
	}
	view := console.New(cmd.ErrOrStderr())
	options.View = view
	return options, func() {
		view.Close()
		options.Exporter.Close()
	}, nil
}

// present shows progress while measure runs, and then whatever it measured, even if it failed.
func (o *outputFlags) present(cmd *cobra.Command, asArray bool, measure func(pipeline.Options) ([]*results.Run, error)) error {
	shared, err := openStore(cmd)
	if err != nil {
		return err
	}
	options, stop, err := o.watch(cmd)
	if err != nil {
		return err
	}
	runs, err := measure(options)
	stop()
	defer keep(cmd, shared, runs...)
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
