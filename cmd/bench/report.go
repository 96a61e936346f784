package main

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
)

func newReportCommand() *cobra.Command {
	var dir string
	options := report.Options{HourlyPrices: map[string]float64{}, State: runstore.StateOf}
	cmd := &cobra.Command{
		Use:   "report RUN...",
		Short: "Write one report over stored runs",
		Long:  "Write report.html and its charts as PNG and SVG, and print the tables. RUN is a run's folder or its record.json.",
		Example: `  bench report runs/my-model_v1 runs/my-model_v2 --out comparison
  bench report runs/*/ --price a100=1.8 --price h100=2.5 --wanted-rate 40`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			runs := make([]*results.Run, len(paths))
			folders := make([]string, len(paths))
			for i, path := range paths {
				var err error
				if runs[i], err = openRun("runs", path); err != nil {
					return err
				}
				folders[i] = runs[i].Dir
			}
			if err := outfile.CheckReportFolder(dir, folders); err != nil {
				return err
			}
			if err := completePrices(options.HourlyPrices, runs); err != nil {
				return err
			}
			if err := options.Write(dir, runs...); err != nil {
				return err
			}
			printWarnings(cmd.ErrOrStderr(), runs)
			return printTables(cmd.OutOrStdout(), options, runs, dir)
		},
	}
	flags := cmd.Flags()
	flags.Var(newFolder(&dir, "report"), "out", "folder for the report")
	flags.Var(&parsedValue{kind: "name=price", parse: func(text string) (err error) {
		name, price, found := strings.Cut(text, "=")
		if !found {
			return errors.New("write it as a100=1.8")
		}
		options.HourlyPrices[strings.TrimSpace(name)], err = parsePositive(price)
		return err
	}}, "price", "hourly price of one GPU, such as a100=1.8, or of a whole run by its id; repeatable")
	flags.Var(&parsedValue{kind: "number", parse: func(text string) (err error) {
		options.WantedRate, err = parsePositive(text)
		return err
	}}, "wanted-rate", "show how many GPUs it takes to serve this many requests per second")
	return cmd
}

func parsePositive(text string) (float64, error) {
	value, err := parseNumber[float64](text)
	if err == nil && (!(value > 0) || math.IsInf(value, 0)) {
		err = errors.New("it must be above 0")
	}
	return value, err
}

// completePrices refuses a price that fits no run, and adds the user's own cards' prices for runs that have none.
func completePrices(prices map[string]float64, runs []*results.Run) error {
	given := func(run *results.Run, name string) bool {
		return name != "" && (name == run.Record.SubmissionID || strings.EqualFold(name, run.Record.Setup.GPU))
	}
	for name := range prices {
		if !slices.ContainsFunc(runs, func(run *results.Run) bool { return given(run, name) }) {
			return failure.Input("--price: no run has the GPU or id %q; the first has %q", name, cmp.Or(runs[0].Record.Setup.GPU, runs[0].Record.SubmissionID))
		}
	}
	for _, run := range runs {
		priced := run.Record.Setup.HourlyPrice != nil
		for name := range prices {
			priced = priced || given(run, name)
		}
		if card, _ := cards.Lookup(run.Record.Setup.GPU); !priced && card.HourlyPrice > 0 {
			run.Record.Setup.HourlyPrice = &card.HourlyPrice
		}
	}
	return nil
}
