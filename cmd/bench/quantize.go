package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/scenarios"
)

type quantizeFlags struct {
	scenario *scenarios.Scenario
	out      string
	json     bool
}

func newQuantizeCommand() *cobra.Command {
	options := quantizeFlags{scenario: scenarios.Default()}
	cmd := &cobra.Command{
		Use:   "quantize MODEL --mode MODE [--out DIR] [-- COMMAND...]",
		Short: "Quantize a model without a GPU or Python, and publish it",
		Long: `Quantize a Hub repo or a folder.

fp8, fp8-block, int8 and int4 write compressed-tensors checkpoints for vLLM and SGLang.
q8_0, f16 and llama-quantize's types, such as q4_k_m, write GGUF for llama.cpp.
none copies the model, and command runs the program that follows --.`,
		Example: `  bench quantize mistralai/Mistral-Small-24B-Instruct-2501 --mode fp8 --out mistral-fp8
  bench quantize ./my-model --mode int4 --ignore 're:.*down_proj' --s3 s3://models/bench
  bench quantize ./my-model --mode command --out gptq -- python gptq.py {input} {output}`,
		Args: cobra.MinimumNArgs(1),
		RunE: options.run,
	}
	s, flags := options.scenario, cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.Quantize.Mode, "mode", "", "fp8, fp8-block, int8, int4, a GGUF type, command or none")
	_ = cmd.MarkFlagRequired("mode")
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(quantize.Modes(), cobra.ShellCompDirectiveNoFileComp))
	flags.Var(newFolder(&options.out, ""), "out", "new folder for the result (default: the cache)")
	flags.StringArrayVar(&s.Quantize.Ignore, "ignore", nil, "extra module to leave unquantized, or re:PATTERN; repeatable")
	flags.StringVar(&s.Revision, "revision", "", "branch, tag or commit of a Hub repo (default main)")
	flags.StringVar(&s.Publish.S3, "s3", "", "publish to s3://bucket/prefix")
	flags.StringVar(&s.Publish.Hub, "hub", "", "publish to this organization on the Hub")
	flags.BoolVar(&s.Publish.Public, "public", false, "make a new Hub repo visible to everyone")
	flags.BoolVar(&options.json, "json", false, "print the result, with every layer's error, as JSON")
	return cmd
}

func (f *quantizeFlags) run(cmd *cobra.Command, args []string) error {
	s := f.scenario
	if len(args) > 1 && cmd.ArgsLenAtDash() != 1 {
		return failure.Input("name one model; a command goes after --")
	}
	s.Model, s.Quantize.Command, s.Quantize.Mode = args[0], args[1:], strings.ToLower(s.Quantize.Mode)
	// The limit keeps the collector from doubling what the headers of 100,000 experts take.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(200 << 20)
	}
	if _, err := os.Stat(s.Model); err == nil || strings.HasPrefix(s.Model, ".") {
		s.Model, _ = filepath.Abs(s.Model)
	}
	if _, err := (quantize.Job{SourceID: s.Model, Mode: s.Quantize.Mode}).Key(); err != nil {
		return err
	}
	// llama-quantize prints a line for each tensor; if it fails, the error has its last ones.
	log := io.Discard
	if s.Quantize.Mode == "command" {
		log = cmd.ErrOrStderr()
	}
	view := console.New(cmd.ErrOrStderr())
	result, err := pipeline.Quantize(cmd.Context(), s, f.out, log, view)
	view.Close()
	if result == nil {
		return err
	}
	for _, warning := range result.Warnings {
		warn(cmd, warning)
	}
	if f.json {
		return cmp.Or(err, printJSON(cmd.OutOrStdout(), result))
	}
	return cmp.Or(err, printQuantized(cmd.OutOrStdout(), result))
}

func printQuantized(out io.Writer, result *pipeline.Quantized) error {
	const shown = 5
	if worst := result.Worst(len(result.Layers)); len(worst) > 0 {
		var rows [][]string
		for _, layer := range worst[:min(shown, len(worst))] {
			rows = append(rows, []string{layer.Name, fmt.Sprintf("%.2f%%", 100*layer.Error)})
		}
		if err := console.Table(out, []string{"Worst layers", "Relative error"}, rows); err != nil {
			return err
		}
		fmt.Fprintf(out, "\nQuantized %d layers, with a median error of %.2f%%; %s lists them all.\n",
			len(worst), 100*worst[len(worst)/2].Error, quantize.ReceiptName)
		fmt.Fprintln(out, console.Plain("Left as they are: "+strings.Join(result.Ignore, " ")))
	}
	sizes := fmt.Sprintf("%s to %s", humanize.Bytes(uint64(result.SourceBytes)), humanize.Bytes(uint64(result.Bytes)))
	if saved := result.SourceBytes - result.Bytes; saved > 0 {
		sizes += fmt.Sprintf(", %.0f%% saved", 100*float64(saved)/float64(result.SourceBytes))
	}
	lines := []string{"Weights: " + sizes, "Model: " + result.Path}
	for _, place := range result.Published {
		lines = append(lines, "Published: "+place)
	}
	_, err := fmt.Fprintln(out, console.Plain(strings.Join(lines, "\n")))
	return err
}
