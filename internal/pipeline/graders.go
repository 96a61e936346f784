package pipeline

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/scoring/quality"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const gradersStage = "endpoints"

// graders are the other models that a run asks about the replies.
type graders struct {
	// keys are their API keys, by variable.
	keys    map[string]string
	ranker  *quality.Ranker
	judge   *quality.Judge
	checked bool
	// doubt is set if the judge got a plain case wrong.
	doubt string
	// elsewhere names the server of a later scoring, if that is not the run's own.
	elsewhere string
	// conversations is what the score stage sends.
	conversations *workload.Workload
}

// graderKeys reads only the keys of endpoints that the scenario names, since a Job gets them.
func graderKeys(s *scenarios.Scenario, given map[string]string) map[string]string {
	keys := map[string]string{}
	for name, address := range map[string]string{
		quality.RewardKeyVariable: s.RewardModel.URL, quality.JudgeKeyVariable: s.Score.Judge.URL, baselineKeyVariable: s.Score.Against,
	} {
		if address != "" {
			keys[name] = cmp.Or(given[name], strings.TrimSpace(os.Getenv(name)))
		}
	}
	return keys
}

// loadGraders needs no network.
func (j *job) loadGraders() (err error) {
	g, s := &j.graders, j.scenario.Score
	if reward := j.scenario.RewardModel; reward.URL != "" {
		if g.ranker, err = quality.NewRanker(quality.Endpoint{URL: reward.URL, Model: reward.Model, APIKey: g.keys[quality.RewardKeyVariable]}); err != nil {
			return failure.Input("--reward-model (reward_model): %w", err)
		}
	}
	if s.Judge.URL != "" {
		endpoint := quality.Endpoint{URL: s.Judge.URL, Model: s.Judge.Model, APIKey: g.keys[quality.JudgeKeyVariable]}
		if g.judge, err = quality.NewJudge(endpoint, quality.Rules{Rubric: s.Rubric, FlaggedLabels: s.FlaggedLabels, SafeLabels: s.SafeLabels}); err != nil {
			return failure.Input("--judge (score.judge): %w", err)
		}
	}
	if s.Wanted() {
		params, dataset := j.scenario.GenerationParams, cmp.Or(s.Dataset, j.scenario.Workload.Dataset)
		g.conversations, err = workload.Load(workload.Spec{
			Dataset: dataset, Shipped: dataset == "", NeedsText: true, MostRows: max(s.Samples, s.Prompts), ReusePrompts: true, Seed: j.scenario.Workload.Seed,
			InputTokens: params.MaxInputTokens, OutputTokens: params.MaxOutputTokens, Formatter: results.Formatter(j.scenario.Formatter),
		})
	}
	return err
}

// checkGraders asks each a first question, so that a wrong URL costs no deployment.
func (j *job) checkGraders(ctx context.Context) error {
	g := &j.graders
	if g.checked {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, j.scenario.Score.Timeout)
	defer cancel()
	if g.ranker != nil {
		if err := g.ranker.Check(ctx); err != nil {
			return err
		}
		j.record.RewardModel = g.ranker.Name()
	}
	if g.judge != nil {
		var err error
		if g.doubt, err = g.judge.Check(ctx); err != nil {
			return err
		}
	}
	g.checked = true
	return nil
}

// ranked adds the reward model, if there is one, and hides secrets.
func (j *job) ranked(sender loadgen.Sender) loadgen.Sender {
	if j.graders.ranker != nil {
		sender = j.graders.ranker.Wrap(sender)
	}
	return j.secrets.sender(sender)
}
