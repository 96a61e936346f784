package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/formats"
	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

var (
	exportFormats = []string{"csv", "json", "markdown", "page", "vllm", "vegeta", "jsonl", "slices"}
	formatAliases = map[string]string{"samples": "jsonl", "md": "markdown"}
)

type exportFlags struct {
	format, file string
	points       []float64
	all          bool
}

func newExportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export RUN... --format FORMAT",
		Short: "Write stored runs in another tool's format",
		Long: `Write stored runs to standard output or a file. RUN is a run's folder or its record.json.

  csv       a row for each point or phase
  slices    CSV with a row for each slice of a run over time
  json      the record; an array for several runs
  markdown  the report's answer and tables
  page      the record as on the Chaiverse submission pages
  vllm      a line for each point, with the keys of vllm bench serve
  vegeta    a result for each request, for vegeta report and vegeta plot
  jsonl     a line for each request (also named samples)

A prediction can be written only as csv, json or markdown, which mark it.`,
		Example: `  bench export runs/* --format csv --out points.csv
  bench export runs/my-model_v1 --format vegeta --point 8 | vegeta report`,
		Args: cobra.MinimumNArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	addStoreFlag(flags)
	flags.StringVar(&f.format, "format", "", strings.Join(exportFormats, ", "))
	flags.Var(newFile(&f.file, "file"), "out", "file to write (default: standard output)")
	flags.Float64SliceVar(&f.points, "point", nil, "vegeta and jsonl: only these batch sizes or rates")
	flags.BoolVar(&f.all, "all", false, "vegeta and jsonl: also warm-up, cool-down and the stress check")
	flags.Lookup("point").DefValue = ""
	_ = cmd.MarkFlagRequired("format")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(exportFormats, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (f *exportFlags) run(cmd *cobra.Command, paths []string) error {
	if own, found := formatAliases[f.format]; found {
		f.format = own
	}
	if !slices.Contains(exportFormats, f.format) {
		return failure.Input("unknown format %q; use one of %s", f.format, strings.Join(exportFormats, ", "))
	}
	runs, err := f.open(cmd, paths)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if run.Record.Predicted && !slices.Contains([]string{"csv", "json", "markdown"}, f.format) {
			return failure.Input("%s is predicted, and a reader of the %s format would take it for measured; use csv, json or markdown", run.Dir, f.format)
		}
	}
	warnOfWarmCaches(cmd, runs)
	prepare := f.figures
	if f.format == "vegeta" || f.format == "jsonl" {
		prepare = f.requests
	}
	write, err := prepare(cmd, runs)
	if err != nil {
		return err
	}
	buffered := func(w io.Writer) error {
		buffer := bufio.NewWriterSize(interruptible{cmd.Context(), w}, 64<<10)
		if err := write(buffer); err != nil {
			return err
		}
		return buffer.Flush()
	}
	if f.file != "" {
		if err := outfile.Write(f.file, buffered); err != nil {
			return fmt.Errorf("%s was not written: %w", f.file, err)
		}
		return nil
	}
	// A reader such as head may leave early.
	if err := buffered(cmd.OutOrStdout()); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

// open also makes sure that the export can be written, and not over what it reads.
func (f *exportFlags) open(cmd *cobra.Command, paths []string) (runs []*results.Run, err error) {
	for _, path := range paths {
		run, err := openRun(cmd, "runs", path)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	if f.file != "" {
		if err := outfile.Check(f.file, inputsBesides("runs", "--out")); err != nil {
			return nil, failure.Input("cannot write --out %s: %w", f.file, err)
		}
	}
	return runs, nil
}

func (f *exportFlags) figures(cmd *cobra.Command, runs []*results.Run) (func(io.Writer) error, error) {
	if f.all || len(f.points) > 0 {
		return nil, failure.Input("--all and --point choose requests, so they need --format vegeta or jsonl")
	}
	var records []*results.Record
	for _, run := range runs {
		records = append(records, &run.Record)
	}
	percentiles := results.AllPercentiles(records...)
	for _, run := range runs {
		r := &run.Record
		if f.format == "slices" && len(r.Slices) == 0 {
			return nil, failure.Input("%s has no slices; a run gets them from --phases, --duration or --slice", run.Dir)
		}
		if (f.format == "vllm" || f.format == "page") && r.HasPhases() {
			return nil, failure.Input("%s has phases, which the %s format cannot hold; use csv, slices or json", run.Dir, f.format)
		}
		if (f.format == "csv" || f.format == "vllm") && !r.Predicted {
			// Another tool's summary is expected to lack some.
			if err := run.AddPercentiles(percentiles...); err != nil && r.Imported == nil {
				warn(cmd, run.Dir+": "+err.Error())
			}
		}
		if f.format == "vllm" && !slices.ContainsFunc(r.Points(), func(p results.Point) bool { return p.Valid }) {
			return nil, failure.Input("%s has no valid point, and the vllm format holds nothing else; use csv or json", run.Dir)
		}
		if f.format == "vllm" || f.format == "page" {
			warnOfInvalid(cmd, run, "left out")
		}
		if f.format == "page" && len(r.Rates) > 0 {
			warn(cmd, run.Dir+": a page has no key for points by request rate, so they are left out; use csv or json")
		}
	}
	return map[string]func(io.Writer) error{
		"csv":      func(w io.Writer) error { return formats.CSV(w, records...) },
		"slices":   func(w io.Writer) error { return formats.SlicesCSV(w, records...) },
		"json":     func(w io.Writer) error { return printRecords(w, runs, len(runs) > 1) },
		"markdown": func(w io.Writer) error { return report.Markdown(w, runs...) },
		"page":     func(w io.Writer) error { return formats.Page(w, records...) },
		"vllm":     func(w io.Writer) error { return formats.VLLM(w, records...) },
	}[f.format], nil
}

func (f *exportFlags) requests(cmd *cobra.Command, runs []*results.Run) (func(io.Writer) error, error) {
	var chosen []formats.Series
	points := 0
	for _, run := range runs {
		if err := formats.KeepPoints(run, f.points); err != nil {
			return nil, err
		}
		series, err := formats.ChooseSeries(run, f.all)
		if err != nil {
			return nil, err
		}
		warnOfInvalid(cmd, run, "included")
		chosen, points = append(chosen, series...), points+len(run.Record.Points())
	}
	if f.format == "jsonl" {
		return func(w io.Writer) error { return formats.Samples(w, chosen) }, nil
	}
	if points > 1 {
		warn(cmd, fmt.Sprintf("vegeta report pools these %d points into one set of figures; pick one with --point", points))
	}
	return func(w io.Writer) error { return formats.Vegeta(w, chosen) }, nil
}

func warnOfInvalid(cmd *cobra.Command, run *results.Run, fate string) {
	for _, point := range run.Record.Points() {
		if !point.Valid && run.Record.HasPhases() {
			warn(cmd, fmt.Sprintf("%s is invalid: %s", run.Dir, point.InvalidReason))
		} else if !point.Valid {
			warn(cmd, fmt.Sprintf("%s: the invalid point at %s is %s: %s", run.Dir, point.Label(), fate, point.InvalidReason))
		}
	}
}

// interruptible lets Ctrl-C end a long export.
type interruptible struct {
	ctx  context.Context
	next io.Writer
}

func (w interruptible) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.next.Write(data)
}
