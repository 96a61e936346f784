package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/version"
	"github.com/servebench/servebench/internal/predict"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/scenarios"
)

// predictedSweepFlags are those of sweep that a prediction follows.
const predictedSweepFlags = "input-tokens output-tokens input-spread output-spread lengths best-of batch-sizes rates arrival max-batch-size max-in-flight slo limit timeout"

type predictFlags struct {
	question predict.Question
	sweep    predict.Sweep
	load     *attachFlags
	options  report.Options
	sets     []string
	run, dir string
	json     bool
}

func newPredictCommand() *cobra.Command {
	f := new(predictFlags)
	cmd := &cobra.Command{
		Use:   "predict MODEL|SCENARIO",
		Short: "Predict which GPUs, and how many, would serve a model",
		Long: `Predict what each GPU, count and format would serve within your limits, from the model's
config.json alone. Every figure has a range, and the output ends with a scenario that
measures the best candidates.

MODEL is a Hub repo, a folder that holds config.json, or that file. A SCENARIO also gives
the GPUs, variants, engine arguments, lengths, loads and limits; flags override it.`,
		Example: `  bench predict Qwen/Qwen3-32B --input-tokens 2000 --output-tokens 300 --slo 10s
  bench predict Qwen/Qwen3-32B --gpus a100,h100 --price a100=1.8 --price h100=2.5 --wanted-rate 40
  bench predict mistral-24b --gpus h100 --batch-sizes 1,8,32
  bench predict Qwen/Qwen3-32B --calibrate runs/qwen-qwen3-32b_v1 --input-tokens 8000`,
		Args: cobra.ExactArgs(1),
		RunE: f.predict,
	}
	q, flags := &f.question, cmd.Flags()
	f.load = newScenarioFlags(cmd)
	all := pflag.NewFlagSet("sweep", pflag.ContinueOnError)
	f.load.addSweepFlags(all)
	for name := range strings.FieldsSeq(predictedSweepFlags) {
		flags.AddFlag(all.Lookup(name))
	}
	maps.DeleteFunc(f.load.flagOf, func(_, name string) bool { return flags.Lookup(name) == nil })
	for name, usage := range map[string]string{
		"input-tokens": "mean tokens in a prompt", "output-tokens": "mean tokens in a reply", "arrival": "how requests arrive with --rates: poisson, constant or gamma (default poisson)",
		"batch-sizes": "numbers of concurrent requests to predict, such as 1,8,32, or auto", "max-batch-size": "largest batch size to try (default: all that the server runs at once)",
		"limit": "limit on latency, ttft or tpot, such as tpot_mean=50ms; a percentile such as ttft_p90 is taken as a stated multiple of the mean; repeatable",
	} {
		flags.Lookup(name).Usage = usage
	}
	flags.Lookup("max-batch-size").DefValue = "0"
	flags.Var(newNames(&q.Cards), "gpus", "GPUs to try, such as a100,h100; bench gpu lists them (default: the scenario's, or all)")
	flags.Var(newLevels(&q.Counts, ""), "gpu-count", "numbers of GPUs that serve the model together (default: the scenario's, or 1,2,4,8)")
	flags.Var(newNames(&q.Formats), "quantize", "formats of the weights to try: "+strings.Join(predict.Formats, ", ")+" (default: the scenario's, or none,fp8)")
	flags.StringVar(&q.Engine, "engine", "", "vllm or sglang (default: the scenario's, or vllm)")
	flags.Var(newChoice(&q.KVCache, "auto", "fp8"), "kv-cache-dtype", "type of the KV cache: auto for 16 bits, or fp8 (default: as deploy.args says, or auto)")
	flags.StringArrayVar(&f.sets, "set", nil, "change a key of the scenario, as path=value; repeatable")
	addCapacityFlags(flags, &f.options, "one GPU, such as a100=1.8")
	flags.StringVar(&f.run, "calibrate", "", "refit on this measured `run`: its folder, record or id")
	flags.StringVar(&f.sweep.Model, "calibrate-model", "", "Hub repo or folder of the `model` that the run measured, if it has another name than MODEL")
	flags.Func("calibrate-gpu", "the run's `card`, such as h100, or h100:2 for two, if its record does not say", f.setSweepGPU)
	flags.Var(newChoice(&f.sweep.Format, predict.Formats...), "calibrate-quantize", "format of the run's weights, if its record does not say")
	addStoreFlag(flags)
	flags.Var(newFolder(&f.dir, ""), "out", "also store the records as runs in this folder, with a report and the scenario")
	flags.BoolVar(&f.json, "json", false, "print the records as a JSON array instead of the tables")
	groupFlags(cmd, "gpus gpu-count quantize input-tokens output-tokens slo limit price wanted-rate out json",
		flagGroup{"Capacity plan", "headroom spares"}, flagGroup{"Server", "engine kv-cache-dtype set"}, flagGroup{"Load", predictedSweepFlags},
		flagGroup{"Calibration", "calibrate calibrate-model calibrate-gpu calibrate-quantize store"})
	return cmd
}

// newNames reads a list with commas, and adds to it when the flag is repeated.
func newNames(target *[]string) pflag.Value {
	return &parsedValue{kind: "list", parse: func(text string) error {
		for name := range strings.SplitSeq(strings.ToLower(text), ",") {
			*target = append(*target, strings.TrimSpace(name))
		}
		return nil
	}}
}

func newChoice(target *string, choices ...string) pflag.Value {
	return &parsedValue{kind: "name", parse: func(text string) error {
		if *target = strings.ToLower(text); !slices.Contains(choices, *target) {
			return errors.New("give one of " + strings.Join(choices, ", "))
		}
		return nil
	}}
}

func (f *predictFlags) setSweepGPU(text string) (err error) {
	card, count, counted := strings.Cut(text, ":")
	if f.sweep.Card = card; counted {
		if f.sweep.Count, err = parseNumber[int](count); err == nil && (f.sweep.Count < 1 || f.sweep.Count > 1024) {
			return errors.New("the count must be from 1 to 1024")
		}
	}
	return err
}

func (f *predictFlags) predict(cmd *cobra.Command, args []string) (err error) {
	q := f.question
	q.Engine, q.Version, q.Command, q.Log = strings.ToLower(q.Engine), version.String(), append([]string{"bench"}, os.Args[1:]...), warningLog(cmd)
	// The records hold the prices, so that a later report has them too.
	q.Prices, f.options.HourlyPrices = f.options.HourlyPrices, nil
	if err := checkCapacityFlags(cmd.Flags()); err != nil {
		return err
	}
	if slices.ContainsFunc(q.Counts, func(count int) bool { return count < 1 || count > 1024 }) {
		return failure.Input("--gpu-count: each must be from 1 to 1024")
	}
	if q.Scenario, q.AnyFormat, err = f.scenario(cmd.Flags(), args[0]); err != nil {
		return f.load.inFlagTerms(err)
	}
	if cmd.Flags().Changed("calibrate") {
		run, err := openRun(cmd, "runs", f.run)
		if err != nil {
			return fmt.Errorf("--calibrate: %w", err)
		}
		f.sweep.Record, f.sweep.Model, q.Sweep = &run.Record, localModel(f.sweep.Model), &f.sweep
	} else if f.sweep != (predict.Sweep{}) {
		return failure.Input("--calibrate-model, --calibrate-gpu and --calibrate-quantize describe a run; name it with --calibrate")
	}
	candidates, err := predict.All(cmd.Context(), q)
	if err != nil {
		return f.load.inFlagTerms(err)
	}
	return f.show(cmd, candidates)
}

// localModel makes a path absolute, which is how the rest tells it from a Hub repo.
func localModel(name string) string {
	if _, err := os.Stat(name); err == nil || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".json") {
		if full, err := filepath.Abs(name); err == nil {
			return full
		}
	}
	return name
}

// isScenario tells one from a model. A folder may share a shipped scenario's name, and a JSON file is a model's config.
func isScenario(source string) bool {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return slices.Contains(scenarios.Shipped(), source) || strings.HasSuffix(source, ".yaml") || strings.HasSuffix(source, ".yml")
	case info.IsDir():
		_, err := os.Stat(filepath.Join(source, "config.json"))
		return err != nil && slices.Contains(scenarios.Shipped(), source)
	}
	return !slices.Contains([]string{".json", ".gguf", ".safetensors"}, strings.ToLower(filepath.Ext(source)))
}

// scenario is the named one, or one for the named model, with the flags' changes. anyFormat says that nothing has chosen a format.
func (f *predictFlags) scenario(flags *pflag.FlagSet, source string) (s *scenarios.Scenario, anyFormat bool, err error) {
	sets, setsErr := parseSets(f.sets)
	changes, err := f.load.overrides(flags)
	if err := errors.Join(setsErr, err); err != nil {
		return nil, false, err
	}
	if changes = append(sets, changes...); isScenario(source) {
		s, err = scenarios.Load(source, changes...)
		return s, false, err
	}
	s = scenarios.Default()
	s.Model, s.Deploy.Target, s.Deploy.Engine = localModel(source), kind.Local, predict.Engines[0]
	if filepath.Base(s.Model) == "config.json" && filepath.IsAbs(s.Model) {
		s.Model = filepath.Dir(s.Model)
	}
	s, err = s.With(changes...)
	return s, !slices.ContainsFunc(sets, func(o scenarios.Override) bool { return strings.HasPrefix(o.Path, "quantize") }), err
}
