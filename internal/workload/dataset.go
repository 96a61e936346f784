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

const (
	// sampleRows bounds the memory, and the counting before the first request.
	sampleRows = 1000
	// parallelCounts bounds the requests to the server's tokenizer.
	parallelCounts = 8
)

const shippedName = "the shipped conversations"

// shippedConversations are harmless, and were written by a model for this project.
//
//go:embed conversations.jsonl
var shippedConversations string

func (w *Workload) loadDataset() error {
	random, seen := stream(uint64(w.spec.Seed), "rows", 0), 0
	most, read := max(sampleRows, w.spec.MostRows), rows.ReadDataset
	if w.spec.Shipped {
		read = func(name string, keep func(rows.Conversation)) (rows.Summary, error) {
			return rows.ParseDataset(name, strings.NewReader(shippedConversations), keep)
		}
	}
	summary, err := read(w.spec.Dataset, func(c rows.Conversation) {
		if seen++; seen <= most {
			w.conversations = append(w.conversations, c)
		} else if place := random.IntN(seen); place < most {
			w.conversations[place] = c
		}
	})
	if err != nil {
		return err
	}
	kept := w.conversations
	random.Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
	w.digest, w.notes = summary.Digest, summary.Notes
	if summary.Rows > most {
		w.note("%s: a sample of %d of its %d rows is used. Another --seed (workload.seed) gives another sample.", w.Name(), most, summary.Rows)
	}
	return nil
}

// script is a row that is ready to be sent.
type script struct {
	// start is the first request's conversation, and later holds the user's next turns.
	start rows.Conversation
	later []string
	// cuts has one entry for each request.
	cuts []cut
	// tokens is the first request's length by the server's tokenizer; zero if that was not asked.
	tokens int
}

func newScript(c rows.Conversation, turns int) script {
	s := script{start: c}
	first := slices.IndexFunc(c.Turns, func(turn rows.Turn) bool { return !turn.Bot })
	if turns <= 1 || first < 0 {
		return s
	}
	s.start.Turns = c.Turns[:first+1]
	for _, turn := range c.Turns[first+1:] {
		if !turn.Bot && len(s.later) < turns-1 {
			s.later = append(s.later, turn.Text)
		}
	}
	return s
}

func answered(c rows.Conversation, reply, next string) rows.Conversation {
	c.Turns = slices.Concat(c.Turns, []rows.Turn{{Bot: true, Text: reply}, {Text: next}})
	return c
}

// plan finds each request's cut. Replies are not known yet, so it leaves room for the
// longest, with a margin because text can be read as more tokens than it was written in.
func (s *script) plan(ctx context.Context, f fitter) error {
	_, longest := bounds(f.OutputTokens, f.OutputSpread)
	c := s.start
	for turn := range len(s.later) + 1 {
		if turn > 0 {
			c = answered(c, strings.Repeat(" "+opening, longest+2+longest/20), s.later[turn-1])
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
	if request.MaxTokens = w.size(index, turn).output; turn == 0 {
		request.InputTokens = s.tokens
	}
	if turn < len(s.later) {
		request.KeepText = true
		request.Next = func(reply string) (loadgen.Request, time.Duration) {
			if !w.chat || c.Shape == rows.Persona {
				reply = strings.TrimSpace(reply) // the template has its own spaces
			}
			return s.play(w, answered(c, spoken(reply), s.later[turn]), lead, index, turn+1), w.size(index, turn+1).think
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
			scripts[i] = newScript(c, f.Turns)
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
	truncated, short := 0, 0
	for _, s := range scripts {
		if slices.ContainsFunc(s.cuts, func(c cut) bool { return c != cut{} }) {
			truncated++
		}
		if len(s.cuts) < w.spec.Turns {
			short++
		}
	}
	if truncated > 0 {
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
