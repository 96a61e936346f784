// Package fidelity owns the comparison of two deployments' predictions on the same prompts.
package fidelity

import (
	"context"
	"errors"
	"time"

	"github.com/servebench/servebench/results"
)

// Server posts JSON to a route such as /v1/completions. Its errors are *loadgen.Failure.
type Server interface {
	Post(ctx context.Context, route string, body, reply any) error
}

// Side is one of the two deployments.
type Side struct {
	Server Server
	Model  string
}

// Options shape a phase. Compare takes its prompts and tokens from the reference.
type Options struct {
	Prompts     []string
	Tokens      int
	Concurrency int
	Timeout     time.Duration
	Progress    func(done, total int)
}

// Record writes the baseline's reference to path.
func Record(context.Context, Side, string, Options) error { return errors.ErrUnsupported }

// Compare measures the candidate against a reference.
func Compare(context.Context, Side, string, string, Options) (results.Fidelity, error) {
	return results.Fidelity{}, errors.ErrUnsupported
}
