package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

// longestReplay keeps a slowed trace's offsets within a time.Duration.
const longestReplay = 365 * 24 * time.Hour

func (w *Workload) loadTrace() error {
	s := w.spec
	trace, err := rows.ReadTrace(s.Trace, s.TraceEnd)
	if err != nil {
		return err
	}
	w.digest, w.notes = trace.Digest, trace.Notes
	w.calls = slices.Clone(slices.DeleteFunc(trace.Calls, func(call rows.Call) bool { return call.At < s.TraceStart }))
	if len(w.calls) == 0 {
		return failure.Input("%s: no row lies in the slice, and the last is at %v; change --trace-start or --trace-end "+
			"(workload.trace_start, workload.trace_end)", s.Trace, trace.Last.Round(time.Millisecond))
	}
	for _, call := range w.calls {
		offset := float64(call.At-s.TraceStart) / cmp.Or(s.TraceSpeed, 1)
		if offset > float64(longestReplay) {
			return failure.Input("%s: the replay would take over a year; check the timestamps, raise --trace-speed or set --trace-end", s.Trace)
		}
		w.arrivals = append(w.arrivals, time.Duration(offset))
	}
	return nil
}

func (w *Workload) traceSource(writer writer) loadgen.Source {
	short := 0
	for _, call := range w.calls {
		if writer.vocabulary.wordsFor(call.Input) < 1 {
			short++
		}
	}
	if short > 0 {
		w.note("%s: prompts that are shorter than the server's template are sent longer (rows: %d). "+
			"The completions API (--api completions) has the shortest template.", w.Name(), short)
	}
	return func(series string, index int) loadgen.Request {
		row := wrap(index, len(w.calls))
		call := w.calls[row]
		if len(call.Blocks) == 0 || writer.vocabulary.wordsFor(call.Input) < 1 {
			return writer.sized(writer.prompt(series, index, call.Input), call.Input, call.Output)
		}
		lap := (index - row) / len(w.calls)
		return writer.sized(writer.blocks(series, index, lap, call), call.Input, call.Output)
	}
}

// blocks writes a prompt in which equal ids are equal text, within one lap of the trace. The
// template's tokens are taken from the first block, so that the others begin at the trace's own boundaries.
func (w writer) blocks(series string, index, lap int, call rows.Call) string {
	total, written := w.vocabulary.wordsFor(call.Input), 0
	var prompt strings.Builder
	prompt.Grow(7 * (total + 1))
	prompt.WriteString(opening)
	for i, id := range call.Blocks {
		end := max(written, min(total, w.vocabulary.wordsFor((i+1)*rows.BlockTokens)))
		prompt.WriteString(w.words(w.salted("block "+strconv.Itoa(lap), series, int(id)), end-written))
		written = end
	}
	prompt.WriteString(w.words(w.salted("salt", series, index), total-written))
	return prompt.String()
}
