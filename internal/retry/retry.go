// Package retry owns waiting and trying again. Policies nest without multiplying: a failure that has had its tries in
// one is not tried again by any around it. Load is never retried, since its failures are figures.
package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/servebench/servebench/internal/failure"
)

// maxTries bounds work that keeps making progress.
const maxTries = 100

// Policy says when to try again.
type Policy struct {
	// Tries is how many may fail in a row.
	Tries int
	// Delay is the wait after the first failure. It doubles after each further one.
	Delay time.Duration
	// MaxWait is the longest wait that a server may ask for, through an error with a RetryAfter method.
	MaxWait time.Duration
	// Retryable tells a failure that is worth another try. If nil, those are the transient ones.
	Retryable func(error) bool
	// Progressed may report that a failed try got further than any before. The count and the delay then start again.
	Progressed func() bool
	// Notify may be told of each wait.
	Notify func(err error, wait time.Duration)
}

// exhausted marks a failure that has had its tries.
type exhausted struct{ error }

func (e exhausted) Unwrap() error { return e.error }

// GiveUp marks a failure so that no policy tries again.
func GiveUp(err error) error { return exhausted{err} }

func gaveUp(err error) bool {
	_, marked := errors.AsType[exhausted](err)
	return marked
}

// Do returns the last try's error, or the context's if that ended the tries.
func (p Policy) Do(ctx context.Context, try func() error) error {
	delays := &backoff.ExponentialBackOff{InitialInterval: p.Delay, Multiplier: 2, MaxInterval: time.Hour}
	var last error
	failures := 0
	operation := func() (any, error) {
		last = try()
		if last == nil || !p.retryable(last) {
			return nil, backoff.Permanent(last)
		}
		failures++
		if p.Progressed != nil && p.Progressed() {
			failures = 0
			delays.Reset()
		}
		wait := requestedWait(last)
		switch {
		case failures >= p.Tries || wait > p.MaxWait:
			return nil, backoff.Permanent(last)
		case wait > 0:
			return nil, &backoff.RetryAfterError{Duration: wait}
		}
		return nil, last
	}
	notify := func(_ error, wait time.Duration) {
		if p.Notify != nil {
			p.Notify(last, wait)
		}
	}
	_, err := backoff.Retry(ctx, operation,
		backoff.WithBackOff(delays), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(0), backoff.WithNotify(notify))
	switch {
	case err == nil || !p.retryable(last):
		return last
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return GiveUp(last)
}

// DoWithin bounds the time of each try, and counts the tries in the error once they are used up.
func (p Policy) DoWithin(ctx context.Context, timeout time.Duration, try func(context.Context) error) error {
	err := p.Do(ctx, func() error {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return try(bounded)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case gaveUp(err):
		return fmt.Errorf("%w, in %d attempts", err, p.Tries)
	}
	return err
}

func (p Policy) retryable(err error) bool {
	switch {
	case gaveUp(err):
		return false
	case p.Retryable != nil:
		return p.Retryable(err)
	}
	return errors.Is(err, failure.ErrTransient)
}

func requestedWait(err error) time.Duration {
	var request interface{ RetryAfter() time.Duration }
	if errors.As(err, &request) {
		return request.RetryAfter()
	}
	return 0
}

// Sleep waits, and returns the context's error if that has ended meanwhile.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}
