package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/results"
)

// Close ends the run: unless cause says why it failed, it scores and judges it, and then it tears it down and
// writes its report. It returns the run's error.
func (s *Session) Close(ctx context.Context, cause error) error {
	defer s.release()
	err := s.finishStages(ctx, cause)
	if _, keepsItself := s.target.(target.Claimer); err == nil && s.options.Keep && !keepsItself {
		err = s.serveUntilStopped(ctx)
	}
	if s.connection != nil {
		s.connection.Close()
	}
	teardownErr := s.sequence.teardown(ctx, s.undo)
	s.conclude(err, teardownErr)
	if finishErr := errors.Join(teardownErr, s.run.Save(), runstore.WriteReport(s.run.Run)); finishErr != nil {
		err = unfinishedError{err, finishErr}
	}
	return s.progress.Secrets().HideIn(err)
}

func (s *Session) finishStages(ctx context.Context, cause error) error {
	if inProfile := s.sequence.leave != nil; !inProfile {
		return cause
	}
	if cause == nil && s.plan.Scenario.Sweep.Skip {
		cause = failure.Skip("no sweep was asked for")
	}
	if err := s.sequence.end(ctx, cause); err != nil {
		return err
	}
	return s.sequence.runAll(ctx, s.stagesAfter()...)
}

func (s *Session) release() {
	if s.log != nil {
		_ = s.log.Close()
	}
	s.target.Weights().Release()
	s.run.Unlock()
}

// serveUntilStopped holds a server of ours until the user ends it: no such server outlives this process.
func (s *Session) serveUntilStopped(ctx context.Context) error {
	if s.server.Died == nil {
		return nil
	}
	if err := runstore.WriteReport(s.run.Run); err != nil {
		return err
	}
	if s.ended != nil {
		s.ended()
	}
	s.progress.Log.Info("the record and report are saved; serving at " + s.server.Address.URLs[0] + " until Ctrl-C")
	select {
	case <-ctx.Done():
		return nil
	case death := <-s.server.Died:
		return s.serverDied(death)
	}
}

func (s *Session) conclude(err, teardownErr error) {
	record := s.Record()
	err = cmp.Or(err, teardownErr)
	record.Outcome = runstore.OutcomeOf(err)
	_, notOurs := s.target.(target.Running)
	kept := record.Deployment != nil && record.Deployment.Kept
	switch {
	case record.Status == results.Pending:
		record.SetStatus(results.Failed, s.causeOf(err))
	case record.Status == results.Deployed && teardownErr == nil && !notOurs && !kept:
		record.SetStatus(results.TornDown, s.causeOf(err))
	}
}

// causeOf is one line for the status history. The stage's reason has the rest.
func (s *Session) causeOf(err error) string {
	switch runstore.OutcomeOf(err) {
	case results.OutcomePassed:
		return "the run ended"
	case results.OutcomeInterrupted:
		return "the run was interrupted"
	}
	line, _, _ := strings.Cut(s.progress.Secrets().Hide(err.Error()), "\n")
	return strings.TrimSuffix(line, ":")
}

// unfinishedError drops the marks of the stages' error: a run that was not stored was not measured.
type unfinishedError struct{ stages, finish error }

func (e unfinishedError) Unwrap() error { return e.finish }

// Error says once what a full disk makes each step say.
func (e unfinishedError) Error() string {
	return strings.Join(slices.Compact(strings.Split(errors.Join(e.stages, e.finish).Error(), "\n")), "\n")
}
