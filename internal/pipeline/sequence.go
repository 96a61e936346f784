package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/results"
)

const (
	teardownStage  = "teardown"
	stageAttempts  = 3
	retryDelay     = 5 * time.Second
	cleanupTimeout = time.Minute
)

// stage is one named step. It returns a failure.Skip to be skipped, and a transient failure to be tried again.
type stage struct {
	name string
	run  func(context.Context) error
}

// cleanups undo what the stages have made.
type cleanups []func(context.Context) error

func (c *cleanups) add(cleanup func(context.Context) error) { *c = append(*c, cleanup) }

// runAll tries each once, the latest first.
func (c *cleanups) runAll(ctx context.Context) error {
	var errs []error
	for _, cleanup := range slices.Backward(*c) {
		errs = append(errs, cleanup(ctx))
	}
	*c = nil
	return errors.Join(errs...)
}

// sequence runs stages: it times and logs each, and keeps a list of them.
type sequence struct {
	stages   *[]results.Stage
	save     func() error
	progress *progress.Reporter
	// planned names the stages in order, without the teardown. Those after one that fails are listed as skipped.
	planned []string

	// leave is set while a stage is running.
	leave func()
}

// runAll stops at the first error.
func (s *sequence) runAll(ctx context.Context, stages ...stage) error {
	for _, next := range stages {
		err := s.begin(next.name)
		if err == nil {
			err = s.attempt(ctx, next.run)
		}
		if err := s.end(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

// teardown runs even after the context has ended.
func (s *sequence) teardown(ctx context.Context, undo *cleanups) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	err := s.runAll(ctx, stage{teardownStage, func(ctx context.Context) error {
		if len(*undo) == 0 {
			return failure.Skip("nothing was started")
		}
		return undo.runAll(ctx)
	}})
	// A full disk keeps a stage from starting, but must not keep a server alive.
	return errors.Join(err, undo.runAll(ctx))
}

func (s *sequence) latest() *results.Stage { return &(*s.stages)[len(*s.stages)-1] }

// begin starts a stage, unless it is running. The caller must end it, also after an error.
func (s *sequence) begin(name string) error {
	if s.leave != nil {
		return nil
	}
	*s.stages = append(*s.stages, results.Stage{Name: name, Status: results.StageRunning, StartedAt: time.Now().UTC()})
	s.leave = s.progress.EnterStage(name, append(slices.Clip(s.planned), teardownStage))
	return s.save()
}

// attempt does work of the running stage. It is repeated after a transient failure that no request has retried itself,
// such as a clash with another upload.
func (s *sequence) attempt(ctx context.Context, run func(context.Context) error) error {
	attempts := 0
	notify := func(err error, wait time.Duration) {
		name := s.latest().Name
		s.progress.Log.Warn(fmt.Sprintf("%s: %v; trying again in %s", name, err, wait), "stage", name, "attempt", attempts)
	}
	return retry.Policy{Tries: stageAttempts, Delay: retryDelay, Notify: notify}.Do(ctx, func() error {
		attempts++
		if attempts > 1 {
			s.latest().Attempts = attempts
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return run(ctx)
	})
}

// end stores what came of the running stage. It returns the error that stops the run, if any.
func (s *sequence) end(ctx context.Context, err error) error {
	s.leave()
	s.leave = nil
	entry, log := s.latest(), s.progress.Log
	name, elapsed := entry.Name, time.Since(entry.StartedAt)
	entry.Seconds = new(elapsed.Seconds())
	switch {
	case failure.IsSkip(err):
		*entry = results.Stage{Name: name, Status: results.StageSkipped, Reason: err.Error()}
		err = nil
		log.Log(ctx, progress.LevelDetail, name+": skipped ("+entry.Reason+")", "stage", name, "status", entry.Status)
	case err == nil:
		entry.Status = results.StageOK
		log.Info(name+": done in "+progress.Brief(elapsed), "stage", name, "status", entry.Status, "seconds", *entry.Seconds)
	case errors.Is(ctx.Err(), context.Canceled):
		entry.Status, entry.Reason = results.StageInterrupted, "interrupted"
		err = ctx.Err()
		log.Info(name+": interrupted", "stage", name, "status", entry.Status, "seconds", *entry.Seconds)
	default:
		entry.Status, entry.Reason = results.StageFailed, err.Error()
		log.Info(name+": failed after "+progress.Brief(elapsed), "stage", name, "status", entry.Status, "error", entry.Reason)
	}
	err = cmp.Or(err, s.save())
	if at := slices.Index(s.planned, name); err != nil && at >= 0 {
		for _, left := range s.planned[at+1:] {
			*s.stages = append(*s.stages, results.Stage{Name: left, Status: results.StageSkipped, Reason: name + " did not pass"})
		}
	}
	return err
}
