package measure

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/servebench/servebench/internal/measure/live"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func (h Here) stress(ctx context.Context, p plan.Plan, run *runstore.Run) error {
	settings, record := p.Scenario.Stress, &run.Record
	check := profiles.Stress{
		Requests: settings.Requests, Timeout: settings.Timeout, Attempts: settings.Attempts, RetryDelay: settings.RetryDelay,
		MaxFailures: settings.MaxFailures, Concurrency: settings.Concurrency, Earlier: len(record.Stress),
		OnAttempt: func(attempt results.StressAttempt) error {
			record.Stress = append(record.Stress, attempt)
			h.Progress.Log.Info(fmt.Sprintf("stress: attempt %d, %s", len(record.Stress), attempt.Failures()), "passed", attempt.Passed)
			return run.Save()
		},
	}
	// The check's own first request is the probe, so that nothing hides a cold start.
	err := h.Server.Negotiate(ctx, func(source loadgen.Source) error {
		h.recordAPI(p, run)
		subject := h.subject(source, run)
		defer live.Watch(&subject, live.Options{Progress: h.Progress, Record: record})()
		watch := subject.Watch
		subject.Watch = func(state profiles.Progress) {
			watch(state)
			h.logStressRequest(state)
		}
		_, err := check.Run(ctx, subject)
		return err
	})
	if err != nil {
		return err
	}
	if last := record.Stress[len(record.Stress)-1]; !last.Passed {
		message := fmt.Sprintf("the stress check failed; in attempt %d, %s", len(record.Stress), last.Failures())
		return blame(last.Errors[results.ClassClient] > 0, last.Errors, last.Requests, message)
	}
	return nil
}

// logStressRequest logs every request. Of a long check or a matrix it shows only the first failures.
func (h Here) logStressRequest(state profiles.Progress) {
	const shortCheck, shownFailures = 30, 3
	sample := state.Sample
	if sample == nil || sample.Error == results.ClassCancelled {
		return
	}
	verdict := "healthy"
	if !sample.OK() {
		verdict = "unhealthy (" + sample.Detail + ")"
	}
	level := slog.LevelDebug
	if h.Progress.Label == "" && state.Total <= shortCheck || !sample.OK() && state.Failed <= shownFailures {
		level = progress.LevelDetail
	}
	h.Progress.Log.Log(context.Background(), level, fmt.Sprintf("stress: request %d of %d %s in %.3fs", state.Done, state.Total, verdict, sample.Latency),
		"healthy", sample.OK(), "seconds", sample.Latency)
}
