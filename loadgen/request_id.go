package loadgen

import (
	"strconv"

	"github.com/google/uuid"
)

// requestIDHeader is the one that vLLM takes for its own id of a request, and that gateways log.
const requestIDHeader = "X-Request-Id"

// identify gives a request a random UUID, the form that Envoy needs to trace it, unless the user gives that header.
// The session is the same for all requests of a conversation, and a request outside of one is a session of its own.
func (c *Client) identify(way *passage, conversation uint64) {
	id := uuid.NewString()
	if c.header[requestIDHeader] == nil {
		way.id = id
	}
	switch {
	case c.options.SessionHeader == "":
	case conversation == 0:
		way.session = id
	default:
		way.session = strconv.FormatUint(conversation, 16)
	}
}
