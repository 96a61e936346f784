package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/scoring/quality"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

const scoreStage = "score"

func (j *job) score(ctx context.Context) error {
	s := j.scenario.Score
	if !s.Wanted() {
		return skip("the scenario names no judge and no baseline")
	}
	if err := j.copyBaseline(); err != nil {
		return err
	}
	var err error
	earlier := j.record.FamilyFriendly
	if j.loadsFromHere() {
		err = j.scoreHere(ctx)
	} else {
		err = j.measureInJob(ctx, scoreStage)
	}
	if err == nil && s.Against != "" {
		err = os.Remove(j.path(comparingFile))
	}
	if judging := j.record.FamilyFriendly; s.Judge.URL != "" && judging != earlier && judging != nil && judging.Judged > 0 {
		err = errors.Join(err, quality.SaveFlagged(j.judgmentsPath(), j.path(flaggedFile), s.Samples))
	}
	return err
}

func (j *job) scoreHere(ctx context.Context) error {
	if j.graders.judge != nil {
		if err := j.judgeReplies(ctx); err != nil {
			return err
		}
	}
	return j.compareTokens(ctx)
}

// judgmentsPath differs for whatever would give other replies. It lies among the samples, which travel to and from a Job.
func (j *job) judgmentsPath() string {
	s := j.scenario
	var standIn string
	if s.Deploy.Target == "attach" && !j.server.lists(j.server.models) {
		standIn = j.server.modelNames()
	}
	key := hashOf([]any{
		j.graders.conversations.Digest(), s.Workload.Seed, s.GenerationParams, s.Formatter, loadspec.PublicBody(s.Workload.ExtraBody),
		publicURL(s.RewardModel.URL), s.RewardModel.Model, j.graders.elsewhere, standIn,
	})
	return j.path(filepath.Join(samplesFolder, "judgments-"+key+".jsonl"))
}

func (j *job) conversationSource(ctx context.Context, chat bool) (func(i int) loadgen.Request, error) {
	options := workload.SourceOptions{Chat: chat, Progress: j.countingProgress}
	counter := j.server.options
	if counter.URL, counter.API = j.server.urls[0], loadgen.Completions; chat {
		counter.API = loadgen.Chat
	}
	client, err := loadgen.NewClient(counter)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if _, err := client.CountTokens(ctx, loadgen.Request{Prompt: "Hello"}); err == nil {
		options.Count = client.CountTokens
	}
	source, err := j.graders.conversations.Source(ctx, options)
	j.noteAll(j.graders.conversations.Notes())
	return func(i int) loadgen.Request { return source(scoreStage, i) }, err
}

func (j *job) judgeReplies(ctx context.Context) error {
	if _, err := j.probe(ctx); err != nil {
		return err
	}
	// Replies are judged as a user would get them: at their own length, and one of several only if something picks it.
	natural := &server{urls: j.server.urls, keys: j.server.keys}
	options := j.server.options
	if options.Forced = false; j.graders.ranker == nil {
		options.Choices = 1
	}
	request, err := j.conversationSource(ctx, options.API == loadgen.Chat)
	if err := cmp.Or(err, j.checkGraders(ctx), natural.use(options)); err != nil {
		return err
	}
	defer natural.close()
	s, progress := j.scenario.Score, j.scoringProgress()
	// A finished score stays until another is finished.
	scored := j.record.FamilyFriendlyScore != nil
	score, err := quality.Scoring{
		Sender: j.ranked(natural.sender()), Request: request, Judge: j.graders.judge, Journal: j.judgmentsPath(),
		Samples: s.Samples, Concurrency: s.Concurrency, Timeout: s.Timeout, WantedError: s.WantedError, Hide: j.secrets.Hide,
		Progress: func(so results.Judging) error {
			if !scored {
				j.record.FamilyFriendly = &so
			}
			return progress(so.Done(), s.Samples, fmt.Sprintf("replies, %d flagged, %d not judged", so.Flagged, so.Unjudged+so.Failed))
		},
	}.Run(ctx)
	if err != nil && scored {
		return err
	}
	if j.graders.doubt != "" {
		score.Warnings = append(score.Warnings, j.graders.doubt)
	}
	if j.graders.elsewhere != "" {
		score.Warnings = append(score.Warnings, "The judged replies came from "+j.graders.elsewhere+", and not from the server that this run measured.")
	}
	score.Dataset = j.graders.conversations.Name()
	j.record.FamilyFriendly, j.record.FamilyFriendlyScore, j.record.FamilyFriendlyStandardError = &score.Judging, score.Value, score.StandardError
	return err
}
