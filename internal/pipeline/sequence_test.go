package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
)

var errBroken = errors.New("broken")

// watched is a sequence with what it logged, saved and undid.
type watched struct {
	sequence
	progress.Unseen
	undo          cleanups
	logged        strings.Builder
	saved, undone []string
	saveErr       error
}

func (w *watched) Handler(string) slog.Handler {
	return slog.NewTextHandler(&w.logged, &slog.HandlerOptions{Level: progress.LevelDetail})
}

func newWatched(planned ...string) *watched {
	w := &watched{}
	w.sequence = sequence{stages: new([]results.Stage), planned: planned, progress: progress.New(w, "", secret.NewSet()), save: func() error {
		w.saved = append(w.saved, w.latest().Name+" "+string(w.latest().Status))
		return w.saveErr
	}}
	return w
}

// making is a stage that leaves something to undo.
func (w *watched) making(name string, undoErr error) stage {
	return stage{name, func(context.Context) error {
		w.undo.add(func(ctx context.Context) error {
			w.undone = append(w.undone, name)
			return errors.Join(ctx.Err(), undoErr)
		})
		return nil
	}}
}

func taking(name string, duration time.Duration, err error) stage {
	return stage{name, func(ctx context.Context) error {
		select {
		case <-time.After(duration):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
}

func (w *watched) wantStages(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range *w.stages {
		text := entry.Name + " " + string(entry.Status)
		if entry.Seconds != nil {
			text += fmt.Sprintf(" %gs", *entry.Seconds)
		}
		if entry.Attempts > 0 {
			text += fmt.Sprintf(" x%d", entry.Attempts)
		}
		got = append(got, strings.TrimSuffix(text+": "+entry.Reason, ": "))
	}
	wantList(t, got, want...)
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("error %v, want %v", got, want)
	}
}

func TestStagesAreTimedSkippedAndSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched()
		wantError(t, w.runAll(t.Context(), taking("a", 2500*time.Millisecond, nil), taking("b", time.Second, failure.Skip("cached"))), nil)
		wantError(t, w.teardown(t.Context(), &w.undo), nil)
		w.wantStages(t, "a ok 2.5s", "b skipped: cached", "teardown skipped: nothing was started")
		wantList(t, w.saved, "a running", "a ok", "b running", "b skipped", "teardown running", "teardown skipped")
	})
}

func TestOnlyTransientFailuresAreRetried(t *testing.T) {
	flaky := failure.Transient("flaky")
	for want, errs := range map[string][]error{
		"a ok 5s x2":               {flaky, nil},
		"a failed 15s x3: flaky":   {flaky, flaky, flaky},
		"a failed 5s x2: broken":   {flaky, errBroken},
		"a failed 0s: a wrong key": {failure.Input("a wrong key")},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, calls := newWatched(), 0
			err := w.runAll(t.Context(), stage{"a", func(context.Context) error { calls++; return errs[calls-1] }})
			wantError(t, err, errs[len(errs)-1])
			w.wantStages(t, want)
		})
	}
}

func TestHeartbeatLastsAsLongAsItsStage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched()
		wantError(t, w.runAll(t.Context(), stage{"fetch", func(context.Context) error {
			w.progress.Status(50*time.Second, "1 of 2 GB")
			time.Sleep(70 * time.Second)
			return nil
		}}), nil)
		time.Sleep(time.Hour)
		var messages []string
		for line := range strings.Lines(w.logged.String()) {
			messages = append(messages, strings.Split(line, `"`)[1])
		}
		wantList(t, messages, "fetch: still running after 30s; 1 of 2 GB, about 20s left",
			"fetch: still running after 1m0s; 1 of 2 GB", "fetch: done in 1m10s")
	})
}

func TestFailureUndoesEverythingInReverseAndOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stuck := newWatched("a", "b", "c", "d"), errors.New("stuck")
		stages := []stage{w.making("a", nil), w.making("b", stuck), taking("c", time.Second, errBroken), w.making("d", nil)}
		wantError(t, w.runAll(t.Context(), stages...), errBroken)
		wantError(t, w.teardown(t.Context(), &w.undo), stuck)
		w.wantStages(t, "a ok 0s", "b ok 0s", "c failed 1s: broken", "d skipped: c did not pass", "teardown failed 0s: stuck")
		wantError(t, w.teardown(t.Context(), &w.undo), nil)
		wantList(t, w.undone, "b", "a")
	})
}

func TestCancellationEndsAnyWaitAndStillUndoes(t *testing.T) {
	for _, waiting := range []stage{taking("c", time.Hour, nil), taking("c", 0, failure.Transient("flaky"))} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(2*time.Second, cancel).Stop()
			w := newWatched()
			wantError(t, w.runAll(ctx, w.making("a", nil), w.making("b", nil), waiting), context.Canceled)
			wantError(t, w.teardown(ctx, &w.undo), nil)
			w.wantStages(t, "a ok 0s", "b ok 0s", "c interrupted 2s: interrupted", "teardown ok 0s")
			wantList(t, w.undone, "b", "a")
		})
	}
}

func TestTeardownHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched()
		w.undo.add(taking("", time.Hour, nil).run)
		wantError(t, w.teardown(t.Context(), &w.undo), context.DeadlineExceeded)
		w.wantStages(t, "teardown failed 60s: context deadline exceeded")
	})
}

func TestFailingSaveStopsTheRunButNotTheTeardown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, full := newWatched(), errors.New("disk full")
		fill := stage{"b", func(context.Context) error { w.saveErr = full; return nil }}
		wantError(t, w.runAll(t.Context(), w.making("a", nil), fill, w.making("c", nil)), full)
		wantError(t, w.teardown(t.Context(), &w.undo), full)
		wantList(t, w.undone, "a")
		if slices.Contains(w.saved, "c running") {
			t.Error("a stage started after the record could not be saved")
		}
	})
}
