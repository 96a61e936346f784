// Package retry owns asking a model again while scoring. Load is never retried, since its failures are figures.
package retry

import (
	"context"
	"fmt"
	"time"
)

// Policy says when to ask again.
type Policy struct {
	// Timeout bounds each attempt, and Delays holds the wait before each one after the first.
	Timeout time.Duration
	Delays  []time.Duration
	// MayPass tells a failure that is worth another attempt.
	MayPass func(error) bool
}

// Do returns the last attempt's error, or the context's once that has ended.
func (p Policy) Do(ctx context.Context, try func(context.Context) error) error {
	for retries := 0; ; retries++ {
		bounded, cancel := context.WithTimeout(ctx, p.Timeout)
		err := try(bounded)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !p.MayPass(err):
			return err
		case retries == len(p.Delays):
			return fmt.Errorf("%w, in %d attempts", err, retries+1)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(p.Delays[retries]):
		}
	}
}
