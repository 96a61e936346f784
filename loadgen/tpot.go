package loadgen

import (
	"slices"
	"time"
)

const (
	// togetherWithin is the longest gap between two events that were let go at once.
	togetherWithin = 500 * time.Microsecond
	// burstJitter is how long a busy gateway may take to write the events that it held.
	burstJitter = 10 * time.Millisecond
	// longestStep is the most events that one step of speculative decoding is taken to start a reply with.
	longestStep = 4
)

// pace is what a choice's chunks show of the time that its tokens took.
type pace struct {
	// tpot is in seconds, and is set if shown is.
	tpot                   float64
	shown, estimated, held bool
}

// share is one choice's part of a reply's tokens.
type share struct {
	// tokens include reasoning, which is the part that the server says was reasoning.
	tokens, reasoning float64
}

// streamed leaves out reasoning that never came. A server that writes it into the answer has too many chunks for that.
func (c *choice) streamed(s share) float64 {
	if answer := s.tokens - s.reasoning; c.reasoned == 0 && float64(c.outputs) <= answer {
		return answer
	}
	return s.tokens
}

// pace divides the time after the first chunk by the tokens after it. running says that firstChunk can be trusted.
func (c *choice) pace(s share, running bool) pace {
	chunks, tokens := c.chunks, s.tokens
	if len(chunks) < 2 {
		return pace{}
	}
	burst, bursty := c.bursts()
	if bursty && (burst > longestStep || chunks[longestStep].at-chunks[0].at <= min(burstJitter, c.end/time.Duration(len(chunks)))) {
		// No step of a model starts a reply so: something on the way chose these times.
		return pace{held: true}
	}
	p, inFirst, end := pace{estimated: bursty}, float64(c.firstChunk), chunks[len(chunks)-1].at
	if !running || inFirst == 0 || inFirst >= tokens {
		if chunks, tokens = c.timedPart(s); len(chunks) < len(c.chunks) {
			burst = 1
		}
		if inFirst = 1; tokens != float64(len(chunks)) {
			if tokens > float64(len(chunks)) {
				end = c.end // the last tokens may have had no event
			}
			p.estimated, inFirst = true, guessFirstChunk(chunks, tokens, end)
		}
	}
	if burst > 1 {
		// A busy machine often joins the first few events of a fast stream, which hardly matters in a long one.
		joined := float64(burst-1) / float64(len(chunks)-1)
		p.estimated, inFirst = p.estimated || joined > 0.1, inFirst+(tokens-inFirst)*joined
	}
	if later := tokens - inFirst; later > 0 && burst < len(chunks) {
		p.tpot, p.shown = (end-chunks[burst-1].at).Seconds()/later, true
	}
	return p
}

// timedPart gives the chunks that TPOT rests on, and their tokens. Reasoning that is
// summarized or encrypted has no chunk for most of its tokens, so the answer is timed alone.
func (c *choice) timedPart(s share) ([]chunk, float64) {
	const enoughChunks = 8
	start := slices.IndexFunc(c.chunks, func(c chunk) bool { return c.kind == answerChunk })
	if s.reasoning == 0 || c.reasoned == 0 || start < 0 || float64(len(c.chunks)) >= s.tokens {
		return c.chunks, c.streamed(s)
	}
	answer := c.chunks[start:]
	if len(answer) >= enoughChunks || len(answer) > 1 && float64(len(c.aside)) < s.reasoning {
		return answer, s.tokens - s.reasoning
	}
	return c.chunks, s.tokens
}

// guessFirstChunk shares out the tokens by the length of each chunk's text, and by time
// after the last chunk. It gives them all to the first where the text cannot hold them,
// since the others were then made at an unknown time.
func guessFirstChunk(chunks []chunk, tokens float64, end time.Duration) float64 {
	count, bytes := float64(len(chunks)), 0.0
	if tokens < count {
		return tokens / count
	}
	for _, c := range chunks {
		bytes += float64(max(c.bytes, 1))
	}
	inChunks := 1.0
	if first := chunks[0].at; end > first {
		inChunks = float64(chunks[len(chunks)-1].at-first) / float64(end-first)
	}
	ofText := float64(max(chunks[0].bytes, 1)) / bytes
	inFirst := min(max(tokens*ofText*inChunks/(1-ofText+ofText*inChunks), 1), tokens-count+1)
	if shown := inFirst + (tokens-inFirst)*inChunks; shown > bytes+1 {
		return tokens
	}
	return inFirst
}

// bursts counts the chunks that came together with the first, and reports whether most came together with another.
func (c *choice) bursts() (first int, bursty bool) {
	chunks := c.chunks
	within := min(togetherWithin, c.end/time.Duration(10*len(chunks)))
	together, first := 0, 1
	for i := 1; i < len(chunks); i++ {
		if chunks[i].at-chunks[i-1].at <= within {
			if together++; first == i {
				first++
			}
		}
	}
	return first, len(chunks) > longestStep && 4*together >= 3*(len(chunks)-1)
}

// gapsMicros adds the gaps between the chunks.
func (c *choice) gapsMicros(gaps []int64) []int64 {
	for i := 1; i < len(c.chunks); i++ {
		gaps = append(gaps, (c.chunks[i].at - c.chunks[i-1].at).Round(time.Microsecond).Microseconds())
	}
	return gaps
}
