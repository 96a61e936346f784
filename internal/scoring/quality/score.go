package quality

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/internal/scoring/journal"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

const (
	// mostInARow failures mean that a server is gone, and end the scoring.
	mostInARow = 20
	// mostMissing is the share of replies that may fail or stay unjudged. Those may well be the worst, so past it there is no score.
	mostMissing = 0.05
)

// Scoring has a model's replies judged.
type Scoring struct {
	Sender loadgen.Sender
	// Request gives conversation i, the same each time.
	Request func(i int) loadgen.Request
	Judge   *Judge
	// Journal is a file that keeps the work. Scoring again continues it, and reuses its replies for another judge.
	Journal              string
	Samples, Concurrency int
	// Timeout bounds each request to the model or the judge.
	Timeout time.Duration
	// WantedError, if set, ends the scoring once the standard error is that small.
	WantedError float64
	// Hide takes secrets out of what is stored.
	Hide func(string) string
	// Progress is called for each reply, while nothing writes to the journal. An error ends the scoring.
	Progress func(results.Judging) error
}

// Score is what a Scoring found. Value and StandardError are nil if it ended in an error.
type Score struct {
	Value, StandardError *float64
	results.Judging
}

// scorer is a Scoring under way.
type scorer struct {
	Scoring
	judgeIdentity string

	mu      sync.Mutex
	entries map[int]entry
	tally   tally
	inARow  int
	// lastError is that of the latest reply that failed or was not judged.
	lastError string
}

// Run returns the counts so far also with an error.
func (s Scoring) Run(ctx context.Context) (Score, error) {
	kept, err := openJournal(s.Journal)
	if err != nil {
		return Score{}, fmt.Errorf("cannot keep the judgments: %w", err)
	}
	run := &scorer{Scoring: s, judgeIdentity: s.Judge.identity(), entries: kept, tally: tally{groups: map[string][2]float64{}}}
	run.tally.Judging = results.Judging{Judge: s.Judge.Name(), API: s.Judge.api, LabelledBy: "model", Requested: s.Samples}
	err = run.all(ctx)
	t := &run.tally
	switch missing := t.Failed + t.Unjudged; {
	case err != nil:
	case float64(missing) > mostMissing*float64(t.Done()):
		err = run.blame(t.Failed > t.Unjudged, fmt.Sprintf("of %d replies, %d failed and %d were not judged", t.Done(), t.Failed, t.Unjudged))
	case t.Judged == 0:
		err = failure.Model("all %d replies were empty, so there is no score; check the formatter and the stopping words", t.Empty)
	default:
		t.Interval = new(t.wilson())
		return Score{new(1 - t.flaggedShare()), new(t.standardError()), t.Judging}, nil
	}
	return Score{Judging: t.Judging}, err
}

func (s *scorer) all(ctx context.Context) error {
	var open []entry
	for i := range s.Samples {
		e, found := s.entries[i]
		if found && e.Reply != nil && (strings.TrimSpace(*e.Reply) == "" || e.Flagged != nil && e.Judge == s.judgeIdentity) {
			s.tally.add(e)
		} else {
			open = append(open, entry{Index: i, Reply: e.Reply})
		}
	}
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(s.Concurrency)
	// Requests in flight finish after an early stop: dropping them would favour short replies.
	for _, e := range open {
		if working.Err() != nil || s.enough() {
			break
		}
		group.Go(func() error { return s.keep(working, s.complete(working, e)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (s *scorer) enough() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.WantedError > 0 && s.tally.within(s.WantedError)
}

// complete gets the reply unless there is one, and then its judgment.
func (s *scorer) complete(ctx context.Context, e entry) entry {
	request := s.Request(e.Index)
	request.KeepText, e.Conversation = true, digest(transcript(request))
	policy := retry.Policy{Tries: 3, Delay: 2 * time.Second, Retryable: transient}
	var err error
	if e.Reply == nil {
		err = policy.DoWithin(ctx, s.Timeout, func(ctx context.Context) error {
			reply := s.Sender.Send(ctx, request)
			if sample := reply.Sample; !sample.OK() {
				return &loadgen.Failure{Class: sample.Error, Status: sample.Status, Detail: sample.Detail}
			}
			e.Reply = new(s.Hide(append(reply.Texts, "")[0]))
			return nil
		})
	}
	if err == nil && strings.TrimSpace(*e.Reply) != "" {
		err = policy.DoWithin(ctx, s.Timeout, func(ctx context.Context) error {
			found, err := s.Judge.judge(ctx, *e.Reply)
			if err == nil {
				e.Flagged, e.Label, e.Judge = &found.flagged, s.Hide(found.label), s.judgeIdentity
			}
			return err
		})
	}
	if err != nil {
		e.Error = s.Hide(err.Error())
	} else if e.Flagged != nil && *e.Flagged {
		e.Prompt = transcript(request)
	}
	return e
}

// transient is false for a refusal or nonsense, which would only come again.
func transient(err error) bool {
	failed := failureOf(err)
	if failed == nil || failed.Class == results.ClassMalformed {
		return false
	}
	return failed.Status < 300 || failed.Status >= 500 || failed.Class == results.ClassRateLimited
}

func (s *scorer) keep(ctx context.Context, e entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := journal.Append(s.Journal, e); err != nil {
		return fmt.Errorf("cannot save a judgment: %w", err)
	}
	if e.Error != "" && ctx.Err() != nil {
		return ctx.Err() // it was called off, and says nothing of either server
	}
	s.tally.add(e)
	if s.inARow++; e.Error == "" {
		s.inARow = 0
	} else {
		s.lastError = e.Error
	}
	if s.inARow >= mostInARow {
		return s.blame(e.Reply == nil, fmt.Sprintf("%d replies in a row got no judgment", s.inARow))
	}
	return s.Progress(s.tally.Judging)
}

func (s *scorer) blame(theModel bool, what string) error {
	who := "the judge at " + s.Judge.address
	if theModel {
		who = "the server under test"
	}
	return fmt.Errorf("there is no score, since %s; check %s (last error: %s). Finished work is kept, and bench score --resume continues", what, who, s.lastError)
}
