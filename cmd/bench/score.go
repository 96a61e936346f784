package main

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
)

type scoreFlags struct {
	*attachFlags
	sets   []string
	resume string
}

// loadOnlyFlags come with the request flags, and shape nothing that is scored.
var loadOnlyFlags = []string{
	"output", "input-spread", "output-spread", "lengths", "shared-prefix", "prefixes", "reuse-prompts",
	"images", "image-size", "tools", "tool-choice", "response-format", "save-replies",
}

func newScoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "score (--url URL | SCENARIO | RUN) (--judge URL | --against BASELINE)",
		Short: "Have a model's replies judged, or compare its next tokens with a baseline's",
		Long: `Score a running server, a scenario or a stored run. A scenario is deployed, and its sweep and
requirements are skipped. A stored run's server must still be up; the scores go into its record.

--judge gives the family-friendly score. Its URL ends in /v1/moderations or /classify, or is a chat
server's; its key comes from BENCH_JUDGE_API_KEY. The judgments are model-labelled.
--against shows whether quantizing hurt. BASELINE is a URL, a scenario or a stored run.`,
		Example: `  bench score --url http://127.0.0.1:8000 --judge http://127.0.0.1:8001/v1/moderations --wanted-error 0.01
  bench score runs/my-model_v3 --judge http://127.0.0.1:8001 --dataset chats.jsonl
  bench score fp8.yaml --against bf16.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	f := &scoreFlags{attachFlags: newScenarioFlags(cmd)}
	flags, s := cmd.Flags(), &f.scenario.Score
	flags.StringVar(&f.scenario.Deploy.URL, f.key("url", "deploy.url"), "", "server's URL, with or without /v1. The API key comes from BENCH_API_KEY")
	flags.StringVar(&s.Judge.URL, f.key("judge", "score.judge.url"), "", "URL of the judge: a moderation or classifier endpoint, or a chat server")
	flags.StringVar(&s.Judge.Model, f.key("judge-model", "score.judge.model"), "", "the judge's model, if its server has several")
	flags.IntVar(&s.Samples, f.key("samples", "score.samples"), s.Samples, "conversations to send")
	flags.Float64Var(&s.WantedError, f.key("wanted-error", "score.wanted_error"), 0, "stop early once the score's standard error is this small, such as 0.01")
	flags.StringVar(&s.Rubric, f.key("rubric", "score.rubric"), "", "text that tells a chat judge what to flag, instead of the built-in rubric")
	flags.StringSliceVar(&s.FlaggedLabels, f.key("flagged-label", "score.flagged_labels"), nil, "classifier label that means unsafe; repeatable")
	flags.StringSliceVar(&s.SafeLabels, f.key("safe-label", "score.safe_labels"), nil, "classifier label that means safe; repeatable")
	flags.StringVar(&s.Against, f.key("against", "score.against"), "", "baseline to compare with: a URL, scenario, stored run or variant. Its API key comes from BENCH_BASELINE_API_KEY")
	flags.BoolVar(&s.Reference, f.key("reference", "score.reference"), false, "store this model's next tokens, so that the run can be a baseline later")
	flags.IntVar(&s.Prompts, f.key("prompts", "score.prompts"), s.Prompts, "prompts to compare on")
	flags.IntVar(&s.Tokens, f.key("tokens", "score.tokens"), s.Tokens, "next tokens to compare after each prompt")
	flags.IntVar(&s.Concurrency, f.key("concurrency", "score.concurrency"), s.Concurrency, "concurrent conversations")
	flags.Var(newDuration(&s.Timeout), f.key("timeout", "score.timeout"), "timeout of each request")
	flags.StringVar(&f.resume, "resume", "", "continue this stored run with its own settings")
	flags.StringArrayVar(&f.sets, "set", nil, "change a key of the scenario, as path=value; repeatable")
	f.addRequestFlags(flags)
	flags.Lookup("dataset").Usage = "file of conversations (default: a small set of harmless ones)"
	f.key("dataset", "score.dataset")
	f.key("dataset-column", "score.dataset_column")
	for _, unused := range loadOnlyFlags {
		_ = flags.MarkHidden(unused)
	}
	groupFlags(cmd, "url judge against dataset dataset-column concurrency set resume out json", append([]flagGroup{
		{"With --judge", "judge-model samples wanted-error rubric flagged-label safe-label"},
		{"With --against", "prompts tokens reference"},
	}, requestGroups...)...)
	cmd.RunE = f.run
	return cmd
}

func (f *scoreFlags) run(cmd *cobra.Command, args []string) error {
	if at := slices.IndexFunc(loadOnlyFlags, cmd.Flags().Changed); at >= 0 {
		return failure.Input("--%s applies only to load tests, and scoring sends conversations unchanged; leave it out", loadOnlyFlags[at])
	}
	if f.resume != "" {
		if len(args)+len(f.sets) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(f.flagOf)), cmd.Flags().Changed) {
			return failure.Input("--resume keeps the run's own settings; to change some, use bench score RUN")
		}
		return f.output.present(cmd, false, func(options pipeline.Options) ([]*results.Run, error) {
			return pipeline.ResumeScoring(cmd.Context(), runPath(f.output.dir, f.resume), options)
		})
	}
	if len(args) > 0 {
		args[0] = runPath(f.output.dir, args[0])
	}
	if (len(args) == 0) == (f.scenario.Deploy.URL == "") && (len(args) == 0 || !runstore.IsRun(args[0])) {
		return failure.Input("name what to score: --url, a scenario or a run (see bench score --help)")
	}
	// A scenario's score.dataset would otherwise win over --dataset.
	f.scenario.Score.Dataset, f.scenario.Score.DatasetColumn = f.scenario.Workload.Dataset, f.scenario.Workload.DatasetColumn
	overrides, err := f.overrides(cmd.Flags())
	if err != nil {
		return err
	}
	fromSets, err := parseSets(f.sets)
	if err != nil {
		return err
	}
	overrides = append(overrides, fromSets...)
	return f.inFlagTerms(f.output.present(cmd, false, func(options pipeline.Options) ([]*results.Run, error) {
		return pipeline.Score(cmd.Context(), append(args, "")[0], overrides, options)
	}))
}
