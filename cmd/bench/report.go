package main

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/store"
	"github.com/servebench/servebench/results"
)

func newReportCommand() *cobra.Command {
	var dir string
	var filter runFilter
	var limits limitFlags
	var asJSON bool
	options := report.Options{State: runstore.StateOf}
	cmd := &cobra.Command{
		Use:   "report [RUN...]",
		Short: "Write one report over stored runs",
		Long: "Write report.html and its charts as PNG and SVG, and print the tables. RUN is a run's folder, its record.json or its id.\nWithout any, it takes the store's runs that --tag and --last pick.\n\n" +
			"--slo and --limit judge the stored samples again, in place of all the run's own limits. The run's files stay as they are.",
		Example: `  bench report runs/my-model_v1 runs/my-model_v2 --out comparison
  bench report runs/*/ --price a100=1.8 --price h100=2.5 --wanted-rate 40
  bench report runs/my-model_v1 --limit ttft_p90=200ms --slo 2s`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := checkCapacityFlags(cmd.Flags()); err != nil {
				return err
			}
			runs, err := reportedRuns(cmd, &filter, paths, limits.given(cmd))
			if err != nil {
				return err
			}
			folders := make([]string, len(runs))
			for i, run := range runs {
				folders[i] = run.Dir
			}
			if err := outfile.CheckReportFolder(dir, folders); err != nil {
				return err
			}
			if err := limits.judge(cmd, dir, runs); err != nil {
				return err
			}
			if err := completePrices(options.HourlyPrices, runs); err != nil {
				return err
			}
			if err := options.Write(dir, runs...); err != nil {
				return err
			}
			if len(runs) <= report.Crowd {
				printWarnings(cmd.ErrOrStderr(), runs)
			}
			if asJSON {
				if _, err := options.Plan(runs...); err != nil {
					return err
				}
				warnOfWarmCaches(cmd, runs)
				return printRecords(cmd.OutOrStdout(), runs, true)
			}
			return printTables(cmd.OutOrStdout(), options, runs, dir)
		},
	}
	flags := cmd.Flags()
	filter.add(flags)
	limits.add(flags)
	flags.BoolVar(&asJSON, "json", false, "print the records, as judged, as a JSON array instead of the tables")
	flags.Var(newFolder(&dir, "report"), "out", "folder for the report")
	addCapacityFlags(flags, &options, "one GPU, such as a100=1.8, or of a whole run by its id")
	return cmd
}

// fetchedRuns is the most runs of a store whose samples a report fetches for its charts. More are only ranked and drawn by their records.
const fetchedRuns = 12

var errTooManyRuns = failure.Input("a report takes at most %d runs; name fewer, or pick them from a store with --tag and --last", report.MostRuns)

func reportedRuns(cmd *cobra.Command, filter *runFilter, names []string, needSamples bool) (runs []*results.Run, err error) {
	shared, err := filter.store(cmd, len(names) > 0)
	switch {
	case err != nil:
		return nil, err
	case len(names) > report.MostRuns:
		return nil, errTooManyRuns
	case len(names) > 0:
		runs = make([]*results.Run, len(names))
		err = inParallel(cmd, len(names), func(i int) (err error) {
			runs[i], err = openRun(cmd, "runs", names[i])
			return err
		})
		if err == nil {
			runs = pick(filter, runs, recordOf)
		}
	case shared == nil && len(filter.tags)+filter.last == 0:
		return nil, failure.Input("name the runs, as in bench report runs/*/, or a store with --store")
	default:
		if runs, err = pickedRuns(cmd, shared, *filter); err == nil && shared != nil && (needSamples || len(runs) <= fetchedRuns) {
			err = inParallel(cmd, len(runs), func(i int) error { return shared.Fetch(cmd.Context(), runs[i]) })
		}
	}
	if err == nil && len(runs) == 0 {
		err = failure.Input("no run to report; bench list shows the runs and their tags")
	}
	return runs, err
}

// pickedRuns reads no more records than it takes to refuse them.
func pickedRuns(cmd *cobra.Command, shared *store.Store, filter runFilter) ([]*results.Run, error) {
	if filter.last == 0 || filter.last > report.MostRuns {
		if filter.last = report.MostRuns + 1; shared != nil && len(filter.tags) == 0 {
			if tooMany, err := shared.Exceeds(cmd.Context(), report.MostRuns); err != nil || tooMany {
				return nil, cmp.Or(err, errTooManyRuns)
			}
		}
	}
	runs, _, err := filter.runs(cmd, "runs", false)
	if len(runs) > report.MostRuns {
		return nil, errTooManyRuns
	}
	return runs, err
}

// inParallel returns the error of the first that failed, by number.
func inParallel(cmd *cobra.Command, count int, do func(i int) error) error {
	errs := make([]error, count)
	group, ctx := errgroup.WithContext(cmd.Context())
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error {
			errs[i] = do(i)
			return errs[i]
		})
	}
	_ = group.Wait() // errs has it
	return cmp.Or(cmd.Context().Err(), cmp.Or(errs...))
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
		return name != "" && (name == run.Record.SubmissionID || name == run.Record.ID() || strings.EqualFold(name, run.Record.Setup.GPU))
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
