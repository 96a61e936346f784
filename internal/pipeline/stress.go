package pipeline

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

const passedStress = "the stress check passed"

func (j *job) stress(ctx context.Context) error {
	settings := j.scenario.Stress
	if settings.Skip {
		j.record.SetStatus(results.Deployed, "the server is ready, and no stress check was asked for")
		return skip("no stress check was asked for")
	}
	if earlier := j.record.Stress; len(earlier) > 0 && earlier[len(earlier)-1].Passed {
		j.record.SetStatus(results.Deployed, "the server is ready, and had passed its stress check")
		return skip("it passed before the run was resumed")
	}
	if !j.loadsFromHere() {
		return j.measureInJob(ctx, "stress")
	}
	check := profiles.Stress{
		Requests: settings.Requests, Timeout: settings.Timeout, Attempts: settings.Attempts, RetryDelay: settings.RetryDelay,
		MaxFailures: settings.MaxFailures, Concurrency: settings.Concurrency,
		Earlier: len(j.record.Stress), OnAttempt: j.saveAttempt,
	}
	// The check's own first request is the probe, so that nothing hides a cold start.
	var attempts []results.StressAttempt
	err := j.negotiate(ctx, func(subject profiles.Subject) (err error) {
		defer j.showLive(&subject)()
		watch := subject.Watch
		subject.Watch = func(progress profiles.Progress) {
			watch(progress)
			j.logStressRequest(progress)
		}
		attempts, err = check.Run(ctx, subject)
		return err
	})
	if err != nil {
		return err
	}
	last := attempts[len(attempts)-1]
	if !last.Passed {
		return blame(last.Errors[results.ClassClient] > 0, last.Errors, last.Requests, fmt.Sprintf("the stress check failed; in attempt %d, %s", len(j.record.Stress), last.Failures()))
	}
	j.record.SetStatus(results.Deployed, passedStress)
	return nil
}

// logStressRequest logs every request. Of a long check or a matrix it shows only the first failures.
func (j *job) logStressRequest(progress profiles.Progress) {
	const shortCheck, shownFailures = 30, 3
	sample := progress.Sample
	if sample == nil || sample.Error == results.ClassCancelled {
		return
	}
	verdict := "healthy"
	if !sample.OK() {
		verdict = "unhealthy (" + sample.Detail + ")"
	}
	level := slog.LevelDebug
	if j.label == "" && progress.Total <= shortCheck || !sample.OK() && progress.Failed <= shownFailures {
		level = levelProgress
	}
	j.log.Log(context.Background(), level, fmt.Sprintf("stress: request %d of %d %s in %.3fs", progress.Done, progress.Total, verdict, sample.Latency),
		"healthy", sample.OK(), "seconds", sample.Latency)
}

func (j *job) saveAttempt(attempt results.StressAttempt) error {
	j.record.Stress = append(j.record.Stress, attempt)
	j.log.Info(fmt.Sprintf("stress: attempt %d, %s", len(j.record.Stress), attempt.Failures()), "passed", attempt.Passed)
	return j.save()
}
