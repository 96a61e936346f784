package loadgen

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/servebench/servebench/results"
)

// closeGrace is how long a server may keep a stream open after [DONE]. Waiting for
// the end lets the connection serve the next request.
const closeGrace = 100 * time.Millisecond

var readBuffers = sync.Pool{New: func() any { return new([4096]byte) }}

// read takes in a reply.
func (x *exchange) read(response *http.Response) error {
	x.status = response.StatusCode
	if x.status/100 != 2 {
		return statusFailure(response)
	}
	response.Header = nil // a long stream need not hold it
	source, body := response.Body, bodyReader{exchange: x, events: eventSplitter{emit: x.addEvent}}
	var closing *time.Timer
	for {
		// An empty read waits for the next chunk without holding a buffer, so all streams
		// share a few, which stay in the CPU's cache.
		_, readErr := source.Read(nil)
		if readErr == nil {
			var n int
			buffer := readBuffers.Get().(*[4096]byte)
			if n, readErr = source.Read(buffer[:]); n > 0 {
				x.now = max(x.now, x.arrivals.last())
			}
			err := body.feed(buffer[:n])
			if readBuffers.Put(buffer); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(readErr, io.EOF):
			x.unread = max(time.Since(x.sent)-x.arrivals.last(), 0)
			return body.finish()
		case readErr != nil && x.ended():
			return nil
		case readErr != nil:
			return readErr
		case x.done && closing == nil:
			closing = time.AfterFunc(closeGrace, func() { _ = source.Close() })
			defer closing.Stop()
		}
	}
}

// bodyReader tells a stream from a whole reply by its first byte, since gateways
// mislabel both and some ignore the request's stream field.
type bodyReader struct {
	exchange *exchange
	events   eventSplitter
	whole    []byte
	vectors  vectorSkipper
	first    byte
	size     int
}

func (b *bodyReader) feed(input []byte) error {
	if b.size += len(input); b.size > maxReplyBytes {
		return failf(results.ClassTooLarge, "the reply is longer than %d MB", maxReplyBytes>>20)
	}
	if b.first == 0 {
		if input = bytes.TrimLeft(input, " \t\r\n\xef\xbb\xbf\ufeff"); len(input) == 0 {
			return nil
		}
		b.first = input[0]
	}
	if b.first != '{' {
		return b.events.feed(input)
	}
	if b.exchange.inputs > 0 {
		b.whole = b.vectors.append(b.whole, input)
	} else {
		b.whole = append(b.whole, input...)
	}
	if len(b.whole) > maxEventBytes {
		return failf(results.ClassTooLarge, "an unstreamed reply is longer than %d MB", maxEventBytes>>20)
	}
	return nil
}

func (b *bodyReader) finish() error {
	if b.first == '{' {
		if !json.Valid(b.whole) {
			return failf(results.ClassMalformed, "the reply is not valid JSON: %s", excerpt(b.whole))
		}
		return b.exchange.addWhole(bytes.TrimSpace(b.whole))
	}
	err := b.events.finish()
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Class == results.ClassMalformed {
		if b.exchange.ended() {
			return nil
		}
		return failf(results.ClassTruncated, "the stream ended in the middle of an event")
	}
	if err != nil || b.events.stray == "" {
		return err
	}
	// A proxy that fails in mid-stream may append its error as bare JSON.
	if b.events.stray[0] == '{' && bytes.Contains([]byte(b.events.stray), []byte(`"error"`)) {
		return bodyFailure([]byte(b.events.stray))
	}
	if b.exchange.events == 0 {
		return failf(results.ClassMalformed, "the reply is neither JSON nor an event stream: %s", b.events.stray)
	}
	return nil
}
