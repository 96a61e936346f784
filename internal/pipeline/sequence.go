package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

const (
	teardownStage  = "teardown"
	stageAttempts  = 3
	retryDelay     = 5 * time.Second
	cleanupTimeout = time.Minute
)

// stage is one named step. It returns skip(reason) to be skipped, and a transient
// failure to be tried again.
type stage struct {
	name string
	run  func(context.Context) error
}

type skip string

func (s skip) Error() string { return string(s) }

// sequence runs stages: it times and logs each, keeps the record's list of them, and
// undoes their work in reverse order.
type sequence struct {
	record *results.Record
	save   func() error
	log    *slog.Logger
	// show replaces the live line.
	show       func(text string, remaining time.Duration)
	showStages func(names []string, current int)
	// planned names the stages in order, teardown included.
	planned  []string
	cleanups []func(context.Context) error

	mu      sync.Mutex
	current string
	status  string
	due     time.Time
}

// onTeardown registers the undoing of something that a stage has made.
func (s *sequence) onTeardown(cleanup func(context.Context) error) {
	s.cleanups = append(s.cleanups, cleanup)
}

// runAll stops at the first error, and lists the later stages as skipped.
func (s *sequence) runAll(ctx context.Context, stages []stage) error {
	s.planned = nil
	for _, next := range append(slices.Clip(stages), stage{name: teardownStage}) {
		s.planned = append(s.planned, next.name)
	}
	for i, next := range stages {
		if err := s.run(ctx, next); err != nil {
			for _, left := range stages[i+1:] {
				s.record.Stages = append(s.record.Stages,
					results.Stage{Name: left.name, Status: results.StageSkipped, Reason: next.name + " did not pass"})
			}
			return err
		}
	}
	return nil
}

// teardown runs even after the context has ended, and tries every clean-up.
func (s *sequence) teardown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	undo := func(ctx context.Context) error {
		cleanups := s.cleanups
		if s.cleanups = nil; len(cleanups) == 0 {
			return skip("nothing was started")
		}
		var errs []error
		for _, cleanup := range slices.Backward(cleanups) {
			errs = append(errs, cleanup(ctx))
		}
		return errors.Join(errs...)
	}
	err := s.run(ctx, stage{teardownStage, undo})
	// A full disk keeps a stage from starting, but must not keep a server alive.
	if len(s.cleanups) > 0 {
		err = errors.Join(err, undo(ctx))
	}
	return err
}

func (s *sequence) run(ctx context.Context, next stage) error {
	started := time.Now()
	s.record.Stages = append(s.record.Stages, results.Stage{Name: next.name, Status: results.StageRunning, StartedAt: started.UTC()})
	attempts, err := 0, s.save()
	if err == nil {
		stopHeartbeat := s.startHeartbeat(next.name, started)
		attempts, err = s.attempt(ctx, next)
		stopHeartbeat()
	}
	entry := &s.record.Stages[len(s.record.Stages)-1]
	if attempts > 1 {
		entry.Attempts = attempts
	}
	elapsed := time.Since(started)
	entry.Seconds = new(elapsed.Seconds())
	reason, skipped := errors.AsType[skip](err)
	switch {
	case skipped:
		*entry, err = results.Stage{Name: next.name, Status: results.StageSkipped, Reason: string(reason)}, nil
		s.log.Log(ctx, levelProgress, next.name+": skipped ("+entry.Reason+")", "stage", next.name, "status", entry.Status)
	case err == nil:
		entry.Status = results.StageOK
		s.log.Info(next.name+": done in "+brief(elapsed), "stage", next.name, "status", entry.Status, "seconds", *entry.Seconds)
	case errors.Is(ctx.Err(), context.Canceled):
		entry.Status, entry.Reason, err = results.StageInterrupted, "interrupted", ctx.Err()
		s.log.Info(next.name+": interrupted", "stage", next.name, "status", entry.Status, "seconds", *entry.Seconds)
	default:
		entry.Status, entry.Reason = results.StageFailed, err.Error()
		s.log.Info(next.name+": failed after "+brief(elapsed), "stage", next.name, "status", entry.Status, "error", entry.Reason)
	}
	if saveErr := s.save(); err == nil {
		return saveErr
	}
	return err
}

func (s *sequence) attempt(ctx context.Context, next stage) (int, error) {
	for attempt := 1; ; attempt++ {
		err := ctx.Err()
		if err == nil {
			err = next.run(ctx)
		}
		if !errors.Is(err, failure.ErrTransient) || attempt == stageAttempts {
			return attempt, err
		}
		delay := retryDelay * time.Duration(attempt)
		s.log.Warn(fmt.Sprintf("%s: %v; trying again in %s", next.name, err, delay), "stage", next.name, "attempt", attempt)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return attempt, ctx.Err()
		}
	}
}

func brief(duration time.Duration) string {
	switch {
	case duration < time.Second:
		return duration.Round(time.Millisecond).String()
	case duration < time.Minute:
		return duration.Round(100 * time.Millisecond).String()
	default:
		return duration.Round(time.Second).String()
	}
}
