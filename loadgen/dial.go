package loadgen

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/proxy"
)

// proxyFor is replaced in tests, since the environment names no proxy for loopback.
var proxyFor = http.ProxyFromEnvironment

// route is the way to one server.
type route struct {
	server *url.URL
	// proxy is nil for a direct way.
	proxy *url.URL
	tls   *tls.Config
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
}

func newRoute(server *url.URL, options Options) (route, error) {
	r := route{server: server, tls: options.TLS, dial: options.Dial}
	if r.dial != nil {
		return r, nil
	}
	r.dial = new(net.Dialer).DialContext
	var err error
	if r.proxy, err = proxyFor(&http.Request{URL: server}); err != nil {
		return r, fmt.Errorf("cannot use the environment's proxy: %w", err)
	}
	return r, nil
}

// relayed reports that a proxy takes each request, where it otherwise only carries the bytes.
func (r *route) relayed() bool { return r.proxy != nil && r.server.Scheme == "http" && !r.socks() }

func (r *route) socks() bool { return strings.HasPrefix(r.proxy.Scheme, "socks5") }

// proxyHeader has the proxy's credentials, if any.
func (r *route) proxyHeader() http.Header {
	if r.proxy.User == nil {
		return nil
	}
	password, _ := r.proxy.User.Password()
	return http.Header{"Proxy-Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(r.proxy.User.Username()+":"+password))}}
}

func hostAndPort(u *url.URL) string {
	usual := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}
	return net.JoinHostPort(asciiHost(u), cmp.Or(u.Port(), usual[u.Scheme]))
}

// asciiHost spells an international name as DNS and certificates do. Any other stays as it is.
func asciiHost(u *url.URL) string {
	name := u.Hostname()
	if ascii, err := idna.Lookup.ToASCII(name); err == nil && utf8.RuneCountInString(name) < len(name) {
		return ascii
	}
	return name
}

// wire lies beneath any TLS, and lets its connection be replaced.
type wire struct{ net.Conn }

// Dial hands the open connection to a SOCKS dialer.
func (w *wire) Dial(string, string) (net.Conn, error) { return w, nil }

// connect has every handshake behind it, and only then moves to the shared poller, whose tick would slow them.
func (r *route) connect(ctx context.Context) (*connection, error) {
	raw, err := r.dial(ctx, "tcp", hostAndPort(cmp.Or(r.proxy, r.server)))
	if err != nil {
		return nil, r.blameProxy(err)
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	beneath := &wire{raw}
	conn, err := r.greet(beneath)
	if !stop() {
		err = ctx.Err()
	}
	if err == nil {
		beneath.Conn, err = adopt(raw)
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	if conn == beneath {
		conn = beneath.Conn
	}
	return newConnection(conn, beneath.Conn), nil
}

func (r *route) greet(beneath *wire) (conn net.Conn, err error) {
	if conn = beneath; r.proxy != nil {
		if conn, err = r.throughProxy(beneath); err != nil {
			return nil, r.blameProxy(err)
		}
	}
	return r.secure(conn, r.server)
}

func (r *route) blameProxy(err error) error {
	if r.proxy == nil {
		return err
	}
	return &net.OpError{Op: "proxyconnect", Net: "tcp", Err: err}
}

func (r *route) throughProxy(beneath *wire) (net.Conn, error) {
	target := hostAndPort(r.server)
	if r.socks() {
		dialer, err := proxy.FromURL(r.proxy, beneath)
		if err != nil {
			return nil, err
		}
		return dialer.Dial("tcp", target)
	}
	conn, err := r.secure(beneath, r.proxy)
	if err != nil || r.relayed() {
		return conn, err
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: r.proxyHeader()}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode/100 != 2 {
		err = errors.New(excerpt([]byte(response.Status)))
	}
	return conn, err
}

// secure adds TLS if the peer's scheme asks for it. It offers no HTTP/2, under which one packet's stamp would belong to several streams.
func (r *route) secure(conn net.Conn, peer *url.URL) (net.Conn, error) {
	if peer.Scheme != "https" {
		return conn, nil
	}
	config := cmp.Or(r.tls.Clone(), new(tls.Config))
	config.NextProtos, config.ServerName = nil, cmp.Or(config.ServerName, asciiHost(peer))
	secured := tls.Client(conn, config)
	return secured, secured.Handshake()
}
