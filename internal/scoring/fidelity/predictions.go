package fidelity

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
)

const (
	// impossible is above what engines write for a probability of zero: -9999, or the lowest float.
	impossible = -9000
	// rounding allows for log-probabilities that were computed in 16 bits.
	rounding = 1e-2
	// lookahead bounds the tokens asked for after a disagreement, since the next one wastes the rest.
	lookahead = 4
)

// reply is a greedy reply that ran freely.
type reply struct {
	Text     string    `json:"text"`
	IDs      []int     `json:"ids"`
	Logprobs []float64 `json:"logprobs"`
	Ended    bool      `json:"ended"`
}

func (r reply) whole() bool { return len(r.IDs) > 0 && len(r.IDs) == len(r.Logprobs) }

// entry is the baseline's answer to a prompt.
type entry struct {
	Prompt    string `json:"prompt"`
	PromptIDs []int  `json:"prompt_ids"`
	reply
}

// outcome is the candidate's own reply, and its predictions along the baseline's.
type outcome struct {
	Own reply `json:"own"`
	// Chosen is its greedy token at each position, and Logprobs what it gave the baseline's.
	Chosen   []int     `json:"chosen"`
	Logprobs []float64 `json:"logprobs"`
	Bounded  int       `json:"bounded,omitempty"`
}

func (o outcome) whole() bool { return o.Own.whole() && len(o.Chosen) == len(o.Logprobs) }

func (g generation) reply() reply {
	r := reply{Text: g.text, Ended: g.ended}
	for _, s := range g.steps {
		r.IDs, r.Logprobs = append(r.IDs, s.id), append(r.Logprobs, s.logprob)
	}
	return r
}

// check refuses figures that are not the model's own, and drops the listed tokens that have no probability.
func (g generation) check(q question) error {
	if len(g.steps) == 0 || len(g.steps) > q.tokens {
		return errNoLogprobs
	}
	for _, s := range g.steps {
		if len(s.top) == 0 {
			return errNoLogprobs
		}
		maps.DeleteFunc(s.top, func(_ int, value float64) bool { return !(value > impossible) })
		switch {
		case math.IsNaN(s.logprob):
			return errors.New("the server's log-probabilities are not numbers; the weights may be broken")
		case len(s.top) < 2 || s.top[s.likeliest()] > rounding:
			return errors.New("the server reports logits, or probabilities after sampling; on vLLM use --logprobs-mode raw_logprobs")
		case q.forced == nil && s.logprob < s.top[s.likeliest()]-rounding:
			return errors.New("the server did not choose its likeliest token at temperature 0; start it without penalties, biases or a grammar")
		}
	}
	return nil
}

func (s step) likeliest() int {
	ids := slices.Sorted(maps.Keys(s.top))
	best := ids[0]
	for _, id := range ids {
		if s.top[id] > s.top[best] {
			best = id
		}
	}
	return best
}

// next predicts one token. llama-server says nothing of a token that is part of a character, but it lists
// the unbiased probabilities when a bias makes it choose a plain word instead.
func (m *model) next(ctx context.Context, q question) (generation, error) {
	q.tokens = 1
	g, err := m.ask(ctx, q)
	if !errors.Is(err, errNoLogprobs) {
		return g, err
	}
	q.forced, q.cached = &m.probe[len(m.probe)-1], true
	if g, err = m.ask(ctx, q); err != nil {
		return g, err
	}
	s := &g.steps[0]
	if s.id = s.likeliest(); s.id == *q.forced {
		return g, errNoLogprobs
	}
	s.logprob, g.text, g.ended = s.top[s.id], string(g.pieces[s.id]), false
	return g, nil
}

// greedy generates a reply in one request, or else token by token.
func (m *model) greedy(ctx context.Context, prompt []int, tokens int) (generation, error) {
	g, err := m.ask(ctx, question{prefix: prompt, tokens: tokens})
	if !errors.Is(err, errNoLogprobs) {
		return g, err
	}
	g, prefix := generation{}, slices.Clone(prompt)
	for len(g.steps) < tokens && !g.ended {
		one, err := m.next(ctx, question{prefix: prefix, cached: len(g.steps) > 0})
		if err != nil {
			return g, err
		}
		g.steps, g.text, g.ended = append(g.steps, one.steps[0]), g.text+one.text, one.ended
		prefix = append(prefix, one.steps[0].id)
	}
	return g, nil
}

// follow predicts each position of the baseline's reply from the baseline's prefix. While the candidate
// agrees, its own reply has that prefix; after a disagreement it is put back on the baseline's.
// Its tokens thus come from decoding, as in service, and a quantized KV cache counts too.
func (m *model) follow(ctx context.Context, e entry, tokens int) (o outcome, err error) {
	prefix, err := m.tokenize(ctx, e.Prompt)
	if err != nil {
		return o, err
	} else if !slices.Equal(prefix, e.PromptIDs) {
		return o, otherTokenizer("the prompt", e.PromptIDs, prefix)
	}
	g, err := m.greedy(ctx, prefix, tokens)
	if err != nil {
		return o, err
	}
	o.Own = g.reply()
	for at, want := range e.IDs {
		if len(g.steps) == 0 {
			q := question{prefix: prefix, tokens: min(lookahead, len(e.IDs)-at), cached: true}
			if g, err = m.ask(ctx, q); errors.Is(err, errNoLogprobs) {
				g, err = m.next(ctx, q)
			}
			if err != nil {
				return o, err
			}
		}
		s := g.steps[0]
		value, exact, err := m.logprobOf(ctx, want, prefix, s)
		if err != nil {
			return o, err
		}
		if !exact {
			o.Bounded++
		}
		o.Chosen, o.Logprobs, prefix = append(o.Chosen, s.id), append(o.Logprobs, value), append(prefix, want)
		if g.steps = g.steps[1:]; s.id != want {
			g.steps = nil
		}
	}
	return o, nil
}

// logprobOf finds a token's log-probability at a step. One that was not listed is forced with a bias,
// which tells it exactly where the server reports what came before the bias. Otherwise it is at most the last listed.
func (m *model) logprobOf(ctx context.Context, id int, prefix []int, s step) (value float64, exact bool, err error) {
	if s.id == id {
		return s.logprob, true, nil
	} else if value, found := s.top[id]; found {
		return value, true, nil
	}
	g, err := m.ask(ctx, question{prefix: prefix, tokens: 1, cached: true, forced: &id})
	if transient(err) || ctx.Err() != nil {
		return 0, false, errors.Join(err, ctx.Err())
	}
	if err == nil {
		if forced := g.steps[0]; forced.id == id && forced.likeliest() != id && forced.logprob > impossible {
			return forced.logprob, true, nil
		}
	}
	return slices.Min(slices.Collect(maps.Values(s.top))), false, nil
}
