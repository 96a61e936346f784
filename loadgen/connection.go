package loadgen

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/results"
)

const (
	maxHeaderBytes = 1 << 20
	// bufferBytes holds a few events.
	bufferBytes = 1024
	// promptBytes is what a socket takes without waiting for its peer.
	promptBytes = 32 << 10
)

// connection carries one request at a time, on the caller's goroutine. net/http writes the request and reads the reply;
// its Transport is not used, since that keeps two more goroutines for each connection, which were most of a wide load's memory.
type connection struct {
	// conn speaks HTTP, and raw lies beneath any TLS.
	conn, raw net.Conn
	reader    *bufio.Reader
	// allowance is how much more may be read.
	allowance int64
	// idleSince is zero for a connection that goes straight from the dial to its first request.
	idleSince time.Time
	// written gets the outcome of each request's write.
	written chan written

	// taken is set by whichever ends a watch first: the server, the time, or a claim. watched then gets the read's error.
	taken   atomic.Bool
	watched chan error
}

type written struct {
	bytes int
	err   error
}

func newConnection(conn, raw net.Conn) *connection {
	c := &connection{conn: conn, raw: raw, written: make(chan written, 1), watched: make(chan error, 1)}
	c.reader = bufio.NewReaderSize(c, bufferBytes)
	return c
}

func (c *connection) close() { _ = c.raw.Close() }

func (c *connection) Read(p []byte) (int, error) {
	if c.allowance <= 0 {
		return 0, io.EOF
	}
	n, err := c.conn.Read(p)
	c.allowance -= int64(n)
	return n, err
}

// reportTo has a connection that knows when its bytes came tell that from now on.
func (c *connection) reportTo(a *arrivals) {
	if stamper, ok := c.raw.(interface{ reportTo(*arrivals) }); ok {
		stamper.reportTo(a)
	}
}

var requestBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// write sends a request in one piece. A long one goes beside the read, since a server may refuse it without taking it all.
func (c *connection) write(encode func(io.Writer) error) {
	buffer := requestBuffers.Get().(*bytes.Buffer)
	buffer.Reset()
	if err := encode(buffer); err != nil {
		c.close()
		c.written <- written{err: failf(results.ClassClient, "cannot write the request: %v", err)}
	} else if buffer.Len() <= promptBytes {
		c.send(buffer)
	} else {
		go c.send(buffer)
	}
}

func (c *connection) send(buffer *bytes.Buffer) {
	n, err := c.conn.Write(buffer.Bytes())
	requestBuffers.Put(buffer)
	c.written <- written{n, err}
}

// readHead passes over informational replies. answered says that any byte came.
func (c *connection) readHead() (response *http.Response, answered bool, err error) {
	c.allowance = maxHeaderBytes
	if _, err := c.reader.Peek(1); err != nil {
		return nil, false, err
	}
	for {
		response, err = http.ReadResponse(c.reader, nil) //nolint:bodyclose // an informational reply has none
		switch {
		case err != nil && c.allowance <= 0:
			return nil, true, failf(results.ClassTooLarge, "the reply's headers are longer than %d MB", maxHeaderBytes>>20)
		case err != nil:
			return nil, true, err
		case response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols:
			c.allowance = math.MaxInt64
			return response, true, nil
		}
	}
}

// clean reports, after a reply's end, that nothing is left on its way in either direction.
func (c *connection) clean() bool {
	select {
	case outcome := <-c.written:
		return outcome.err == nil && c.reader.Buffered() == 0
	default:
		return false
	}
}

// watch closes an unused connection when the server does, or after so long.
func (c *connection) watch(life time.Duration) {
	c.taken.Store(false)
	_ = c.raw.SetReadDeadline(time.Now().Add(life))
	go func() {
		_, err := c.conn.Read(make([]byte, 1))
		if !c.taken.Swap(true) {
			c.close()
		}
		c.watched <- err
	}()
}

// claim ends the watch, and reports whether the connection is still open.
func (c *connection) claim() bool {
	if c.taken.Swap(true) {
		return false
	}
	_ = c.raw.SetReadDeadline(time.Unix(1, 0))
	if errors.Is(<-c.watched, os.ErrDeadlineExceeded) && c.raw.SetReadDeadline(time.Time{}) == nil {
		return true
	}
	c.close()
	return false
}
