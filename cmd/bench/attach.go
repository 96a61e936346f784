package main

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// attachFlags are shared by the commands that load a server that is already running.
// They fill a scenario, so that there is one validation and one request path.
type attachFlags struct {
	scenario       *scenarios.Scenario
	output         outputFlags
	urls, headers  []string
	extraBody, mix string
	// flagOf names the flag behind each scenario key, for error messages.
	flagOf map[string]string
}

// flagAliases are the names that users know from vllm bench serve.
var flagAliases = map[string]string{"base-url": "url", "num-prompts": "requests", "request-rate": "rates"}

// newScenarioFlags has no flags yet.
func newScenarioFlags(cmd *cobra.Command) *attachFlags {
	a := &attachFlags{scenario: scenarios.Default(), flagOf: map[string]string{}}
	flags := cmd.Flags()
	a.scenario.Deploy.Target = kind.Attach
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if own, found := flagAliases[name]; found {
			name = own
		}
		return pflag.NormalizedName(name)
	})
	return a
}

func newAttachFlags(cmd *cobra.Command) *attachFlags {
	a, flags := newScenarioFlags(cmd), cmd.Flags()
	flags.StringArrayVar(&a.urls, a.key("url", "deploy.url"), nil, "server's URL, with or without /v1; repeat it for replicas. The API key comes from BENCH_API_KEY")
	a.key("url", "deploy.replicas")
	_ = cmd.MarkFlagRequired("url")
	return a
}

// key records which scenario key a flag sets, and returns the flag's name.
func (a *attachFlags) key(flag, path string) string {
	a.flagOf[path] = flag
	return flag
}

// addRequestFlags adds the flags that shape each request, and those for the output.
func (a *attachFlags) addRequestFlags(flags *pflag.FlagSet) {
	workload, params := &a.scenario.Workload, &a.scenario.GenerationParams
	flags.StringVar(&a.scenario.Model, a.key("model", "model"), "", "model name to request (default: the first that the server lists)")
	flags.StringVar(&workload.API, a.key("api", "workload.api"), "", "API to call: completions, chat, responses, messages, embeddings, rerank or predict (default completions)")
	flags.IntVar(&workload.Inputs, a.key("inputs", "workload.inputs"), 0, "texts to embed, or documents to rank, in each request; each has --input-tokens (default 1)")
	flags.BoolVar(&workload.Stream, a.key("stream", "workload.stream"), workload.Stream, "stream the replies; with --stream=false, TTFT, TPOT and ITL are not measured")
	flags.IntVar(&params.MaxInputTokens, a.key("input-tokens", "generation_params.max_input_tokens"), params.MaxInputTokens, "tokens in each prompt; with --dataset, the maximum")
	flags.IntVar(&params.MaxOutputTokens, a.key("output-tokens", "generation_params.max_output_tokens"), params.MaxOutputTokens, "tokens in each reply; with natural output, the maximum")
	flags.IntVar(&params.BestOf, a.key("best-of", "generation_params.best_of"), params.BestOf, "replies sampled for each request")
	flags.StringVar(&a.scenario.RewardModel.URL, a.key("reward-model", "reward_model.url"), "",
		"URL of a /classify, /score or /rerank route that picks the best reply; its key comes from BENCH_REWARD_API_KEY")
	flags.StringVar(&workload.Dataset, a.key("dataset", "workload.dataset"), "", "file of prompts, or hf:ORG/NAME[:CONFIG][:SPLIT] for a Hub dataset (default: synthetic prompts)")
	flags.StringVar(&workload.DatasetColumn, a.key("dataset-column", "workload.dataset_column"), "", "the dataset's column that holds the prompt (default: found by its name)")
	flags.StringVar(&a.mix, a.key("mix", "workload.mix"), "", "YAML file that lists classes of requests to send together, as workload.mix does")
	flags.BoolVar(&workload.JoinLines, a.key("join-lines", "workload.join_lines"), false, "join the dataset's lines into prompts of --input-tokens")
	flags.StringVar(&workload.Output, a.key("output", "workload.output"), "", "reply length: forced is exactly --output-tokens, natural lets the model stop (default: natural with --dataset, --tools or --response-format, else forced)")
	flags.Int64Var(&workload.Seed, a.key("seed", "workload.seed"), workload.Seed, "random seed for the prompts")
	flags.StringArrayVar(&a.headers, a.key("header", "workload.headers"), nil, `extra header, as "Name: value"; repeatable`)

	flags.StringVar(&a.extraBody, a.key("extra-body", "workload.extra_body"), "", "JSON object of extra request fields; a null value removes that field")
	flags.StringVar(&a.scenario.Deploy.CACert, a.key("ca-cert", "deploy.ca_cert"), "", "PEM file of a private certificate authority")
	flags.Float64Var(&workload.InputSpread, a.key("input-spread", "workload.input_spread"), 0, "vary prompt lengths: 0.2 is up to 20% shorter or longer")
	flags.Float64Var(&workload.OutputSpread, a.key("output-spread", "workload.output_spread"), 0, "vary reply lengths: 0.2 is up to 20% shorter or longer")
	flags.IntVar(&workload.SharedPrefix, a.key("shared-prefix", "workload.shared_prefix"), 0, "length in tokens of a prefix that all prompts share")
	flags.IntVar(&workload.Prefixes, a.key("prefixes", "workload.prefixes"), 0, "number of different shared prefixes, of which each prompt takes one (default 1)")
	flags.StringVar(&workload.Lengths, a.key("lengths", "workload.lengths"), "", "uniform, normal or lognormal; for the last two a spread is the standard deviation over the mean (default uniform)")
	flags.BoolVar(&workload.ReusePrompts, a.key("reuse-prompts", "workload.reuse_prompts"), false, "send identical prompts in every run, so the server's prefix cache can hit")

	const unsent = " (default: not sent)"
	flags.Var(newOptional(&params.Temperature), a.key("temperature", "generation_params.temperature"), "sampling temperature"+unsent)
	flags.Var(newOptional(&params.TopP), a.key("top-p", "generation_params.top_p"), "nucleus sampling"+unsent)
	flags.Var(newOptional(&params.TopK), a.key("top-k", "generation_params.top_k"), "top-k sampling"+unsent)
	flags.Var(newOptional(&params.MinP), a.key("min-p", "generation_params.min_p"), "min-p sampling"+unsent)
	flags.Var(newOptional(&params.PresencePenalty), a.key("presence-penalty", "generation_params.presence_penalty"), "presence penalty"+unsent)
	flags.Var(newOptional(&params.FrequencyPenalty), a.key("frequency-penalty", "generation_params.frequency_penalty"), "frequency penalty"+unsent)
	flags.StringArrayVar(&params.StoppingWords, a.key("stop", "generation_params.stopping_words"), nil, "stop sequence, sent only with natural output; repeatable")
	flags.StringVar(&a.scenario.Name, a.key("name", "name"), "", "name of the run, as a scenario has one")
	flags.Var(newTags(&a.scenario.Tags), a.key("tag", "tags"), tagUsage)
	flags.Func(a.key("gpu", "deploy.gpus"), "the server's `card`, such as a100, or a100:2 for two; bench gpu lists the names", a.setGPU)
	a.addContentFlags(flags)
	a.output.add(flags)
}

func (a *attachFlags) setGPU(text string) (err error) {
	card, count, counted := strings.Cut(text, ":")
	gpu := scenarios.GPU{Card: card}
	if counted {
		gpu.Count, err = parseNumber[int](count)
	}
	a.scenario.Deploy.GPUs = []scenarios.GPU{gpu}
	return err
}

// complete puts into the scenario what the flags do not set directly.
func (a *attachFlags) complete(flags *pflag.FlagSet) (err error) {
	if a.scenario.Workload.Headers, err = parseHeaders(a.headers); err != nil {
		return failure.Input("%w", err)
	}
	if a.scenario.Workload.ExtraBody, err = parseExtraBody(a.extraBody); err != nil {
		return failure.Input("%w", err)
	}
	// In the scenario that flags fill, a zero cannot be told from a key that was left out.
	workload := a.scenario.Workload
	for name, zero := range map[string]bool{"trace-scale": workload.TraceScale == 0, "trace-max-idle": workload.TraceMaxIdle == 0} {
		if zero && flags.Changed(name) {
			return failure.Input("--%s: must be above 0; give a small value, or leave it out for the default", name)
		}
	}
	if a.mix != "" {
		if err := a.scenario.ReadMix(a.mix); err != nil {
			return err
		}
	}
	ownLimits := slices.ContainsFunc(a.scenario.Workload.Mix, func(class scenarios.Class) bool { return len(class.Limits) > 0 })
	if sweep := &a.scenario.Sweep; (len(sweep.Limits) > 0 || ownLimits) && !flags.Changed("slo") {
		sweep.SLO = 0
	}
	return nil
}

// overrides are the flags that were given, as changes to another scenario.
func (a *attachFlags) overrides(flags *pflag.FlagSet) (overrides []scenarios.Override, err error) {
	if err := a.complete(flags); err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(a.flagOf)) {
		if override, known := a.scenario.OverrideOf(path); known && (flags.Changed(a.flagOf[path]) || path == "sweep.slo" && a.scenario.Sweep.SLO == 0) {
			overrides = append(overrides, override)
		}
	}
	return overrides, nil
}

func (a *attachFlags) run(cmd *cobra.Command, _ []string) error {
	if err := a.complete(cmd.Flags()); err != nil {
		return err
	}
	urls := splitURLs(a.urls)
	a.scenario.Deploy.URL, a.scenario.Deploy.Replicas = urls[0], urls[1:]
	if _, err := a.scenario.Expand(); err != nil {
		return a.inFlagTerms(err)
	}
	return a.output.present(cmd, false, func(options pipeline.Options) ([]*results.Run, error) {
		return pipeline.Run(cmd.Context(), a.scenario, options)
	})
}

// inFlagTerms rewrites the scenario's keys in an error as the flags that set them.
func (a *attachFlags) inFlagTerms(err error) error {
	problems, ok := errors.AsType[scenarios.Problems](err)
	if !ok {
		return err
	}
	key := regexp.MustCompile(`\b[a-z_]+(\.[a-z_]+)+`)
	asFlag := func(path string) string {
		if flag, found := a.flagOf[path]; found {
			return "--" + flag
		}
		return path
	}
	for i, problem := range problems {
		if problem.Line > 0 {
			continue // it is in the file of a mix
		}
		if flag := asFlag(cmp.Or(key.FindString(problem.Path), problem.Path)); strings.HasPrefix(flag, "--") {
			problems[i].File, problems[i].Path = "", flag
		} else if figure, found := strings.CutPrefix(problem.Path, "sweep.limits."); found && a.flagOf["sweep.limits"] != "" {
			problems[i].File, problems[i].Path = "", "--limit "+figure
		}
		problems[i].Message = key.ReplaceAllStringFunc(problem.Message, asFlag)
	}
	return problems
}
