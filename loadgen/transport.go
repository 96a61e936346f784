package loadgen

import (
	"context"
	"crypto/tls"
	"math"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// idleTimeout is under the minute after which many load balancers forget a quiet connection.
	idleTimeout    = 50 * time.Second
	maxHeaderBytes = 1 << 20
	// bufferBytes is half of net/http's default, and holds several events.
	bufferBytes = 2048
)

// transport keeps connections for reuse, where the server does.
type transport struct {
	pooled, oneShot *http.Transport
	spares          *spares
	// hangsUp is set for a server that closes connections which it announced it would keep.
	hangsUp atomic.Bool
	// reuses is set once a connection has served a second request.
	reuses atomic.Bool
}

func newTransport(options Options) *transport {
	t := &transport{spares: newSpares()}
	t.pooled = &http.Transport{
		DialContext: options.Dial, TLSClientConfig: options.TLS.Clone(),
		// HTTP/1.1 gives each request its own connection, so none waits behind another.
		Protocols:              new(http.Protocols),
		MaxIdleConnsPerHost:    math.MaxInt,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		ReadBufferSize:         bufferBytes,
		WriteBufferSize:        bufferBytes,
		DisableCompression:     true,
	}
	t.pooled.Protocols.SetHTTP1(true)
	if options.Dial == nil {
		t.pooled.Proxy, t.pooled.DialContext, t.pooled.DialTLSContext = http.ProxyFromEnvironment, t.spares.before(dialStamped), t.spares.before(dialTLS(options.TLS))
	} else {
		t.pooled.DialContext = t.spares.before(options.Dial)
	}
	t.oneShot = t.pooled.Clone()
	t.oneShot.DisableKeepAlives = true
	return t
}

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

func dialStamped(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return withStamps(conn), nil
}

// dialTLS makes the handshake part of dialing, so that a spare connection has it behind it.
func dialTLS(config *tls.Config) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialStamped(ctx, network, address)
		if err != nil {
			return nil, err
		}
		named := config.Clone()
		if named == nil {
			named = new(tls.Config)
		}
		if named.NextProtos = nil; named.ServerName == "" {
			named.ServerName, _, _ = net.SplitHostPort(address)
		}
		secured := tls.Client(conn, named)
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return secured, nil
	}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.hangsUp.Load() {
		return t.oneShot.RoundTrip(request)
	}
	response, err := t.pooled.RoundTrip(request)
	// Each idle connection holds one of this server's few threads, which other requests then wait for.
	if err == nil && strings.HasPrefix(response.Header.Get("Server"), "llama.cpp") {
		t.stopReusing()
	}
	return response, err
}

func (t *transport) stopReusing() {
	if !t.hangsUp.Swap(true) {
		t.pooled.CloseIdleConnections()
	}
}

func (t *transport) close() {
	t.spares.close()
	t.pooled.CloseIdleConnections()
}
