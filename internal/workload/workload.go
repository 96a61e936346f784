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
	chatOnly      bool
	firstFileLine int
	// content is nil where requests hold only text.
	content *content
	// sessions are the calls of a file of lengths. Most traces have one in each.
	sessions             [][]rows.Call
	blockTokens          float64
	agents               []agent
	agentSummary         Agents
	arrivals, laterTurns []time.Duration

	noting sync.Mutex
	notes  []string
}

// Load reads and checks the whole file. Its errors are bad input, with file and line.
func Load(spec Spec) (*Workload, error) {
	if spec.Shipped {
		spec.Dataset = shippedName
	}
	w := &Workload{spec: spec}
	err := w.spec.check()
	if err == nil && spec.Trace != "" {
		err = w.loadTrace()
	}
	if err == nil && spec.Dataset != "" {
		err = w.loadDataset()
	}
	if err == nil {
		err = w.loadContent()
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Name is "synthetic" or the file's base name, or its origin's.
func (w *Workload) Name() string {
	return cmp.Or(w.spec.Origin.Name, filepath.Base(cmp.Or(w.spec.Trace, w.spec.Dataset, "synthetic")))
}

// Rows counts the dataset's rows that are used. Request i has row i, and past the last they repeat.
func (w *Workload) Rows() int { return len(w.conversations) }

// Digest identifies all the file's parsed rows, whatever the slice or sample. It is empty without a file.
func (w *Workload) Digest() string { return w.digest }

// ChatOnly reports a dataset with rows that only the chat API can carry.
func (w *Workload) ChatOnly() bool { return w.chatOnly }

// CheckPortable refuses a dataset that cannot be read without the files beside it. The workload may be nil.
func (w *Workload) CheckPortable() error {
	if w == nil || w.firstFileLine == 0 {
		return nil
	}
	return fmt.Errorf("%s:%d: the row names a file, and another machine gets only the dataset; give its images as data URLs, or save it as Parquet with their bytes",
		w.spec.Dataset, w.firstFileLine)
}

// OnlyLengths reports a file that gives the lengths of requests, and no text.
func (w *Workload) OnlyLengths() bool { return len(w.sessions)+len(w.agents) > 0 }

// Arrivals are the offsets of a trace's requests after its slice and speed-up, and otherwise nil. Later turns have none.
// Request i of any series is the trace's arrival i; past the last it starts again, with new text.
func (w *Workload) Arrivals() []time.Duration { return slices.Clone(w.arrivals) }

// LaterTurns are the planned offsets of the turns that follow a trace's arrivals.
func (w *Workload) LaterTurns() []time.Duration { return slices.Clone(w.laterTurns) }

// Conversations gives their usual number of turns and the mean pause between those: the
// means of a dataset's sessions, if it has any, and else the settings.
func (w *Workload) Conversations() (turns int, think time.Duration) {
	s, later, pauses := w.spec, 0, 0.0
	if s.Trace != "" {
		return 0, w.agentSummary.Pause
	}
	for _, c := range w.conversations {
		if _, next := c.Split(s.Turns); len(c.Later) > 0 {
			for _, turn := range next {
				later, pauses = later+1, pauses+float64(*cmp.Or(turn.Delay, &s.ThinkTime))
			}
		}
	}
	for _, calls := range w.sessions {
		later, pauses = later+len(calls)-1, pauses+float64(calls[len(calls)-1].At-calls[0].At)
	}
	if count := len(w.conversations) + len(w.sessions); later > 0 {
		return 1 + (later+count-1)/count, time.Duration(pauses / float64(later))
	}
	return s.Turns, s.ThinkTime
}

// Longest gives the tokens of the request that needs the most context, last turn included.
func (w *Workload) Longest() (input, output int) {
	if input, output = w.longest(); w.spec.Inputs > 0 {
		return input, 0
	}
	return input, output
}

func (w *Workload) longest() (input, output int) {
	s := w.spec
	if w.OnlyLengths() {
		for _, calls := range w.sessions {
			for _, call := range calls {
				if call.Input+call.Output > input+output {
					input, output = call.Input, call.Output
				}
			}
		}
		for _, a := range w.agents {
			for _, call := range a.calls {
				if int(call.input+call.output) > input+output {
					input, output = int(call.input), int(call.output)
				}
			}
		}
		return input, output
	}
	input, usual := s.inputs.longest, s.outputs.longest
	if s.Dataset == "" && s.Turns > 1 {
		// Room for a chat template is left on any API, since a probe may yet choose chat.
		input += (s.Turns - 1) * (usual + input + messageTokens)
	}
	output = usual
	for _, c := range w.conversations {
		c, later := c.Split(s.Turns)
		replies := 0
		for turn := 0; ; turn++ {
			if output = max(output, c.Output); c.Written != nil {
				input = max(input, replies+generousTokens(c))
			}
			if turn == len(later) {
				break
			}
			replies, c = replies+cmp.Or(c.Output, usual), c.Then("", later[turn])
		}
	}
	return input, output
}

// generousTokens errs towards too many for a row that is sent whole.
func generousTokens(c rows.Conversation) int {
	const toolPreamble, partTokens = 256, 1024
	tokens := toolPreamble + textBytes(c)/2
	for _, m := range c.Written {
		tokens += messageTokens + partTokens*len(m.Parts)
	}
	return tokens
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
	source, err := w.textSource(ctx, o)
	return w.content.around(source), err
}

func (w *Workload) textSource(ctx context.Context, o SourceOptions) (loadgen.Source, error) {
	if len(o.Vocabulary.words) == 0 {
		o.Vocabulary = w.uncalibrated()
	}
	writer := w.newWriter(o)
	source, err := w.prompts(ctx, writer, o)
	if w.spec.Inputs > 0 && err == nil {
		source = writer.pooled(source)
	}
	return source, err
}

func (w *Workload) prompts(ctx context.Context, writer writer, o SourceOptions) (loadgen.Source, error) {
	switch {
	case len(w.agents) > 0:
		return w.agentSource(writer), nil
	case w.OnlyLengths():
		return w.traceSource(ctx, writer, o), nil
	case w.spec.Dataset != "":
		return w.datasetSource(ctx, writer, o)
	}
	shortest := w.spec.inputs.shortest
	if words := o.Vocabulary.wordsFor(shortest); words < 1 {
		w.note("The server's template alone takes %d tokens, so prompts of %d are sent longer. "+
			"Raise --input-tokens (generation_params.max_input_tokens).", o.Vocabulary.overhead, shortest)
	} else if words < fewestSaltWords && !w.spec.ReusePrompts {
		w.note("Prompts of %d tokens have room for so few words that some will repeat. "+
			"Raise --input-tokens (generation_params.max_input_tokens).", shortest)
	}
	return writer.synthetic, nil
}
