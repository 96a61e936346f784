package loadgen

import (
	"bytes"
	"io"
	"net"
	"slices"

	"github.com/servebench/servebench/results"
)

// Content is what few requests have.
type Content struct {
	// Attachments are in the order of their marks in the messages.
	Attachments []Attachment
	// Judge, if set, says whether a successful reply has the form that was asked for. Loops call it off the worker's path.
	Judge func([]results.Output) results.Form
}

// Attachment is a long text that needs no escaping in JSON, such as an image in base64. A message
// holds only its mark, so no encoder reads it, and it is copied once, on its way to the socket.
type Attachment struct {
	Mark string
	// Pieces make the text. Requests may share them, and none changes them.
	Pieces [][]byte
}

// spliced reads a body with each attachment in the place of its mark. The content may be nil.
func (c *Content) spliced(body []byte) (io.Reader, int64) {
	if c == nil || len(c.Attachments) == 0 {
		return bytes.NewReader(body), int64(len(body))
	}
	var parts net.Buffers
	for _, attachment := range c.Attachments {
		if before, after, found := bytes.Cut(body, []byte(attachment.Mark)); found {
			parts, body = append(append(parts, before), attachment.Pieces...), after
		}
	}
	parts, size := append(parts, body), 0
	for _, part := range parts {
		size += len(part)
	}
	return &parts, int64(size)
}

// WholeMessages gives the messages as the server gets them, with their attachments.
func (r Request) WholeMessages() []Message {
	messages := slices.Clone(r.Messages)
	for i := range messages {
		reader, _ := r.Content.spliced([]byte(messages[i].JSON))
		whole, _ := io.ReadAll(reader) // it is all in memory
		messages[i].JSON = string(whole)
	}
	return messages
}
