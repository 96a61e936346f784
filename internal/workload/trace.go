package workload

import (
	"cmp"
	"context"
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
	if rows.HoldsAgents(s.Trace) {
		return w.loadAgents()
	}
	trace, err := rows.ReadTrace(s.Trace, rows.TraceOptions{End: s.TraceEnd, Unit: s.TraceUnit})
	if err != nil {
		return err
	}
	w.digest, w.notes = trace.Digest, trace.Notes
	calls := slices.Clone(slices.DeleteFunc(trace.Calls, func(call rows.Call) bool { return call.At < s.TraceStart }))
	if len(calls) == 0 {
		return failure.Input("%s: no row lies in the slice, and the last is at %v; change --trace-start or --trace-end "+
			"(workload.trace_start, workload.trace_end)", s.Trace, trace.Last.Round(time.Millisecond))
	}
	for i, call := range calls {
		offset := float64(call.At-s.TraceStart) / cmp.Or(s.TraceSpeed, 1)
		if offset > float64(longestReplay) {
			return failure.Input("%s: the replay would take over a year; check the timestamps, raise --trace-speed or set --trace-end", s.Trace)
		}
		calls[i].At, calls[i].Input, calls[i].Output = time.Duration(offset), s.scaled(call.Input), s.scaled(call.Output)
	}
	markReused(calls)
	w.sessions, w.blockTokens = sessionsOf(calls), float64(trace.BlockTokens)*s.scale()
	for _, session := range w.sessions {
		w.arrivals = append(w.arrivals, session[0].At)
		for _, call := range session[1:] {
			w.laterTurns = append(w.laterTurns, call.At)
		}
	}
	slices.Sort(w.laterTurns)
	return nil
}

// useLengths takes a dataset that has no text.
func (w *Workload) useLengths(trace rows.Trace) error {
	s := w.spec
	switch {
	case s.NeedsText:
		return failure.Input("%s holds only lengths, and scoring needs text; give it a dataset of its own (score.dataset)", s.Dataset)
	case s.SharedPrefix != 0 || s.OutputSpread != 0 || s.ThinkTime != 0 || s.JoinLines:
		return failure.Input("%s sets its own lengths and pauses; leave out --shared-prefix, --output-spread, --think-time and --join-lines", s.Dataset)
	}
	markReused(trace.Calls)
	w.sessions, w.blockTokens = sessionsOf(trace.Calls), float64(trace.BlockTokens)
	for i, calls := range w.sessions {
		w.sessions[i] = calls[:min(len(calls), cmp.Or(s.Turns, len(calls)))]
	}
	return nil
}

// sessionsOf groups the calls, in order of each group's first.
func sessionsOf(calls []rows.Call) (sessions [][]rows.Call) {
	places := map[int]int{}
	for i, call := range calls {
		if call.Link != nil {
			if place, begun := places[call.Link.Conversation]; begun {
				sessions[place] = append(sessions[place], call)
				continue
			}
			places[call.Link.Conversation] = len(sessions)
		}
		sessions = append(sessions, calls[i:i+1:i+1])
	}
	return sessions
}

func (w *Workload) traceSource(ctx context.Context, writer writer, o SourceOptions) loadgen.Source {
	short, turnTokens := 0, 0
	for _, calls := range w.sessions {
		if writer.vocabulary.wordsFor(calls[0].Input) < 1 {
			short++
		}
	}
	if short > 0 {
		w.note("%s: prompts that are shorter than the server's template are sent longer (rows: %d). "+
			"The completions API (--api completions) has the shortest template.", w.Name(), short)
	}
	if o.Chat && slices.ContainsFunc(w.sessions, func(calls []rows.Call) bool { return len(calls) > 1 }) {
		turnTokens = templateOfTurn(ctx, o)
	}
	return func(series string, index int) loadgen.Request {
		place := wrap(index, len(w.sessions))
		s := session{
			writer: writer, calls: w.sessions[place], series: series, index: index, lap: (index - place) / len(w.sessions),
			blockTokens: w.blockTokens, turnTokens: turnTokens,
		}
		return s.leadOn(s.standalone(0), 0)
	}
}

// templateOfTurn is what a chat template adds for a reply and the next message.
func templateOfTurn(ctx context.Context, o SourceOptions) int {
	const usual = 10
	overhead := o.Vocabulary.overhead
	if o.Count != nil {
		user, reply := loadgen.Message{Role: "user", Content: opening}, loadgen.Message{Role: "assistant", Content: opening}
		if tokens, err := o.Count(ctx, loadgen.Request{Messages: []loadgen.Message{user, reply, user}}); err == nil {
			return max(0, tokens-overhead-2)
		}
	}
	return min(usual, 2*(overhead-1))
}

// session writes the requests of one chain of calls.
type session struct {
	writer
	calls       []rows.Call
	series      string
	index, lap  int
	turnTokens  int
	blockTokens float64
}

// standalone is a turn's request where it takes nothing from the one before.
func (s session) standalone(turn int) loadgen.Request {
	call, own := s.calls[turn], s.series
	if turn > 0 {
		own += " turn " + strconv.Itoa(turn)
	}
	if len(call.Blocks) == 0 || s.vocabulary.wordsFor(call.Input) < 1 {
		return s.sized(s.prompt(own, s.index, call.Input), call.Input, call.Output)
	}
	request := s.sized(s.blocks(own, call), call.Input, call.Output)
	request.Reusable = s.reusable(min(int(float64(call.Reused)*s.blockTokens), call.Input))
	return request
}

// leadOn makes a turn's request lead to the next, if there is one.
func (s session) leadOn(request loadgen.Request, turn int) loadgen.Request {
	if turn+1 == len(s.calls) {
		return request
	}
	before := request
	request.KeepText = true
	request.Next = func(reply string) (next loadgen.Request, think time.Duration) {
		call := s.calls[turn+1]
		if call.Link.Extends {
			next = s.extended(before, reply, turn+1)
		} else {
			next = s.standalone(turn + 1)
		}
		if gap := call.At - s.calls[turn].At; call.Link.Delayed {
			think = gap
		} else {
			next.Gap = gap
		}
		return s.leadOn(next, turn+1), think
	}
	return request
}

// extended adds the server's reply and new words to the request before, up to the turn's length.
func (s session) extended(before loadgen.Request, reply string, turn int) loadgen.Request {
	call, last := s.calls[turn], s.calls[turn-1]
	random, room := s.seeded("turn "+strconv.Itoa(turn), s.series, s.index), call.Input-last.Input-s.turnTokens
	words := s.wordsIn(room - last.Output)
	reusable := loadgen.History
	// The trace's client did not send all of the reply back, as with reasoning, or this server's had no text.
	if kept := max(1, min(last.Output, room-1)); words < 1 || strings.TrimSpace(reply) == "" {
		reply, words = s.words(random, s.wordsIn(kept)), max(1, s.wordsIn(room-kept))
		reusable = last.Input
	}
	next := s.followed(before, reply, random, words, call.Output)
	next.Reusable = s.reusable(reusable)
	return next
}

// blocks writes a prompt in which equal ids are equal text, within one lap of the trace. The
// template's tokens are taken from the first block, so that the others begin at the trace's own boundaries.
func (s session) blocks(own string, call rows.Call) string {
	total, written := s.vocabulary.wordsFor(call.Input), 0
	var prompt strings.Builder
	prompt.Grow(7 * (total + 1))
	prompt.WriteString(opening)
	for i, id := range call.Blocks {
		end := max(written, min(total, s.vocabulary.wordsFor(int(float64(i+1)*s.blockTokens))))
		prompt.WriteString(s.words(s.salted("block "+strconv.Itoa(s.lap), s.series, int(id)), end-written))
		written = end
	}
	prompt.WriteString(s.words(s.salted("salt", own, s.index), total-written))
	return prompt.String()
}
