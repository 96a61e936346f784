package loadgen

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/servebench/servebench/results"
)

// closingTime is longer than a server's close takes to arrive, and shorter than any keep-alive timeout.
const closingTime = time.Second

// passage is how a request got to the server.
type passage struct {
	// These go out with a generation, where they are set.
	id, session string
	content     *Content
	// arrivals, if set, is told when the reply's bytes come.
	arrivals *arrivals
	// connecting is how long the request waited for a new connection.
	connecting  time.Duration
	reconnected bool
}

// roundTrip makes a GET, or a POST of the body. A request that went into a connection which
// the server was closing has not reached it, and goes out on a new one. No connection is
// reused after that, so a server that really drops requests has them counted as failures.
func (c *Client) roundTrip(ctx context.Context, way *passage, path string, body []byte) (*http.Response, error) {
	for ctx.Err() == nil {
		conn, waited, err := c.pool.take(ctx)
		if way.connecting += waited; err != nil {
			return nil, err
		}
		taken, unwatch := time.Now(), context.AfterFunc(ctx, conn.close)
		conn.reportTo(way.arrivals)
		conn.write(func(out io.Writer) error { return c.writeRequest(out, way, path, body) })
		response, answered, err := conn.readHead()
		if err == nil {
			return response, c.receive(response, conn, unwatch)
		}
		reused := !answered && !conn.idleSince.IsZero() && !way.reconnected && ctx.Err() == nil
		unread := reused && errors.Is(err, io.EOF) && conn.awaitReset()
		unwatch()
		conn.close()
		sent := <-conn.written
		switch _, unwritable := errors.AsType[*Failure](sent.err); {
		case unwritable:
			return nil, sent.err
		case !reused:
			return nil, err
		case sent.bytes == 0 || body == nil: // nothing can be done twice
			continue
		}
		c.pool.stopReusing()
		// A close that comes at once, from a server that may time connections out, is not a dropped request.
		closing := time.Since(taken) < closingTime && (!c.pool.reuses.Load() || taken.Sub(conn.idleSince) >= closingTime)
		if way.reconnected = unread || closing || errors.Is(sent.err, syscall.EPIPE); !way.reconnected {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// awaitReset reports that the server closed the connection without reading the last request, where the kernel tells.
func (c *connection) awaitReset() bool {
	socket, ok := c.raw.(interface{ awaitReset() bool })
	return ok && socket.awaitReset()
}

func (c *Client) writeRequest(out io.Writer, way *passage, path string, body []byte) error {
	request := http.Request{Method: http.MethodGet, URL: c.endpoint.at(path), Header: c.header, Host: c.header.Get("Host"), Close: c.pool.hangsUp.Load()}
	if body != nil {
		whole, size := way.content.spliced(body)
		request.Method, request.ContentLength, request.Body = http.MethodPost, size, io.NopCloser(whole)
	}
	if way.id != "" || way.session != "" {
		request.Header = maps.Clone(request.Header)
	}
	if way.id != "" {
		request.Header[requestIDHeader] = []string{way.id}
	}
	if way.session != "" {
		request.Header.Set(c.options.SessionHeader, way.session)
	}
	if c.route.relayed() {
		return request.WriteProxy(out)
	}
	return request.Write(out)
}

// receive ties the connection to the reply's body.
func (c *Client) receive(response *http.Response, conn *connection, unwatch func() bool) error {
	if !conn.idleSince.IsZero() {
		c.pool.reuses.Store(true)
	}
	// Each idle connection holds one of this server's few threads, which other requests then wait for.
	if strings.HasPrefix(response.Header.Get("Server"), "llama.cpp") {
		c.pool.stopReusing()
	}
	body := &replyBody{source: response.Body, conn: conn, unwatch: unwatch}
	if response.Body = body; !response.Close && response.StatusCode >= http.StatusOK {
		body.pool = c.pool
	}
	return refuseCompressed(response)
}

// replyBody frees its connection when it is closed, which may be done twice, and in the middle of a read.
type replyBody struct {
	source io.Reader
	conn   *connection
	// pool is nil if the server keeps no connection.
	pool *pool
	// unwatch reports true only once, and never after the request's context has closed the connection.
	unwatch func() bool
	ended   atomic.Bool
}

func (b *replyBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err == io.EOF {
		b.ended.Store(true)
	}
	return n, err
}

func (b *replyBody) Close() error {
	switch {
	case !b.unwatch():
	case b.ended.Load() && b.pool != nil && b.conn.clean():
		b.conn.reportTo(nil)
		b.pool.put(b.conn)
	default:
		b.conn.close()
	}
	return nil
}

// refuseCompressed closes a reply that was compressed against our wish: a compressor holds tokens back.
func refuseCompressed(response *http.Response) error {
	encoding := response.Header.Get("Content-Encoding")
	if encoding == "" || strings.EqualFold(encoding, "identity") || strings.EqualFold(encoding, "utf-8") {
		return nil
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		response.Body = http.NoBody
		return nil
	}
	return &Failure{Class: results.ClassMalformed, Status: response.StatusCode, Detail: "the reply is compressed (Content-Encoding: " +
		excerpt([]byte(encoding)) + "), which can hold tokens back; turn off compression in the server or gateway"}
}
