package loadgen

import "slices"

// usage holds a server's counts; one that it did not give is negative.
type usage struct{ input, cached, output, reasoning, total int }

var noUsage = usage{-1, -1, -1, -1, -1}

// generated is the output with any reasoning that the usage itself shows to lie outside it.
func (u *usage) generated() int {
	if u.output >= 0 && u.reasoning > 0 && (u.reasoning > u.output || u.total == u.input+u.output+u.reasoning) {
		return u.output + u.reasoning
	}
	return u.output
}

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
	// A later usage may leave out what an earlier one gave.
	known := ledger.last
	if ledger.last, ledger.fromLlamaCpp = p.usage, p.fromLlamaCpp; p.usage.input <= 0 || p.usage.cached < 0 && known.cached > 0 {
		ledger.last.input, ledger.last.cached = known.input, known.cached
	}
	switch {
	case p.usage.output < 0:
	case x.whole:
		ledger.oneChoice = p.fromLlamaCpp && len(x.choices) > 1
	case len(p.choices) == 0:
		ledger.bare++
		if c := &x.choices[ledger.lastFinished]; c.reported == 0 && c.finished {
			c.reported = p.usage.generated()
		}
	}
}

// generated counts every token once, and says how many were reasoning. Some gateways leave
// reasoning out of completion_tokens, and give its count beside it, only in the total, or nowhere.
func (x *exchange) generated() (tokens, reasoning int) {
	u := &x.tokens.last
	if u.generated() != u.output || u.output < 0 {
		return u.generated(), u.reasoning
	}
	outputs, reasoned := x.sum(func(c *choice) int { return c.outputs }), x.sum(func(c *choice) int { return c.reasoned })
	asked, inTotal := len(x.choices)*x.request.MaxTokens, u.total-u.input-u.output
	cutAt := func(tokens int) bool { return tokens == asked && x.allAtLimit() }
	// Beside reasoning, the answer alone has a chunk for each counted token, but for an end token.
	uncounted := u.output - (outputs - reasoned)
	answerFills := outputs > u.output && uncounted >= 0 && uncounted <= len(x.choices)
	switch {
	case u.reasoning > 0 && (answerFills || cutAt(u.output+u.reasoning)):
		return u.output + u.reasoning, u.reasoning
	case u.reasoning > 0:
		return u.output, u.reasoning
	case u.input > 0 && inTotal > 0 && (reasoned > 0 || cutAt(u.output+inTotal)):
		return u.output + inTotal, inTotal
	case answerFills && u.output > 0:
		return u.output + reasoned, reasoned
	}
	return u.output, 0
}

// sharesByUsage returns each choice's tokens by the server's usage, or nil if that does not tell.
func (x *exchange) sharesByUsage() []share {
	ledger, n := &x.tokens, len(x.choices)
	total, reasoning := x.generated()
	reported := func(c *choice) int { return c.reported }
	outputs := func(c *choice) int { return c.outputs }
	events := func(c *choice) int { return len(c.chunks) }
	eachReported := n > 1 && !x.whole && !slices.ContainsFunc(x.choices, func(c choice) bool { return c.reported == 0 })
	weight := outputs
	switch {
	// Some gateways fill the usage with zeros.
	case total < 0 || total == 0 && x.sum(outputs) > 0:
		return nil
	case ledger.oneChoice && !x.allAtLimit():
		return nil
	case ledger.oneChoice:
		// Every choice ran into the same limit, so the one that was counted speaks for all.
		total, weight = total*n, func(*choice) int { return 1 }
	case eachReported && (ledger.bare != 1 || x.sum(reported) == total):
		total, weight = x.sum(reported), reported
	case x.allAtLimit() || x.sum(outputs) == 0:
		weight = func(*choice) int { return 1 }
	case x.sum(events) == total:
		weight = events
	}
	shares, weights := make([]share, n), float64(x.sum(weight))
	for i := range shares {
		part := float64(weight(&x.choices[i]))
		shares[i] = share{float64(total) * part / weights, float64(reasoning) * part / weights}
	}
	return shares
}

func (x *exchange) allAtLimit() bool {
	return !slices.ContainsFunc(x.choices, func(c choice) bool { return !c.atLimit })
}

func (x *exchange) sum(value func(*choice) int) (total int) {
	for i := range x.choices {
		total += value(&x.choices[i])
	}
	return total
}
