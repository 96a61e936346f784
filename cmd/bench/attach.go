package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// attachFlags are shared by the commands that load a server that is already running.
// They fill a scenario, so that there is one validation and one request path.
type attachFlags struct {
	scenario *scenarios.Scenario
	output   outputFlags
	headers  []string
	// flagOf names the flag behind each scenario key, for error messages.
	flagOf map[string]string
}

// flagAliases are the names that users know from vllm bench serve.
var flagAliases = map[string]string{"base-url": "url", "num-prompts": "requests"}

func newAttachFlags(cmd *cobra.Command) *attachFlags {
	a := &attachFlags{scenario: scenarios.Default(), flagOf: map[string]string{}}
	s, flags := a.scenario, cmd.Flags()
	s.Deploy.Target = "attach"
	flags.SortFlags = false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if own, found := flagAliases[name]; found {
			name = own
		}
		return pflag.NormalizedName(name)
	})
	flags.StringVar(&s.Deploy.URL, a.key("url", "deploy.url"), "", "the server, with or without /v1; its key comes from OPENAI_API_KEY")
	_ = cmd.MarkFlagRequired("url")
	flags.StringVar(&s.Model, a.key("model", "model"), "", "model to ask for (default: the server's first)")
	return a
}

// key records which scenario key a flag sets, and returns the flag's name.
func (a *attachFlags) key(flag, path string) string {
	a.flagOf[path] = flag
	return flag
}

// addRequestFlags comes after a command's own flags, so that its help starts with those.
func (a *attachFlags) addRequestFlags(flags *pflag.FlagSet) {
	workload, params := &a.scenario.Workload, &a.scenario.GenerationParams
	flags.StringVar(&workload.API, a.key("api", "workload.api"), "", "completions, chat or predict (default completions)")
	flags.BoolVar(&workload.Stream, "stream", workload.Stream, "stream the replies, which gives TTFT, TPOT and ITL")
	flags.IntVar(&params.MaxInputTokens, a.key("input-tokens", "generation_params.max_input_tokens"), params.MaxInputTokens, "tokens in a prompt")
	flags.IntVar(&params.MaxOutputTokens, a.key("output-tokens", "generation_params.max_output_tokens"), params.MaxOutputTokens, "tokens in a reply")
	flags.IntVar(&params.BestOf, a.key("best-of", "generation_params.best_of"), params.BestOf, "replies sampled for each request")
	flags.StringVar(&workload.Dataset, a.key("dataset", "workload.dataset"), "", "file of prompts (default: synthetic prompts)")
	flags.StringVar(&workload.Output, a.key("output", "workload.output"), "", "forced or natural reply length (default: natural for a dataset, else forced)")
	flags.Int64Var(&workload.Seed, a.key("seed", "workload.seed"), workload.Seed, "seed of the prompts")
	flags.StringArrayVar(&a.headers, a.key("header", "workload.headers"), nil, `extra header, as "Name: value"; repeatable`)

	const unsent = " (default: not sent)"
	flags.Var(newOptional(&params.Temperature), a.key("temperature", "generation_params.temperature"), "sampling temperature"+unsent)
	flags.Var(newOptional(&params.TopP), a.key("top-p", "generation_params.top_p"), "nucleus sampling"+unsent)
	flags.Var(newOptional(&params.TopK), a.key("top-k", "generation_params.top_k"), "top-k sampling"+unsent)
	flags.Var(newOptional(&params.MinP), a.key("min-p", "generation_params.min_p"), "min-p sampling"+unsent)
	flags.Var(newOptional(&params.PresencePenalty), a.key("presence-penalty", "generation_params.presence_penalty"), "presence penalty"+unsent)
	flags.Var(newOptional(&params.FrequencyPenalty), a.key("frequency-penalty", "generation_params.frequency_penalty"), "frequency penalty"+unsent)
	flags.StringArrayVar(&params.StoppingWords, a.key("stop", "generation_params.stopping_words"), nil, "stop word, for natural output; repeatable")
	a.output.add(flags)
}

func (a *attachFlags) run(cmd *cobra.Command, _ []string) (err error) {
	if a.scenario.Workload.Headers, err = parseHeaders(a.headers); err != nil {
		return failure.Input("%w", err)
	}
	if err := a.scenario.Validate(); err != nil {
		return a.inFlagTerms(err)
	}
	return a.output.present(cmd, false, func(options pipeline.Options) ([]*results.Run, error) {
		return pipeline.Run(cmd.Context(), a.scenario, options)
	})
}

func (a *attachFlags) inFlagTerms(err error) error {
	problems, ok := errors.AsType[scenarios.Problems](err)
	if !ok {
		return err
	}
	for i, problem := range problems {
		for path, flag := range a.flagOf {
			if rest, found := strings.CutPrefix(problem.Path, path); found && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				problems[i].Path = "--" + flag
			}
			if strings.Contains(path, ".") {
				problems[i].Message = strings.ReplaceAll(problems[i].Message, path, "--"+flag)
			}
		}
	}
	return problems
}
