package workload

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

// parallelCounts bounds the requests to the server's tokenizer.
const parallelCounts = 8

const shippedName = "the shipped conversations"

// shippedConversations are harmless, and were written by a model for this project.
//
//go:embed conversations.jsonl
var shippedConversations string

func (w *Workload) loadDataset() error {
	sample := newSample(w.spec)
	keep, read := sample.add, rows.ReadDataset
	joiner := joiner{least: joinedBytesPerToken * w.spec.InputTokens, keep: sample.add}
	if w.spec.JoinLines {
		keep = joiner.add
	}
	if w.spec.Inputs > 0 {
		read = rows.ReadTexts
	}
	if w.spec.Shipped {
		read = func(name, _ string, keep func(rows.Conversation)) (rows.Dataset, error) {
			return rows.ParseDataset(name, strings.NewReader(shippedConversations), keep)
		}
	}
	dataset, err := read(w.spec.Dataset, w.spec.Column, keep)
	if err != nil {
		return err
	}
	w.digest, w.notes, w.chatOnly, w.firstFileLine = dataset.Digest, dataset.Notes, dataset.ChatOnly, dataset.FirstFileLine
	if dataset.Lengths != nil {
		return w.useLengths(*dataset.Lengths)
	}
	if joiner.finish(); joiner.refused > 0 {
		return failure.Input("%s:%d: the row is more than a prompt, so --join-lines (workload.join_lines) cannot join it", w.spec.Dataset, joiner.refused)
	}
	w.conversations = sample.shuffled()
	w.noteSample(sample)
	w.noteOverridden()
	return nil
}

// noteOverridden tells of the settings that the rows do not follow, and of the rows' keys that a setting overrides.
func (w *Workload) noteOverridden() {
	s, bytes, prompts := w.spec, 0, 0
	for _, c := range w.conversations {
		if c.Shape == rows.Bare && len(c.Later) == 0 {
			bytes, prompts = bytes+len(c.Turns[0].Text), prompts+1
		}
		if s.OutputChosen && c.Output > 0 {
			w.note("%s: rows have their own output lengths, which are used in place of --output-tokens (generation_params.max_output_tokens). "+
				"To use one length, remove that key from the rows.", w.Name())
		}
		if s.Forced && c.Fields["stop"] != nil {
			w.note("%s: the rows' stop words are not sent, since they would end a forced reply. To send them, use --output natural (workload.output).", w.Name())
		}
	}
	if mean := bytes / max(prompts, 1) / 4; s.InputChosen && prompts == len(w.conversations) && mean < s.InputTokens/2 {
		w.note("%s: its prompts have about %d tokens, and --input-tokens (generation_params.max_input_tokens) is only their limit. "+
			"For prompts of %d tokens, add --join-lines (workload.join_lines).", w.Name(), max(mean, 1), s.InputTokens)
	}
}

// script is a row that is ready to be sent.
type script struct {
	// start is the first request's conversation, and later holds the next turns.
	start rows.Conversation
	later []rows.Conversation
	// cuts has one entry for each request.
	cuts []cut
	// tokens is the first request's length by the server's tokenizer; zero if that was not asked.
	tokens int
	// tooLong marks a row that cannot be cut, and seems to pass the limit.
	tooLong bool
}

// plan finds each request's cut. Replies are not known yet, so it leaves room for the
// longest, with a margin because text can be read as more tokens than it was written in.
func (s *script) plan(ctx context.Context, f fitter) error {
	longest := f.outputs.longest
	c := s.start
	for turn := range len(s.later) + 1 {
		if reply := min(cmp.Or(c.Output, longest), f.InputTokens); turn > 0 {
			c = c.Then(strings.Repeat(" "+opening, reply+2+reply/20), s.later[turn-1])
		}
		// A call cannot lose its result, nor a tool a part of its schema.
		if c.Written != nil {
			s.cuts, s.tooLong = append(s.cuts, cut{}), s.tooLong || textBytes(c)/4 > f.InputTokens
			continue
		}
		without, tokens, err := f.fit(ctx, c)
		if err != nil {
			return err
		}
		if turn == 0 {
			s.tokens = tokens
		}
		if without.bytes > 0 && without.turns >= len(s.start.Turns) && c.Turns[without.turns].Bot {
			without.turns, without.bytes = without.turns+1, 0 // a place in the stand-in means nothing in the real reply
		}
		s.cuts = append(s.cuts, without)
	}
	return nil
}

// play gives a turn's request, for the conversation so far.
func (s *script) play(w writer, c rows.Conversation, lead string, index, turn int) loadgen.Request {
	request := w.render(c, s.cuts[turn], lead)
	if request.MaxTokens, request.Fields = cmp.Or(c.Output, w.size(index, turn).output), c.Fields; turn == 0 {
		request.InputTokens = s.tokens
	} else if s.cuts[turn] == (cut{}) {
		request.Reusable = w.reusable(loadgen.History)
	}
	if turn < len(s.later) {
		request.KeepText = true
		request.Next = func(reply string) (loadgen.Request, time.Duration) {
			if !w.chat || c.Shape == rows.Persona {
				reply = strings.TrimSpace(reply) // the template has its own spaces
			}
			next := s.later[turn]
			return s.play(w, c.Then(spoken(reply), next), lead, index, turn+1), *cmp.Or(next.Delay, new(w.size(index, turn+1).think))
		}
	}
	return request
}

// lead is what precedes a row's text: any shared prefix, and the request's salt.
func (w writer) lead(salt func(words int) string) string {
	switch {
	case !w.ReusePrompts:
		return w.prefix + salt(min(saltWords, max(fewestSaltWords, w.InputTokens/16))) + "\n"
	case w.SharedPrefix > 0:
		return w.prefix + "\n"
	}
	return ""
}

func (w *Workload) datasetSource(ctx context.Context, writer writer, o SourceOptions) (loadgen.Source, error) {
	longestWord := slices.MaxFunc(writer.vocabulary.words, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	lead := writer.lead(func(words int) string { return strings.Repeat(" "+longestWord, words) })
	scripts, err := w.planScripts(ctx, fitter{writer, o.Count, lead}, o.Progress)
	if err != nil {
		return nil, err
	}
	if w.chatOnly && !o.Chat {
		w.note("%s: only the rows' text is used where a prompt is needed, without their tools, formats and images. "+
			"If those matter, give rows without them.", w.Name())
	}
	w.noteScripts(scripts, o.Count == nil)
	return func(series string, index int) loadgen.Request {
		lead := writer.lead(func(words int) string { return writer.words(writer.salted("salt", series, index), words) })
		s := &scripts[wrap(index, len(scripts))]
		return s.play(writer, s.start, lead, index, 0)
	}, nil
}

func (w *Workload) planScripts(ctx context.Context, f fitter, progress func(done, total int)) ([]script, error) {
	scripts := make([]script, len(w.conversations))
	var reporting sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCounts)
	for i, c := range w.conversations {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if !f.chat {
				c = c.TextOnly()
			}
			scripts[i].start, scripts[i].later = c.Split(f.Turns)
			if err := scripts[i].plan(ctx, f); errors.Is(err, errNoRoom) {
				return failure.Input("%s:%d: the templates and the salt leave %v in %d tokens; "+
					"raise --input-tokens (generation_params.max_input_tokens)", f.Dataset, c.Line, err, f.InputTokens)
			} else if err != nil {
				return fmt.Errorf("counting the tokens of %s:%d: %w", f.Dataset, c.Line, err)
			}
			reporting.Lock()
			defer reporting.Unlock()
			if done++; progress != nil {
				progress(done, len(scripts))
			}
			return nil
		})
	}
	return scripts, group.Wait()
}

func (w *Workload) noteScripts(scripts []script, estimated bool) {
	truncated, short, tooLong := 0, 0, 0
	for _, s := range scripts {
		if slices.ContainsFunc(s.cuts, func(c cut) bool { return c != cut{} }) {
			truncated++
		}
		if len(s.cuts) < w.spec.Turns {
			short++
		}
		if s.tooLong {
			tooLong++
		}
	}
	if tooLong > 0 {
		w.note("%s: %d of %d rows seem longer than %d tokens, and are sent whole since they have tools or images. "+
			"Remove them, or raise --input-tokens (generation_params.max_input_tokens).", w.Name(), tooLong, len(scripts), w.spec.InputTokens)
	}
	if truncated > 0 && !w.spec.JoinLines {
		w.note("%s: %d of %d rows were truncated to %d tokens. To send more of them, raise --input-tokens (generation_params.max_input_tokens).",
			w.Name(), truncated, len(scripts), w.spec.InputTokens)
	}
	if short > 0 {
		w.note("%s: %d of %d rows have fewer than %d user turns, and end sooner. For equal conversations, lower --turns (workload.turns).",
			w.Name(), short, len(scripts), w.spec.Turns)
	}
	if estimated {
		w.note("%s: lengths are estimated at four characters a token, without the server's tokenizer, so a prompt may pass the limit. "+
			"If the server refuses some, lower --input-tokens (generation_params.max_input_tokens).", w.Name())
	}
}
