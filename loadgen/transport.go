package loadgen

import (
	"context"
	"math"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// idleTimeout is under the 5 s after which vLLM and llama.cpp close a quiet
	// connection, so that no request is sent into one that is closing.
	idleTimeout    = 4 * time.Second
	maxHeaderBytes = 1 << 20
	// bufferBytes is half of net/http's default, and holds several events.
	bufferBytes = 2048
)

// transport keeps connections for reuse, where the server does.
type transport struct {
	pooled, oneShot *http.Transport
	// hangsUp is set for llama.cpp, which closes the connection after a stream
	// although it announced keep-alive. The next request on it would fail.
	hangsUp atomic.Bool
}

func newTransport(options Options) *transport {
	pooled := &http.Transport{
		DialContext: options.Dial, TLSClientConfig: options.TLS.Clone(),
		// HTTP/1.1 gives each request its own connection, so none waits behind another.
		Protocols:              new(http.Protocols),
		MaxIdleConnsPerHost:    math.MaxInt,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		ReadBufferSize:         bufferBytes,
		WriteBufferSize:        bufferBytes,
		// A compressor holds tokens back until its block is full.
		DisableCompression: true,
	}
	pooled.Protocols.SetHTTP1(true)
	if options.Dial == nil {
		pooled.DialContext, pooled.Proxy = dialStamped, http.ProxyFromEnvironment
	}
	oneShot := pooled.Clone()
	oneShot.DisableKeepAlives = true
	return &transport{pooled: pooled, oneShot: oneShot}
}

func dialStamped(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return withStamps(conn), nil
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.hangsUp.Load() {
		return t.oneShot.RoundTrip(request)
	}
	response, err := t.pooled.RoundTrip(request)
	if err == nil && strings.HasPrefix(response.Header.Get("Server"), "llama.cpp") {
		t.hangsUp.Store(true)
		// Each idle connection also holds one of that server's few threads.
		t.pooled.CloseIdleConnections()
	}
	return response, err
}
