package loadgen

import (
	"slices"
	"time"
)

// choice is one of a reply's generations.
type choice struct {
	seen, finished, atLimit bool
	// chunks holds blank events too, until settle has decided which of them were tokens.
	chunks []chunk
	// outputs counts the chunks that are not blank, and reasoned those of them with only reasoning.
	outputs, reasoned int
	// end is when the finish reason came, or else the last event.
	end time.Duration
	// escaped is the visible output as JSON string content; aside is reasoning and tool calls.
	escaped, aside []byte
	// hasOutput is false for a choice whose tokens all had no text.
	hasOutput bool
	// reported is the server's count for this choice alone, and firstChunk the same
	// at its first chunk; zero when unknown. counted says that the last event had a count.
	reported, firstChunk int
	counted              bool
}

type chunk struct {
	at    time.Duration
	bytes int32
	kind  chunkKind
}

type chunkKind uint8

const (
	answerChunk chunkKind = iota
	reasoningChunk
	// A silentChunk has tokens without text, such as special ones.
	silentChunk
	// A blankEvent is a silent chunk or only keeps the connection alive; the reply's final count tells.
	blankEvent
)

func isBlank(c chunk) bool { return c.kind == blankEvent }

// add takes an event that came at now. tokens is its running count, or negative.
func (c *choice) add(delta *choiceDelta, now time.Duration, tokens int) {
	opening, finishing := delta.hasRole && !c.seen, len(delta.finish) > 0
	// A closing usage, alone or after a gateway's zeros, is no running count.
	running := c.counted && c.reported > 0 || c.outputs == 0 && (c.counted || !finishing)
	kind := blankEvent
	switch {
	case len(delta.reasoning) > 0 && len(delta.reasoning) == delta.size():
		kind = reasoningChunk
		c.reasoned++
	case delta.hasOutput():
		kind = answerChunk
	case tokens > c.reported && running && !opening && !c.finished:
		kind = silentChunk
	}
	if kind != blankEvent {
		if c.outputs++; c.outputs == 1 {
			c.firstChunk = max(tokens, 0)
		}
		c.hasOutput = c.hasOutput || kind != silentChunk
		c.escaped, c.aside = append(c.escaped, delta.text...), append(append(c.aside, delta.reasoning...), delta.call...)
	}
	if kind != blankEvent || !opening && !c.finished {
		c.chunks, c.end = append(c.chunks, chunk{now, int32(delta.size()), kind}), now
	}
	if finishing {
		if !c.finished {
			c.end = now
		}
		c.finished, c.atLimit = true, c.atLimit || string(delta.finish) == "length"
	}
	if c.seen, c.counted = true, tokens >= 0; c.counted && (!opening || kind != blankEvent || finishing) {
		c.reported = tokens
	}
}

// closesBlank reports that the finish reason came in an event without output.
func (c *choice) closesBlank() bool {
	return c.finished && len(c.chunks) > 0 && isBlank(c.chunks[len(c.chunks)-1])
}

// settle keeps the blank events that account for the tokens which no chunk showed, and drops the rest.
func (c *choice) settle(tokens int) {
	if missing := tokens - c.outputs; missing > 0 && len(c.chunks) > c.outputs {
		for _, i := range c.silentAmongBlanks(tokens, missing) {
			c.chunks[i].kind = silentChunk
		}
	}
	c.chunks = slices.DeleteFunc(c.chunks, isBlank)
}

// silentAmongBlanks takes blank events for tokens only where the counts agree. Where chunks
// hold several tokens each, a blank event is as likely to be a gateway's heartbeat.
func (c *choice) silentAmongBlanks(tokens, missing int) []int {
	last := len(c.chunks) - 1
	first := max(slices.IndexFunc(c.chunks, func(c chunk) bool { return !isBlank(c) }), 0)
	var found []int
	for i := first; i <= last; i++ {
		if isBlank(c.chunks[i]) && (i < last || !c.finished) {
			found = append(found, i)
		}
	}
	if c.outputs == 0 && len(found) == missing+1 {
		found = found[1:] // it opened the stream
	}
	if len(found) > missing {
		return nil
	}
	// A finish reason that took time of its own came with a token.
	closing, waited := c.closesBlank(), last == 0 || c.chunks[last].at-c.chunks[last-1].at > togetherWithin
	if closing && waited && len(found) < missing {
		found, closing = append(found, last), false
	}
	switch rest := missing - len(found); {
	case rest == 0:
	case (first == rest || first == rest+1) && c.keepsPace(first-rest, first):
		for i := first - rest; i < first; i++ {
			found = append(found, i)
		}
	case rest == 1 && closing:
		found = append(found, last)
	case rest*10 > tokens:
		return nil
	}
	return found
}

// keepsPace reports that the events from one chunk up to another came about as fast as the later ones.
func (c *choice) keepsPace(from, to int) bool {
	later := len(c.chunks) - 1 - to
	return later > 0 && (c.chunks[to].at-c.chunks[from].at)/time.Duration(to-from) <= 3*(c.end-c.chunks[to].at)/time.Duration(2*later)
}
