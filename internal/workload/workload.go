// Package workload owns what the requests hold. Request i of a series is a pure
// function of the seed, the series, i and the run's salt.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

// Workload is a checked Spec with its file's rows.
type Workload struct {
	spec          Spec
	digest        string
	conversations []rows.Conversation
	calls         []rows.Call
	arrivals      []time.Duration

	noting sync.Mutex
	notes  []string
}

// Load reads and checks the whole file. Its errors are bad input, with file and line.
func Load(spec Spec) (*Workload, error) {
	if spec.Shipped {
		spec.Dataset = shippedName
	}
	w := &Workload{spec: spec}
	err := spec.check()
	if err == nil && spec.Trace != "" {
		err = w.loadTrace()
	}
	if err == nil && spec.Dataset != "" {
		err = w.loadDataset()
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Name is "synthetic" or the file's base name.
func (w *Workload) Name() string {
	return filepath.Base(cmp.Or(w.spec.Trace, w.spec.Dataset, "synthetic"))
}

// Rows counts the dataset's rows that are used. Request i has row i, and past the last they repeat.
func (w *Workload) Rows() int { return len(w.conversations) }

// Digest identifies all the file's parsed rows, whatever the slice or sample. It is empty without a file.
func (w *Workload) Digest() string { return w.digest }

// Arrivals are a trace's offsets after its slice and speed-up, and otherwise nil.
// Request i of any series is the trace's row i; past the last row it starts again, with new text.
func (w *Workload) Arrivals() []time.Duration { return slices.Clone(w.arrivals) }

// Longest gives the tokens of the request that needs the most context, last turn included.
func (w *Workload) Longest() (input, output int) {
	s := w.spec
	if s.Trace != "" {
		call := slices.MaxFunc(w.calls, func(a, b rows.Call) int { return cmp.Compare(a.Input+a.Output, b.Input+b.Output) })
		return call.Input, call.Output
	}
	_, input = bounds(s.InputTokens, s.InputSpread)
	_, output = bounds(s.OutputTokens, s.OutputSpread)
	if s.Dataset == "" && s.Turns > 1 {
		// Room for a chat template is left on any API, since a probe may yet choose chat.
		input += (s.Turns - 1) * (output + input + messageTokens)
	}
	return input, output
}

// Notes are warnings with their remedies. Source adds to them.
func (w *Workload) Notes() []string {
	w.noting.Lock()
	defer w.noting.Unlock()
	return slices.Clone(w.notes)
}

func (w *Workload) note(format string, args ...any) {
	w.noting.Lock()
	defer w.noting.Unlock()
	if note := fmt.Sprintf(format, args...); !slices.Contains(w.notes, note) {
		w.notes = append(w.notes, note)
	}
}

// SourceOptions is what is known of the server.
type SourceOptions struct {
	// Vocabulary is calibrated on the API that will be used; its zero value is Uncalibrated.
	Vocabulary Vocabulary
	// Chat makes requests carry Messages in place of a Prompt.
	Chat bool
	// Count is the server's tokenizer, with special tokens and chat template, or nil.
	// It is called from several goroutines, and only before Source returns.
	Count func(context.Context, loadgen.Request) (int, error)
	// Progress, if set, is told of each dataset row that is ready, one call at a time.
	Progress func(done, total int)
}

// Source prepares the requests for one server. What it returns never calls the server.
func (w *Workload) Source(ctx context.Context, o SourceOptions) (loadgen.Source, error) {
	if len(o.Vocabulary.words) == 0 {
		o.Vocabulary = Uncalibrated()
	}
	writer := w.newWriter(o)
	switch {
	case w.spec.Trace != "":
		return w.traceSource(writer), nil
	case w.spec.Dataset != "":
		return w.datasetSource(ctx, writer, o)
	}
	shortest, _ := bounds(w.spec.InputTokens, w.spec.InputSpread)
	if words := o.Vocabulary.wordsFor(shortest); words < 1 {
		w.note("The server's template alone takes %d tokens, so prompts of %d are sent longer. "+
			"Raise --input-tokens (generation_params.max_input_tokens).", o.Vocabulary.overhead, shortest)
	} else if words < fewestSaltWords && !w.spec.ReusePrompts {
		w.note("Prompts of %d tokens have room for so few words that some will repeat. "+
			"Raise --input-tokens (generation_params.max_input_tokens).", shortest)
	}
	return writer.synthetic, nil
}
