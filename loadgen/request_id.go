package loadgen

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
)

// requestIDHeader is the one that vLLM takes for its own id of a request, and that gateways log.
const requestIDHeader = "X-Request-Id"

// newRequestID is a random UUID, the form that Envoy needs to trace a request. It is empty where the user gives that header.
func (c *Client) newRequestID() string {
	if c.header[requestIDHeader] != nil {
		return ""
	}
	var random [16]byte
	binary.LittleEndian.PutUint64(random[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
	random[6], random[8] = random[6]&0x0f|0x40, random[8]&0x3f|0x80 // version and variant
	id := hex.AppendEncode(make([]byte, 0, 36), random[:4])
	for _, group := range [...][]byte{random[4:6], random[6:8], random[8:10], random[10:]} {
		id = hex.AppendEncode(append(id, '-'), group)
	}
	return string(id)
}
