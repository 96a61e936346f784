package loadgen

import (
	"bytes"
	"slices"
	"time"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/results"
)

// exchange gathers one request's reply, event by event, and judges it.
type exchange struct {
	request Request
	forced  bool
	sent    time.Time
	status  int
	// now is when the bytes being read arrived. Like all the times here it counts from sent.
	now      time.Duration
	arrivals arrivals

	payload     payload
	frame       frame
	choices     []choice
	events      int
	outputBytes int
	gapsMicros  []int64
	// lastFinish is when the latest finish reason came.
	lastFinish time.Duration
	tokens     tokenLedger
	done       bool // [DONE] came
	whole      bool // the reply was not a stream
}

type choice struct {
	seen, finished, atLimit bool
	chunks                  int
	first, last             time.Duration
	// escaped is the output as JSON string content; aside is the reasoning.
	escaped, aside []byte
	// reported is the server's count for this choice alone, and firstChunk the same
	// at its first chunk; zero when unknown.
	reported, firstChunk int
}

func newExchange(options Options, request Request) *exchange {
	return &exchange{
		request: request.withoutInput(), forced: options.Forced,
		choices: make([]choice, options.Choices), tokens: tokenLedger{last: noUsage},
	}
}

func (x *exchange) addEvent(data []byte, isError bool) error {
	data = bytes.TrimSpace(data)
	switch {
	case isError:
		return bodyFailure(data)
	case len(data) == 0:
		return nil
	case string(data) == "[DONE]":
		x.done = true
		x.events++
		return nil
	}
	return x.addPayload(data)
}

func (x *exchange) addWhole(data []byte) error {
	x.whole = true
	return x.addPayload(data)
}

func (x *exchange) addPayload(data []byte) error {
	x.events++
	if err := x.frame.decode(&x.payload, data); err != nil {
		return failf(results.ClassMalformed, "the server sent something other than a reply: %s", excerpt(data))
	}
	if x.payload.failed {
		return bodyFailure(data)
	}
	for i := range x.payload.choices {
		delta := &x.payload.choices[i]
		if delta.index < 0 || delta.index >= len(x.choices) {
			return failf(results.ClassMalformed, "the reply has choice %d where %d were asked for", delta.index+1, len(x.choices))
		}
		target := &x.choices[delta.index]
		x.addDelta(target, delta)
		if err := x.checkLength(target); err != nil {
			return err
		}
	}
	x.noteUsage()
	return nil
}

func (x *exchange) addDelta(target *choice, delta *choiceDelta) {
	target.seen = true
	if delta.hasOutput() {
		if target.chunks == 0 {
			target.first = x.now
		} else {
			x.gapsMicros = append(x.gapsMicros, (x.now - target.last).Round(time.Microsecond).Microseconds())
		}
		target.last = x.now
		target.chunks++
		x.outputBytes += len(delta.text) + len(delta.aside)
		target.escaped = append(target.escaped, delta.text...)
		target.aside = append(target.aside, delta.aside...)
	}
	if len(delta.finish) > 0 {
		target.finished, target.atLimit = true, string(delta.finish) == "length"
		x.lastFinish, x.tokens.lastFinished = x.now, delta.index
	}
}

// checkLength ends a stream that does not end itself, since each chunk's text and time are kept.
func (x *exchange) checkLength(c *choice) error {
	switch asked := x.request.MaxTokens; {
	case x.outputBytes > maxEventBytes:
		return failf(results.ClassTooLarge, "the reply's text is longer than %d MB", maxEventBytes>>20)
	case asked > 0 && (c.chunks-spareChunks)/chunksPerToken > asked:
		return failf(results.ClassTooLarge, "the reply went on for %d chunks where %d tokens were asked for", c.chunks, asked)
	}
	return nil
}

// ended reports a proper end: a finish reason for each choice, or [DONE].
func (x *exchange) ended() bool {
	return x.done || x.whole || !slices.ContainsFunc(x.choices, func(c choice) bool { return !c.finished })
}

// reply turns the exchange into a sample. broke is the failure of the read, if any.
func (x *exchange) reply(broke *Failure, end time.Time) Reply {
	reply := Reply{Sent: x.sent, Sample: results.Sample{Status: x.status}}
	sample := &reply.Sample
	x.timeInto(sample)
	x.countInto(sample)
	if broke == nil {
		broke = x.judge(sample)
	}
	if broke != nil {
		sample.Error, sample.Detail, sample.Latency = broke.Class, broke.Detail, end.Sub(x.sent).Seconds()
	} else if x.request.KeepText {
		for _, c := range x.choices {
			reply.Texts = append(reply.Texts, unescape(c.escaped))
		}
	}
	return reply
}

func (x *exchange) timeInto(sample *results.Sample) {
	var first, last time.Duration
	anyOutput := false
	for _, c := range x.choices {
		if c.chunks > 0 {
			if !anyOutput || c.first < first {
				first = c.first
			}
			last, anyOutput = max(last, c.last), true
		}
	}
	switch {
	case x.whole:
		sample.Latency = x.now.Seconds()
	case anyOutput:
		sample.Latency, sample.TTFT, sample.GapsMicros = last.Seconds(), new(first.Seconds()), x.gapsMicros
	default:
		sample.Latency = x.lastFinish.Seconds()
	}
}

func (x *exchange) judge(sample *results.Sample) *Failure {
	seen, answered, atLimit := 0, 0, 0
	for _, c := range x.choices {
		seen += oneIf(c.seen)
		answered += oneIf(c.chunks > 0 || c.finished)
		atLimit += oneIf(c.atLimit || !c.finished)
	}
	asked := len(x.choices)
	switch {
	case answered == 0 && (seen == 0 || x.ended()):
		return failf(results.ClassEmpty, "the reply has no output and no finish reason")
	case !x.ended():
		return failf(results.ClassTruncated, "the stream ended without a finish reason for each choice or [DONE]")
	case answered < asked:
		return failf(results.ClassWrongLength, "the reply has %d of the %d choices asked for", answered, asked)
	case !x.forced:
		return nil
	case sample.TokenSource == results.TokensFromUsage && *sample.OutputTokens != asked*x.request.MaxTokens:
		return failf(results.ClassWrongLength, "the reply has %d tokens where %d were forced", *sample.OutputTokens, asked*x.request.MaxTokens)
	case sample.TokenSource != results.TokensFromUsage && atLimit < asked && !x.hasChunkForEachToken():
		// Chunks may hold several tokens, so without usage only the finish reason can tell.
		return failf(results.ClassWrongLength, "the reply stopped before the %d tokens that were forced", x.request.MaxTokens)
	}
	return nil
}

func (x *exchange) hasChunkForEachToken() bool {
	return !slices.ContainsFunc(x.choices, func(c choice) bool { return c.chunks != x.request.MaxTokens })
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func unescape(escaped []byte) string {
	text, err := jsonparser.ParseString(escaped)
	if err != nil {
		return string(escaped)
	}
	return text
}
