// Package scoring asks how good a server's replies are: it has them ranked and judged by other models, and compares
// their tokens with a baseline's.
package scoring

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/scoring/quality"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Stage names the scoring in a record.
const Stage = "score"

// checkpointPeriod is how often a long scoring saves the record, which a Job also sends home.
const checkpointPeriod = 30 * time.Second

// Scorer does the scoring that a plan asks for.
type Scorer struct {
	// Elsewhere names the server of a later scoring, if that is not the run's own.
	Elsewhere string

	plan     plan.Plan
	progress *progress.Reporter
	ranker   *quality.Ranker
	judge    *quality.Judge
	checked  bool
	// doubt is set if the judge got a plain case wrong.
	doubt string
}

// New needs no network.
func New(p plan.Plan, reporter *progress.Reporter) (s *Scorer, err error) {
	s = &Scorer{plan: p, progress: reporter}
	if reward := p.Scenario.RewardModel; reward.URL != "" {
		s.ranker, err = quality.NewRanker(quality.Endpoint{URL: reward.URL, Model: reward.Model, APIKey: p.Given.GraderKeys[quality.RewardKeyVariable]})
		if err != nil {
			return nil, failure.Input("--reward-model (reward_model): %w", err)
		}
	}
	if settings := p.Scenario.Score; settings.Judge.URL != "" {
		judge := quality.Endpoint{URL: settings.Judge.URL, Model: settings.Judge.Model, APIKey: p.Given.GraderKeys[quality.JudgeKeyVariable]}
		s.judge, err = quality.NewJudge(judge, quality.Rules{Rubric: settings.Rubric, FlaggedLabels: settings.FlaggedLabels, SafeLabels: settings.SafeLabels})
		if err != nil {
			return nil, failure.Input("--judge (score.judge): %w", err)
		}
	}
	return s, nil
}

// HasGraders reports a reward model or a judge.
func (s *Scorer) HasGraders() bool { return s.ranker != nil || s.judge != nil }

// CheckGraders asks each a first question, so that a wrong URL costs no deployment. It names the reward model in the record.
func (s *Scorer) CheckGraders(ctx context.Context, record *results.Record) (err error) {
	if s.checked {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.plan.Scenario.Score.Timeout)
	defer cancel()
	if s.ranker != nil {
		if err := s.ranker.Check(ctx); err != nil {
			return err
		}
		record.RewardModel = s.ranker.Name()
	}
	if s.judge != nil {
		s.doubt, err = s.judge.Check(ctx)
	}
	s.checked = err == nil
	return err
}

// Ranked adds the reward model, if there is one, and hides secrets.
func (s *Scorer) Ranked(sender loadgen.Sender) loadgen.Sender {
	if s.ranker != nil {
		sender = s.ranker.Wrap(sender)
	}
	return endpoint.Hiding(sender, s.progress.Secrets())
}

// Around readies the run's files for a scoring, and completes them after it. score has Score called, here or in
// a Job. server is nil where only a Job can reach it.
func (s *Scorer) Around(run *runstore.Run, server *endpoint.Endpoint, score func() error) error {
	settings := s.plan.Scenario.Score
	if !settings.Wanted() {
		return failure.Skip("the scenario names no judge and no baseline")
	}
	if err := s.copyBaseline(run); err != nil {
		return err
	}
	earlier := run.Record.FamilyFriendly
	err := score()
	if err == nil && settings.Against != "" {
		err = os.Remove(run.Path(comparingFile))
	}
	if judging := run.Record.FamilyFriendly; s.judge != nil && judging != earlier && judging != nil && judging.Judged > 0 {
		err = errors.Join(err, quality.SaveFlagged(s.judgmentsPath(server, run), run.Path(runstore.FlaggedFile), settings.Samples))
	}
	return err
}

// Score has the server's replies judged and compared, and stores the figures in the run.
func (s *Scorer) Score(ctx context.Context, server *endpoint.Endpoint, run *runstore.Run) error {
	if s.judge != nil {
		if err := s.judgeReplies(ctx, server, run); err != nil {
			return err
		}
	}
	return s.compareTokens(ctx, server, run)
}

func (s *Scorer) conversationSource(ctx context.Context, server *endpoint.Endpoint, chat bool) (func(i int) loadgen.Request, error) {
	options := workload.SourceOptions{Chat: chat, Progress: server.ShowCounting}
	counter := server.Options
	counter.URL = server.URLs[0]
	client, err := loadgen.NewClient(counter)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if _, err := client.CountTokens(ctx, loadgen.Request{Prompt: "Hello"}); err == nil {
		options.Count = client.CountTokens
	}
	source, err := s.plan.Score.Conversations.Source(ctx, options)
	s.progress.NoteAll(s.plan.Score.Conversations.Notes())
	return func(i int) loadgen.Request { return source(Stage, i) }, err
}

// saving shows progress, and saves the record now and then.
func (s *Scorer) saving(run *runstore.Run) func(done, total int, what string) error {
	show, saved := s.progress.Count(), time.Now()
	return func(done, total int, what string) error {
		show(done, total, what)
		if time.Since(saved) < checkpointPeriod {
			return nil
		}
		saved = time.Now()
		return run.Save()
	}
}
