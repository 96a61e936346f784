package profiles

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Stress checks that a server answers. A round with too many failures is repeated
// whole; a slow round without failures passes. Nothing warms the server up first, so
// a cold start shows.
type Stress struct {
	// Requests is the size of a round, and MaxFailures how many of them may fail.
	Requests, MaxFailures int
	// Timeout bounds each request; zero means no bound.
	Timeout time.Duration
	// Attempts is the most rounds, and RetryDelay the pause between two.
	Attempts   int
	RetryDelay time.Duration
	// Concurrency is the requests in flight; zero means one.
	Concurrency int
	// Earlier is the number of attempts that the run already has.
	Earlier int
	// OnAttempt, if set, is called after each round. An error ends the check.
	OnAttempt func(results.StressAttempt) error
}

// Run returns the attempts made; the check passed if the last did. If the server
// refuses the very first request as such (see Refusal), that is the error.
func (s Stress) Run(ctx context.Context, subject Subject) ([]results.StressAttempt, error) {
	if s.Requests < 1 {
		return nil, errors.New("a stress check needs at least one request")
	}
	var attempts []results.StressAttempt
	for {
		attempt, err := s.attempt(ctx, subject, len(attempts)+1)
		if err != nil {
			return attempts, err
		}
		attempts = append(attempts, attempt)
		if s.OnAttempt != nil {
			if err := s.OnAttempt(attempt); err != nil {
				return attempts, err
			}
		}
		if attempt.CutShort {
			return attempts, context.Cause(ctx)
		}
		if attempt.Passed || len(attempts) >= s.Attempts {
			return attempts, nil
		}
		select {
		case <-time.After(subject.Clock.Wall(s.RetryDelay)):
		case <-ctx.Done():
			return attempts, context.Cause(ctx)
		}
	}
}

func (s Stress) attempt(ctx context.Context, subject Subject, number int) (results.StressAttempt, error) {
	progress := Progress{Label: fmt.Sprintf("attempt %d", s.Earlier+number), Total: s.Requests}
	recording, err := subject.record(fmt.Sprintf("stress-%d", s.Earlier+number), progress, func(r *recording) time.Duration {
		return r.meanLatency(0) * time.Duration(s.Requests-r.progress.Done) / time.Duration(max(s.Concurrency, 1))
	})
	if err != nil {
		return results.StressAttempt{}, err
	}
	defer recording.close()
	var samples []results.Sample
	round := loadgen.Round{Requests: s.Requests, Workers: s.Concurrency}
	err = round.Run(ctx, recording.series(s.Timeout, func(sample *results.Sample) error {
		if refusal := Refusal(sample); refusal != nil && number == 1 && len(samples) == 0 {
			return refusal
		}
		samples = append(samples, results.Sample{Start: sample.Start, Latency: sample.Latency, Error: sample.Error, Detail: sample.Detail})
		return nil
	}))
	cutShort := err != nil && ctx.Err() != nil
	if samples = finishedInOrder(samples); err != nil && (!cutShort || len(samples) == 0) {
		return results.StressAttempt{}, err
	}
	attempt := results.NewStressAttempt(samples, s.MaxFailures)
	attempt.CutShort, attempt.Passed = cutShort, attempt.Passed && !cutShort
	attempt.Series = recording.name
	return attempt, recording.commit()
}

// Refusal returns the sample's failure if it points at the request or the set-up
// rather than at the server's health, so that sending more would be pointless.
func Refusal(sample *results.Sample) *loadgen.Failure {
	ofRequest := slices.Contains([]results.ErrorClass{results.ClassAuth, results.ClassRejected, results.ClassContextLength}, sample.Error)
	refusal := &loadgen.Failure{Class: sample.Error, Status: sample.Status, Detail: sample.Detail}
	// A gateway may pass on its engine's refusal under any status.
	if ofRequest || sample.Status == http.StatusNotImplemented || refusal.NamesUsage() {
		return refusal
	}
	return nil
}
