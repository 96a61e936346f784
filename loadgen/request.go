// Package loadgen sends requests to a model server and times the replies. A Client
// speaks the protocols; the loops decide when each request goes out. It computes
// no statistics: every request ends as one results.Sample.
package loadgen

import (
	"bytes"
	"context"
	"encoding/json"
	"math/rand/v2"
	"time"

	"github.com/servebench/servebench/results"
)

// Request is the input of one generation.
type Request struct {
	// Prompt is the text to continue. On the chat API it is the one user message, unless there are Messages.
	Prompt   string
	Messages []Message
	// Inputs are the texts to embed, or the documents to rank against Prompt. Without any, Prompt is the one input.
	Inputs []string
	// Fields are this request's own, such as tools or temperature. They replace those of the client's
	// Sampling, and give way to its ExtraBody, to Forced, and to the fields that the client itself writes.
	Fields map[string]json.RawMessage
	// MaxTokens limits each choice.
	MaxTokens int
	// InputTokens is the prompt's length, where it is known. A server that counts clearly fewer has cut the prompt.
	InputTokens int
	// Content is nil unless the request has attachments, or a reply to be judged.
	Content *Content
	// Reusable is how many of the prompt's first tokens an earlier request had too, where that is known, or History.
	Reusable int32
	// Class names its kind in a mix. Its sample and its later turns get the same.
	Class string
	// KeepText asks for Reply.Texts.
	KeepText bool
	// Next, if set, continues a conversation: the loop calls it with the first choice's
	// text, waits for think, and sends the request that it returns. A failure ends the conversation.
	Next func(reply string) (request Request, think time.Duration)
	// Gap, in a request that Next returns, is the planned time from the start of the turn before to its own.
	// It waits for that too, and a conversation that has fallen behind its plan catches up.
	Gap time.Duration
	// Session is for a ClosedLoop of Sessions, which plays it in place of this request.
	Session *Session

	// behind is how long after its planned time the turn starts.
	behind time.Duration
	// conversation is a conversationID, or zero outside of one.
	conversation uint64
}

// History is the Reusable of a turn that begins with the whole turn before and its reply.
const History = -1

// conversationID has a number, which picks the replica, in its low half. The random half sets it apart from those of other series.
func conversationID(number int) uint64 { return uint64(rand.Uint32())<<32 | uint64(uint32(number+1)) }

// Message is one turn of a chat.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	// JSON, if set, is sent in place of the two: a whole message, such as one with tool calls or images.
	// Content then holds its text.
	JSON string `json:"-"`
}

// plainMessage encodes without MarshalJSON, whose output the encoder would check again.
type plainMessage Message

// MarshalJSON gives the message as it is sent.
func (m Message) MarshalJSON() ([]byte, error) {
	if m.JSON != "" {
		return []byte(m.JSON), nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // the caller's encoder does it, if it wants to
	err := encoder.Encode(plainMessage(m))
	return text.Bytes(), err
}

// Source gives request number index of a named series. It is called from many goroutines.
type Source func(series string, index int) Request

// Reply is what came of a request, success or not.
type Reply struct {
	// Sent is when the request went out; the sample's times count from it.
	Sent time.Time
	// Sample lacks Index, Phase and Start, which the loop fills in.
	Sample results.Sample
	// Texts holds each choice's output, if the request asked for it.
	Texts []string

	// reasoned says that the output held reasoning, which Texts lacks.
	reasoned bool
	// unread is how long ago a whole reply's last bytes had come when it was read to its end.
	unread time.Duration
	// recount asks the server's tokenizer for the count that its usage did not give, and judges and saves the reply.
	// Loops call it off the worker's path, so that it holds up no request.
	recount func(context.Context, *results.Sample)
}

// Sender performs one request, and never retries it. It gives up when the context
// ends: a passed deadline is a timeout.
type Sender interface {
	Send(ctx context.Context, request Request) Reply
}
