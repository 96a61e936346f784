package loadgen

import (
	"context"
	"math"
	"slices"

	"github.com/servebench/servebench/results"
)

// countInto decides which events were output, and fills the sample's token counts and
// the figures that rest on them. The requested length is never one of the counts.
func (x *exchange) countInto(sample *results.Sample) {
	if input := x.tokens.last.input; input > 0 {
		sample.InputTokens = &input
		// llama.cpp reports a prompt that its choices share as cached.
		if cached := x.tokens.last.cached; cached >= 0 && (len(x.choices) == 1 || !x.tokens.fromLlamaCpp) {
			sample.CachedTokens = &cached
		}
		if sent := x.request.InputTokens; clearlyMore(float64(sent), float64(input)) {
			sample.SentTokens = sent
			sample.Mark(results.MarkPromptCut)
		}
	}
	shares, source := x.sharesByUsage(), results.TokensFromUsage
	if shares == nil {
		shares, source = make([]share, len(x.choices)), results.TokensFromChunks
	}
	for i := range x.choices {
		c := &x.choices[i]
		if source == results.TokensFromUsage {
			c.settle(int(math.Round(c.streamed(shares[i]))))
			continue
		}
		// A choice that was cut at the limit had room for that many tokens without text.
		c.settle(x.request.MaxTokens * oneIf(c.atLimit))
		shares[i].tokens = float64(len(c.chunks))
	}
	if source == results.TokensFromUsage || !x.whole && x.events > 0 {
		x.setTokens(sample, shares, source)
	}
}

// clearlyMore allows for the few tokens by which two ways of counting one text differ.
func clearlyMore(tokens, than float64) bool { return tokens > 1.05*than+4 }

// setTokens also sets TPOT, and marks what keeps it from being exact.
func (x *exchange) setTokens(sample *results.Sample, shares []share, source results.TokenSource) {
	sample.TPOT = nil
	sample.Marks = slices.DeleteFunc(sample.Marks, func(mark results.Mark) bool {
		return mark == results.MarkEstimatedTPOT || mark == results.MarkNoTPOT || mark == results.MarkTooLong
	})
	total := 0.0
	for i, s := range shares {
		c := &x.choices[i]
		total += s.tokens
		if asked := x.request.MaxTokens; asked > 0 && clearlyMore(s.tokens, float64(asked)) {
			sample.Mark(results.MarkTooLong)
		}
		// A running count that sums several choices is not this one's.
		p := c.pace(s, source == results.TokensFromUsage && (len(shares) == 1 || float64(c.reported) == s.tokens))
		if p.held {
			sample.Mark(results.MarkHeld)
		}
		// A lone token has no time to show, even with an end token after it.
		if p.shown {
			sample.TPOT = append(sample.TPOT, p.tpot)
		} else if !x.whole && (s.tokens > float64(1+oneIf(!c.atLimit)) || source == results.TokensFromChunks) {
			sample.Mark(results.MarkNoTPOT)
		}
		if p.shown && (p.estimated || source != results.TokensFromUsage) {
			sample.Mark(results.MarkEstimatedTPOT)
		}
	}
	sample.OutputTokens, sample.TokenSource = new(int(total+0.5)), source
}

func (x *exchange) recountWith(count func(context.Context, string) (int, error)) func(context.Context, *results.Sample) {
	return func(ctx context.Context, sample *results.Sample) {
		shares, counted := make([]share, len(x.choices)), 0
		for i, c := range x.choices {
			n, err := count(ctx, unescape(c.aside)+unescape(c.escaped))
			if err != nil {
				return
			}
			// Text can encode to fewer tokens than made it, but no chunk holds less than one.
			shares[i].tokens, counted = float64(max(n, c.outputs)+len(c.chunks)-c.outputs), counted+n
		}
		if counted > 0 {
			x.setTokens(sample, shares, results.TokensFromTokenizer)
		}
	}
}
