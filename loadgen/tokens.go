package loadgen

import (
	"context"
	"slices"

	"github.com/servebench/servebench/results"
)

// tokenLedger follows a reply's usage objects. With several choices the servers differ:
//
//	vLLM               one closing usage that sums the choices; on request, each event has its choice's count so far
//	llama.cpp, stream  one usage for each choice, on or right after the event that finishes it
//	llama.cpp, whole   the usage of one choice only
type tokenLedger struct {
	last usage
	// bare counts the usage objects that came in events without a choice.
	bare         int
	lastFinished int
	fromLlamaCpp bool
	oneChoice    bool // the usage covers one choice of several
}

func (x *exchange) noteUsage() {
	p, ledger := &x.payload, &x.tokens
	if p.usage == noUsage {
		return
	}
	ledger.last, ledger.fromLlamaCpp = p.usage, p.fromLlamaCpp
	switch {
	case p.usage.output < 0:
	case x.whole:
		ledger.oneChoice = p.fromLlamaCpp && len(x.choices) > 1
	case len(p.choices) == 1:
		c := &x.choices[p.choices[0].index]
		c.reported = p.usage.output
		if c.chunks == 1 && p.choices[0].hasOutput() {
			c.firstChunk = p.usage.output
		}
	case len(p.choices) == 0:
		ledger.bare++
		if c := &x.choices[ledger.lastFinished]; c.reported == 0 {
			c.reported = p.usage.output
		}
	}
}

// usageTokens returns each choice's tokens by the server's usage, or nil if that does not tell.
func (x *exchange) usageTokens() []float64 {
	ledger, n := &x.tokens, len(x.choices)
	total := ledger.last.output
	allAtLimit := !slices.ContainsFunc(x.choices, func(c choice) bool { return !c.atLimit })
	eachReported := !slices.ContainsFunc(x.choices, func(c choice) bool { return c.reported == 0 })
	switch {
	// Some gateways fill the usage with zeros.
	case total < 0 || total == 0 && x.chunks() > 0:
		return nil
	case ledger.oneChoice && !allAtLimit:
		return nil
	case ledger.oneChoice:
		// Every choice ran into the same limit, so the one that was counted speaks for all.
		return slices.Repeat([]float64{float64(total)}, n)
	case n > 1 && eachReported && ledger.bare != 1:
		return x.perChoice(func(c *choice) float64 { return float64(c.reported) })
	case allAtLimit || x.chunks() == 0:
		return slices.Repeat([]float64{float64(total) / float64(n)}, n)
	default:
		chunks := float64(x.chunks())
		return x.perChoice(func(c *choice) float64 { return float64(total) * float64(c.chunks) / chunks })
	}
}

func (x *exchange) perChoice(value func(*choice) float64) []float64 {
	values := make([]float64, len(x.choices))
	for i := range x.choices {
		values[i] = value(&x.choices[i])
	}
	return values
}

func (x *exchange) chunks() int {
	total := 0
	for _, c := range x.choices {
		total += c.chunks
	}
	return total
}

func (x *exchange) needsTokenizer() bool { return x.usageTokens() == nil }

// countInto fills the sample's token counts. The requested length is never one of them.
func (x *exchange) countInto(sample *results.Sample) {
	if input := x.tokens.last.input; input > 0 {
		sample.InputTokens = &input
		// llama.cpp reports a prompt that its choices share as cached.
		if cached := x.tokens.last.cached; cached >= 0 && (len(x.choices) == 1 || !x.tokens.fromLlamaCpp) {
			sample.CachedTokens = &cached
		}
	}
	if tokens := x.usageTokens(); tokens != nil {
		x.setTokens(sample, tokens, results.TokensFromUsage)
	} else if !x.whole && x.events > 0 {
		x.setTokens(sample, x.perChoice(func(c *choice) float64 { return float64(c.chunks) }), results.TokensFromChunks)
	}
}

// setTokens also sets TPOT: a choice's time after its first chunk, over the tokens after that chunk.
func (x *exchange) setTokens(sample *results.Sample, tokens []float64, source results.TokenSource) {
	total := 0.0
	sample.TPOT = nil
	for i, c := range x.choices {
		total += tokens[i]
		if c.chunks < 2 {
			continue
		}
		inFirst := tokens[i] / float64(c.chunks)
		if c.firstChunk > 0 {
			inFirst = float64(c.firstChunk)
		}
		if later := tokens[i] - inFirst; later > 0 {
			sample.TPOT = append(sample.TPOT, (c.last-c.first).Seconds()/later)
		}
	}
	sample.OutputTokens, sample.TokenSource = new(int(total+0.5)), source
}

func (x *exchange) recountWith(count func(context.Context, string) (int, error)) func(context.Context, *results.Sample) {
	return func(ctx context.Context, sample *results.Sample) {
		tokens := make([]float64, len(x.choices))
		for i, c := range x.choices {
			n, err := count(ctx, unescape(c.aside)+unescape(c.escaped))
			if err != nil {
				return
			}
			// Text can encode to fewer tokens than made it, but no chunk holds less than one.
			tokens[i] = float64(max(n, c.chunks))
		}
		x.setTokens(sample, tokens, results.TokensFromTokenizer)
	}
}
