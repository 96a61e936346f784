package loadgen

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/results"
)

// closingTime is longer than a server's close takes to arrive, and shorter than any keep-alive timeout.
const closingTime = time.Second

// passage is how a request got to the server.
type passage struct {
	// arrivals, if set, is told when the reply's bytes come.
	arrivals *arrivals
	// connecting is how long the request waited for a new connection.
	connecting  time.Duration
	reconnected bool

	conn    httptrace.GotConnInfo
	gotConn time.Time
	// net/http sets these from other goroutines.
	written, answered atomic.Bool
}

// roundTrip makes a GET, or a POST of the body. A request that went into a connection which
// the server was closing has not reached it, and goes out on a new one. No connection is
// reused after that, so a server that really drops requests has them counted as failures.
func (c *Client) roundTrip(ctx context.Context, way *passage, path string, body []byte) (*http.Response, error) {
	for {
		response, err := c.attempt(ctx, way, path, &body)
		if err == nil {
			if way.conn.Reused {
				c.transport.reuses.Store(true)
			}
			return response, refuseCompressed(response)
		}
		if ctx.Err() != nil || !way.conn.Reused || way.answered.Load() || way.reconnected {
			return nil, err
		}
		if c.transport.stopReusing(); !way.metAClose(c.transport.reuses.Load()) {
			return nil, err
		}
		way.reconnected, way.conn = true, httptrace.GotConnInfo{}
	}
}

// metAClose tells a connection that was closing from a server that read the request and dropped it.
func (p *passage) metAClose(serverReuses bool) bool {
	if conn, ok := beneathTLS(p.conn.Conn).(interface{ refusedData() bool }); ok && conn.refusedData() {
		return true
	}
	return time.Since(p.gotConn) < closingTime && (!serverReuses || p.conn.IdleTime >= closingTime)
}

// attempt lets go of the body once a reply has begun, since net/http keeps a request until its reply ends.
func (c *Client) attempt(ctx context.Context, way *passage, path string, body *[]byte) (*http.Response, error) {
	request := http.Request{Method: http.MethodGet, URL: c.endpoint.at(path), Header: c.header, Host: c.header.Get("Host")}
	reader, rewound := bytes.NewReader(*body), false
	if *body != nil {
		request.Method, request.ContentLength, request.Body = http.MethodPost, int64(len(*body)), io.NopCloser(reader)
		// net/http uses this only when a dead idle connection took none of the request.
		request.GetBody = func() (io.ReadCloser, error) {
			rewound = true
			return io.NopCloser(bytes.NewReader(*body)), nil
		}
	}
	began := time.Now()
	way.written.Store(false)
	response, err := c.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			if way.conn, way.gotConn = info, time.Now(); !info.Reused || !info.WasIdle {
				way.connecting += way.gotConn.Sub(began)
			}
			if began = way.gotConn; way.arrivals != nil {
				way.arrivals.follow(info)
			}
		},
		WroteRequest:         func(httptrace.WroteRequestInfo) { way.written.Store(true) },
		GotFirstResponseByte: func() { way.answered.Store(true) },
	})))
	if err == nil {
		if *body = nil; way.written.Load() && !rewound && !way.reconnected {
			reader.Reset(nil)
		}
	}
	return response, err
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
