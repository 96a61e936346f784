package loadgen

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/results"
)

// usualChunks bounds the room that a choice gets at once, since a reply may end far below its limit.
const usualChunks = 256

// exchange gathers one request's reply, event by event, and judges it.
type exchange struct {
	request Request
	forced  bool
	// inputs is zero unless the API pools.
	inputs int
	sent   time.Time
	status int
	// now is when the bytes being read arrived. Like all the times here it counts from sent.
	now      time.Duration
	arrivals arrivals
	unread   time.Duration
	way      passage

	// transcript is nil unless the reply is to be judged or saved.
	transcript  *transcript
	payload     payload
	frame       frame
	choices     []choice
	events      int
	outputBytes int
	// lastIndex is the index of the last output, where one choice was asked for.
	lastIndex int
	tokens    tokenLedger
	done      bool // [DONE] came, or the API's like
	whole     bool // the reply was not a stream
}

func newExchange(options *Options, request *Request) *exchange {
	x := &exchange{request: *request, forced: options.Forced, choices: make([]choice, options.Choices), tokens: tokenLedger{last: noUsage}}
	x.request.takeInput()
	x.transcript, x.way.content = newTranscript(options, request), request.Content
	api := options.API.protocol()
	if x.request.InputTokens, x.payload.decoder = request.leastTokens(), api.decode; !api.Limits {
		x.request.MaxTokens = 0 // it is not sent
	}
	if api.Pools {
		x.inputs = max(len(request.Inputs), 1)
	}
	return x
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
	if err := x.frame.decode(&x.payload, data); errors.Is(err, errBadResult) {
		return failf(results.ClassMalformed, "%v", err)
	} else if err != nil {
		return failf(results.ClassMalformed, "the server sent something other than a reply: %s", excerpt(data))
	}
	if x.payload.failed {
		return bodyFailure(data)
	}
	x.done = x.done || x.payload.done
	if x.transcript != nil {
		x.transcript.add(&x.payload, data)
	}
	running := -1
	if len(x.payload.choices) == 1 && !x.whole {
		running = x.payload.usage.generated()
	}
	for i := range x.payload.choices {
		delta := &x.payload.choices[i]
		index := x.placeOf(delta)
		if index < 0 || index >= len(x.choices) {
			return failf(results.ClassMalformed, "the reply has more choices than the %d asked for", len(x.choices))
		}
		target := &x.choices[index]
		if target.chunks == nil && !x.whole {
			target.chunks = make([]chunk, 0, min(max(x.request.MaxTokens, 0), usualChunks)+2)
		}
		target.add(delta, x.now, running)
		if x.outputBytes += delta.size(); len(delta.finish) > 0 {
			x.tokens.lastFinished = index
		}
		if err := x.checkLength(target); err != nil {
			return err
		}
	}
	x.noteUsage()
	return nil
}

// placeOf gives the choice that a delta belongs to. Where one was asked for, some servers
// count tokens or content blocks in the index. A second choice would step back, or follow the first's end.
func (x *exchange) placeOf(delta *choiceDelta) int {
	if len(x.choices) > 1 || len(x.payload.choices) > 1 {
		return delta.index
	}
	if delta.hasOutput() {
		if delta.index < x.lastIndex || delta.index > x.lastIndex && x.choices[0].finished {
			return -1
		}
		x.lastIndex = delta.index
	}
	return 0
}

// checkLength ends a stream that does not end itself, since each chunk's text and time are kept.
func (x *exchange) checkLength(c *choice) error {
	switch asked := x.request.MaxTokens; {
	case x.outputBytes > maxEventBytes:
		return failf(results.ClassTooLarge, "the reply's text is longer than %d MB", maxEventBytes>>20)
	case asked > 0 && (len(c.chunks)-spareChunks)/chunksPerToken > asked:
		return failf(results.ClassTooLarge, "the reply went on for %d chunks where %d tokens were asked for", len(c.chunks), asked)
	}
	return nil
}

// ended reports a proper end: a finish reason for each choice, or [DONE].
func (x *exchange) ended() bool {
	return x.done || x.whole || !slices.ContainsFunc(x.choices, func(c choice) bool { return !c.finished })
}

// reply turns the exchange into a sample. broke is the failure of the read, if any.
func (x *exchange) reply(broke *Failure, end time.Time) Reply {
	reply := Reply{Sent: x.sent, Sample: results.Sample{Status: x.status}, unread: x.unread}
	sample := &reply.Sample
	x.countInto(sample)
	x.timeInto(sample)
	if broke == nil {
		broke = x.judge(sample)
	}
	if broke != nil {
		sample.Error, sample.Detail, sample.Latency = broke.Class, broke.Detail, end.Sub(x.sent).Seconds()
		sample.Marks, sample.SentTokens = nil, 0
		return reply
	}
	if sample.Inputs = x.inputs; x.inputs > 0 {
		return reply
	}
	if !slices.ContainsFunc(x.choices, func(c choice) bool { return c.hasOutput || len(c.chunks) > 1 }) {
		sample.Mark(results.MarkNoOutput)
	}
	if x.request.KeepText {
		for _, c := range x.choices {
			reply.Texts = append(reply.Texts, unescape(c.escaped))
			reply.reasoned = reply.reasoned || c.reasoned > 0 || x.tokens.last.reasoning > 0
		}
		if x.request.Next != nil && strings.TrimSpace(reply.Texts[0]) == "" {
			sample.Mark(results.MarkNoAnswer)
		}
	}
	return reply
}

func (x *exchange) timeInto(sample *results.Sample) {
	if x.whole {
		sample.Latency = x.now.Seconds()
		return
	}
	for i := range x.choices {
		c := &x.choices[i]
		if c.finished {
			sample.Latency = max(sample.Latency, c.end.Seconds())
		}
		if len(c.chunks) == 0 {
			continue
		}
		sample.Latency = max(sample.Latency, c.chunks[len(c.chunks)-1].at.Seconds())
		if first := c.chunks[0].at.Seconds(); sample.TTFT == nil || first < *sample.TTFT {
			sample.TTFT = &first
		}
		if !sample.Marked(results.MarkHeld) {
			sample.GapsMicros = c.gapsMicros(slices.Grow(sample.GapsMicros, len(c.chunks)-1))
		}
	}
}

func (x *exchange) judge(sample *results.Sample) *Failure {
	if x.inputs > 0 {
		return x.judgePooled()
	}
	seen, answered, atLimit := 0, 0, 0
	for _, c := range x.choices {
		seen += oneIf(c.seen)
		answered += oneIf(len(c.chunks) > 0 || c.finished)
		atLimit += oneIf(c.atLimit || !c.finished)
	}
	asked := len(x.choices)
	forced := asked * x.request.MaxTokens
	// A server that counts reasoning apart may apply the limit to the answer alone.
	tokens, _ := x.generated()
	limitsAnswer := x.tokens.last.output == forced && tokens > forced
	switch {
	case answered == 0 && (seen == 0 || x.ended()):
		return failf(results.ClassEmpty, "the reply has no output and no finish reason")
	case !x.ended():
		return failf(results.ClassTruncated, "the stream ended without a finish reason for each choice or [DONE]")
	case answered < asked:
		return failf(results.ClassWrongLength, "the reply has %d of the %d choices asked for", answered, asked)
	case !x.forced:
		return nil
	case sample.TokenSource == results.TokensFromUsage && *sample.OutputTokens != forced && !limitsAnswer:
		return failf(results.ClassWrongLength, "the reply has %d tokens where %d were forced", *sample.OutputTokens, forced)
	case sample.TokenSource != results.TokensFromUsage && atLimit < asked && !x.hasChunkForEachToken():
		// Chunks may hold several tokens, so without usage only the finish reason can tell.
		return failf(results.ClassWrongLength, "the reply stopped before the %d tokens that were forced", x.request.MaxTokens)
	}
	return nil
}

func (x *exchange) hasChunkForEachToken() bool {
	return !slices.ContainsFunc(x.choices, func(c choice) bool { return len(c.chunks) != x.request.MaxTokens })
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
