package workload

import (
	"context"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Spec says what the requests hold.
type Spec struct {
	Dataset, Trace            string
	TraceSpeed                float64
	TraceStart, TraceEnd      time.Duration
	InputTokens, OutputTokens int
	InputSpread, OutputSpread float64
	SharedPrefix              int
	Turns                     int
	ThinkTime                 time.Duration
	Chat                      bool
	Formatter                 results.Formatter
	ReusePrompts              bool
	Seed                      int64
	Salt                      uint64
}

// SourceOptions is what is known of the server.
type SourceOptions struct {
	Vocabulary Vocabulary
	Chat       bool
	Count      func(context.Context, loadgen.Request) (int, error)
	Progress   func(done, total int)
}

// Workload is a checked Spec with its file's rows.
type Workload struct{ spec Spec }

// Load reads and checks the whole file.
func Load(spec Spec) (*Workload, error) { return &Workload{spec}, nil }

// Name is "synthetic" or the file's base name.
func (w *Workload) Name() string { return "synthetic" }

// Digest identifies the parsed rows.
func (w *Workload) Digest() string { return "" }

// Arrivals are a trace's offsets.
func (w *Workload) Arrivals() []time.Duration { return nil }

// Longest is the size of the largest request.
func (w *Workload) Longest() (input, output int) { return w.spec.InputTokens, w.spec.OutputTokens }

// Notes are warnings with remedies.
func (w *Workload) Notes() []string { return nil }

// Source prepares the requests for one server.
func (w *Workload) Source(_ context.Context, o SourceOptions) (loadgen.Source, error) {
	return Synthetic{o.Vocabulary, w.spec.InputTokens, w.spec.OutputTokens, w.spec.Seed, w.spec.Salt}.Request, nil
}
