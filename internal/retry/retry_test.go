package retry

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/failure"
)

type busy time.Duration

func (busy) Error() string               { return "busy" }
func (busy) Unwrap() error               { return failure.ErrTransient }
func (b busy) RetryAfter() time.Duration { return time.Duration(b) }

func TestTriesAndWaits(t *testing.T) {
	flaky := failure.Transient("flaky")
	inner := Policy{Tries: 4, Delay: time.Second}
	for _, c := range []struct {
		name       string
		try        func(context.Context) error
		progressed func() bool
		tries      int
		took       time.Duration
	}{
		{"a passing failure", func(context.Context) error { return flaky }, nil, 3, 30 * time.Second},
		{"a lasting failure", func(context.Context) error { return errors.New("broken") }, nil, 1, 0},
		{"a requested wait", func(context.Context) error { return busy(time.Minute) }, nil, 3, 2 * time.Minute},
		{"too long a wait", func(context.Context) error { return busy(time.Hour) }, nil, 1, 0},
		{"endless progress", func(context.Context) error { return flaky }, func() bool { return true }, 100, 990 * time.Second},
		{"an inner policy", func(ctx context.Context) error {
			return fmt.Errorf("fetching: %w", inner.Do(ctx, func() error { return flaky }))
		}, nil, 1, 7 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			started, tries := time.Now(), 0
			policy := Policy{Tries: 3, Delay: 10 * time.Second, MaxWait: time.Minute, Progressed: c.progressed}
			err := policy.Do(t.Context(), func() error {
				tries++
				return c.try(t.Context())
			})
			if took := time.Since(started).Round(time.Millisecond); err == nil || tries != c.tries || took != c.took {
				t.Errorf("%s: %d tries in %s gave %v", c.name, tries, took, err)
			}
		})
	}
}
