package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/predict"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// worthMeasuring is how many candidates the scenario has.
const worthMeasuring = 3

func (f *predictFlags) show(cmd *cobra.Command, candidates []predict.Candidate) (err error) {
	runs, cells := make([]*results.Run, len(candidates)), map[*results.Run]*scenarios.Scenario{}
	for i, candidate := range candidates {
		if runs[i] = (&results.Run{Record: candidate.Record}); f.dir != "" {
			if runs[i], err = runfile.Create(f.dir, candidate.Record); err != nil {
				return err
			}
		}
		cells[runs[i]] = candidate.Scenario
	}
	ranked, err := f.options.Plan(runs...)
	if err != nil {
		return err
	}
	measuring, err := measuringScenario(ranked, cells)
	if err != nil {
		return err
	}
	var written []string
	var storeErr error
	if f.dir != "" {
		written, storeErr = f.store(runs, measuring)
	}
	out := cmd.OutOrStdout()
	if f.json {
		return errors.Join(storeErr, printRecords(out, ranked, true))
	}
	printNotes(cmd, ranked[:min(len(ranked), worthMeasuring)])
	err = f.options.Text(out, runs...)
	for _, line := range written {
		fmt.Fprint(out, "\n"+console.Line(line))
	}
	if len(written) > 0 {
		fmt.Fprintln(out)
	}
	if err == nil && measuring != nil {
		_, err = fmt.Fprint(out, "\n"+console.Plain(string(measuring)))
	}
	return errors.Join(storeErr, err)
}

// printNotes gives each warning once. They name their cards themselves.
func printNotes(cmd *cobra.Command, runs []*results.Run) {
	said := map[string]bool{}
	for _, run := range runs {
		for _, warning := range run.Record.Warnings {
			if !said[warning] {
				said[warning] = true
				warn(cmd, warning)
			}
		}
	}
}

// measuringScenario takes the best of those that keep the limits, or else of those that fit. It is nil if none does.
func measuringScenario(ranked []*results.Run, cells map[*results.Run]*scenarios.Scenario) ([]byte, error) {
	var answering, fitting []*scenarios.Scenario
	for _, run := range ranked {
		if run.Record.SLO.Interval != nil {
			answering = append(answering, cells[run])
		} else if run.Record.Prediction.Fits {
			fitting = append(fitting, cells[run])
		}
	}
	best := answering
	if len(best) == 0 {
		best = fitting
	}
	if len(best) == 0 {
		return nil, nil
	}
	text, err := predict.Measuring(best[:min(len(best), worthMeasuring)])
	header := "# To measure the best of these, save this scenario and give it to bench run.\n"
	if model := best[0].Model; filepath.IsAbs(model) {
		if weights, _ := filepath.Glob(filepath.Join(model, "*.safetensors")); len(weights) == 0 {
			header += "# First set model to a repo or folder that has the weights.\n"
		}
	}
	return append([]byte(header), text...), err
}

// store writes the report and the scenario beside the runs, and says where they are.
func (f *predictFlags) store(runs []*results.Run, measuring []byte) (written []string, err error) {
	reportDir := f.dir
	if len(runs) == 1 {
		reportDir = runs[0].Dir
	}
	reportErr := f.options.Write(reportDir, runs...)
	if reportErr == nil {
		written = append(written, "Report: "+filepath.Join(reportDir, "report.html"))
	}
	if measuring == nil {
		return written, reportErr
	}
	// An earlier one may have been edited.
	path := filepath.Join(f.dir, "measure.yaml")
	for n := 2; ; n++ {
		earlier, readErr := os.ReadFile(path)
		if readErr != nil {
			err = outfile.Create(path, measuring)
		}
		if readErr != nil || bytes.Equal(earlier, measuring) {
			break
		}
		path = filepath.Join(f.dir, fmt.Sprintf("measure-%d.yaml", n))
	}
	if err == nil {
		written = append(written, "Scenario: "+path)
	}
	return written, cmp.Or(reportErr, err)
}
