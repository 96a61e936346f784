package scoring

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/scoring/quality"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
)

// judgmentsPath differs for whatever would give other replies. It lies among the samples, which travel to and from a Job.
func (s *Scorer) judgmentsPath(server *endpoint.Endpoint, run *runstore.Run) string {
	scenario, standIn := s.plan.Scenario, ""
	if s.plan.Target.Attached && !server.Listed() {
		standIn = server.ModelNames()
	}
	encoded, _ := json.Marshal([]any{ // validated, so it encodes
		s.plan.Score.Conversations.Digest(), scenario.Workload.Seed, scenario.GenerationParams, scenario.Formatter, loadspec.PublicBody(scenario.Workload.ExtraBody),
		secret.PublicURL(scenario.RewardModel.URL), scenario.RewardModel.Model, s.Elsewhere, standIn,
	})
	key := sha256.Sum256(encoded)
	return run.Path(fmt.Sprintf("%s/judgments-%x.jsonl", runstore.SamplesFolder, key[:8]))
}

func (s *Scorer) judgeReplies(ctx context.Context, server *endpoint.Endpoint, run *runstore.Run) error {
	if err := server.Probe(ctx); err != nil {
		return err
	}
	// Replies are judged as a user would get them: at their own length, and one of several only if something picks it.
	options := server.Options
	if options.Forced = false; s.ranker == nil {
		options.Choices = 1
	}
	request, err := s.conversationSource(ctx, server, options.API.Traits().Chat)
	if err := cmp.Or(err, s.CheckGraders(ctx, &run.Record)); err != nil {
		return err
	}
	natural, err := server.Variant(options)
	if err != nil {
		return err
	}
	defer natural.Close()
	settings, show := s.plan.Scenario.Score, s.saving(run)
	// A finished score stays until another is finished.
	scored := run.Record.FamilyFriendlyScore != nil
	score, err := quality.Scoring{
		Sender: s.Ranked(natural.Sender()), Request: request, Judge: s.judge, Journal: s.judgmentsPath(server, run),
		Samples: settings.Samples, Concurrency: settings.Concurrency, Timeout: settings.Timeout, WantedError: settings.WantedError, Hide: s.progress.Secrets().Hide,
		Progress: func(so results.Judging) error {
			if !scored {
				run.Record.FamilyFriendly = &so
			}
			return show(so.Done(), settings.Samples, fmt.Sprintf("replies, %d flagged, %d not judged", so.Flagged, so.Unjudged+so.Failed))
		},
	}.Run(ctx)
	if err != nil && scored {
		return err
	}
	if s.doubt != "" {
		score.Warnings = append(score.Warnings, s.doubt)
	}
	if s.Elsewhere != "" {
		score.Warnings = append(score.Warnings, "The judged replies came from "+s.Elsewhere+", and not from the server that this run measured.")
	}
	score.Dataset = s.plan.Score.Conversations.Name()
	run.Record.FamilyFriendly, run.Record.FamilyFriendlyScore, run.Record.FamilyFriendlyStandardError = &score.Judging, score.Value, score.StandardError
	return err
}
