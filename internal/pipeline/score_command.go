package pipeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Score runs only the score stage: on a stored run, on a scenario, or without a source on the
// server that the overrides name. If they name a scenario as the baseline, that is deployed first, for its reference.
func Score(ctx context.Context, source string, overrides []scenarios.Override, options Options) ([]*results.Run, error) {
	at := slices.IndexFunc(overrides, func(o scenarios.Override) bool { return o.Path == "score.against" })
	if at >= 0 && !strings.Contains(overrides[at].Value, "://") && !runstore.IsRun(overrides[at].Value) && !hasVariant(source, overrides[at].Value, overrides) {
		baseline := overrides[at].Value
		overrides = slices.Delete(slices.Clone(overrides), at, at+1)
		// A mistake in the candidate must not cost the baseline's deployment.
		if _, err := scenarioToRun(source, append(overrides, keepReference)); err != nil {
			return nil, err
		}
		dir, err := recordReference(ctx, baseline, overrides, options)
		if err != nil {
			return nil, fmt.Errorf("the baseline %s: %w", baseline, err)
		}
		against, _ := (&scenarios.Scenario{Score: scenarios.Score{Against: dir}}).OverrideOf("score.against")
		overrides = append(overrides, against)
	}
	scenario, err := scenarioToRun(source, overrides)
	if err != nil {
		return nil, err
	}
	if runstore.IsRun(source) {
		return listed(rescore(ctx, source, scenario, options))
	}
	return Run(ctx, scenario, options)
}

func hasVariant(source, name string, overrides []scenarios.Override) bool {
	scenario, err := scenarioToRun(source, overrides)
	return err == nil && slices.ContainsFunc(scenario.Variants, func(v scenarios.Variant) bool { return v.Name == name })
}

// ResumeScoring continues the latest bench score RUN, or else the run itself.
func ResumeScoring(ctx context.Context, path string, options Options) ([]*results.Run, error) {
	run, err := runstore.Open(path)
	if err != nil {
		return nil, err
	}
	settings := filepath.Join(run.Dir, runstore.RescoringFile)
	if _, err := os.Stat(settings); err != nil {
		return listed(Resume(ctx, path, nil, options))
	}
	scenario, err := scenarios.Load(settings)
	if err != nil {
		return nil, err
	}
	cell, err := onlyCell(scenario)
	if err != nil {
		return nil, err
	}
	return listed(rescore(ctx, path, cell, options))
}

func listed(run *results.Run, err error) ([]*results.Run, error) {
	if run == nil {
		return nil, err
	}
	return []*results.Run{run}, err
}

var (
	keepReference = scenarios.Override{Path: "score.reference", Value: "true"}
	onlyScoring   = []scenarios.Override{{Path: "stress.skip", Value: "true"}, {Path: "sweep.skip", Value: "true"}, {Path: "gate.require", Value: "[]"}}
)

func scenarioToRun(source string, overrides []scenarios.Override) (s *scenarios.Scenario, err error) {
	overrides = slices.Concat(onlyScoring, overrides)
	switch {
	case source == "":
		s = scenarios.Default()
		s.Deploy.Target, s.Workload.Output = kind.Attach, "natural"
		s, err = s.With(overrides...)
	case runstore.IsRun(source):
		s, err = scenarioOfServer(source, overrides)
	default:
		s, err = scenarios.Load(source, overrides...)
	}
	switch {
	case err != nil:
	case !s.Score.Wanted():
		err = failure.Input("give --judge, --against or --reference (score.judge, against, reference)")
	case s.Score.Judge.URL == "" && changes(overrides, "score.samples"):
		err = failure.Input("--samples (score.samples) needs --judge; for --against, use --prompts")
	case s.Score.Against == "" && !s.Score.Reference && changes(overrides, "score.prompts", "score.tokens"):
		err = failure.Input("--prompts and --tokens (score.prompts, tokens) need --against or --reference; for --judge, use --samples")
	}
	return s, err
}

func changes(overrides []scenarios.Override, paths ...string) bool {
	return slices.ContainsFunc(overrides, func(o scenarios.Override) bool { return slices.Contains(paths, o.Path) })
}

// recordReference gives the baseline only those overrides that shape the prompts.
func recordReference(ctx context.Context, source string, overrides []scenarios.Override, options Options) (dir string, err error) {
	shared := []string{
		"score.prompts", "score.tokens", "score.dataset", "score.concurrency", "score.timeout", "workload.dataset", "workload.seed", "generation_params.max_input_tokens",
	}
	overrides = slices.DeleteFunc(slices.Clone(overrides), func(o scenarios.Override) bool { return !slices.Contains(shared, o.Path) })
	scenario, err := scenarioToRun(source, append(overrides, keepReference))
	if err != nil {
		return "", err
	}
	scenario.Score = scenarios.Score{
		Reference: true, Samples: 1, Prompts: scenario.Score.Prompts, Tokens: scenario.Score.Tokens,
		Dataset: scenario.Score.Dataset, Concurrency: scenario.Score.Concurrency, Timeout: scenario.Score.Timeout,
	}
	if cells, err := scenario.Expand(); err == nil && len(cells) > 1 {
		return "", failure.Input("the scenario expands to %d runs, but a baseline must be one; give it one GPU and no variants", len(cells))
	}
	runs, err := Run(ctx, scenario, options)
	if err != nil {
		return "", err
	}
	return runs[0].Dir, nil
}
