package loadgen

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

func answer(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "" && !r.URL.IsAbs() {
		http.Error(w, "the proxy's password reached the server", http.StatusBadRequest)
		return
	}
	_, _ = io.WriteString(w, `{"choices":[{"text":"a","finish_reason":"stop"}],"usage":{"completion_tokens":1}}`)
}

func tunnel(client net.Conn, from io.Reader, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, from)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func httpProxy(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=": // me:pw
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
		tunnel(conn, buffered, r.Host)
	case r.URL.IsAbs():
		answer(w, r)
	}
}

// socksProxy takes no password, and leads to one address, as RFC 1928 lays it out for IPv4.
func socksProxy(t *testing.T, address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		reader := bufio.NewReader(conn)
		_, _ = reader.Discard(3)
		_, _ = conn.Write([]byte{5, 0})
		_, _ = reader.Discard(10)
		_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		tunnel(conn, reader, address)
	}()
	return "socks5://" + listener.Addr().String()
}

func TestThroughEachKindOfProxy(t *testing.T) {
	plain, secured := httptest.NewServer(http.HandlerFunc(answer)), httptest.NewTLSServer(http.HandlerFunc(answer))
	plainProxy, securedProxy := httptest.NewServer(http.HandlerFunc(httpProxy)), httptest.NewTLSServer(http.HandlerFunc(httpProxy))
	for _, server := range []*httptest.Server{plain, secured, plainProxy, securedProxy} {
		defer server.Close()
	}
	trust := &tls.Config{RootCAs: secured.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	send := func(server *httptest.Server, proxy string) results.Sample {
		original := proxyFor
		defer func() { proxyFor = original }()
		proxyFor = func(*http.Request) (*url.URL, error) { return url.Parse(proxy) }
		client, err := NewClient(Options{URL: server.URL, TLS: trust})
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		return client.Send(t.Context(), Request{}).Sample
	}
	signedIn := strings.NewReplacer("://", "://me:pw@")
	for _, server := range []*httptest.Server{plain, secured} {
		for _, proxy := range []string{signedIn.Replace(plainProxy.URL), signedIn.Replace(securedProxy.URL), socksProxy(t, server.Listener.Addr().String())} {
			if sample := send(server, proxy); !sample.OK() {
				t.Errorf("%s through %s: %s", server.URL, proxy, sample.Detail)
			}
		}
	}
	if sample := send(secured, plainProxy.URL); sample.Error != results.ClassConnect || !strings.Contains(sample.Detail, "407 Proxy Authentication Required") {
		t.Errorf("without the password: %+v", sample)
	}
}

func TestARefusalThatComesBeforeALongPromptIsRead(t *testing.T) {
	finished := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
		<-finished
	}))
	defer server.Close()
	defer close(finished)
	client, _ := NewClient(Options{URL: server.URL})
	if sample := client.Send(t.Context(), Request{Prompt: strings.Repeat("a", 16<<20)}).Sample; sample.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("sample = %+v", sample)
	}
}

func TestAHeaderCannotStartAnother(t *testing.T) {
	_, err := NewClient(Options{URL: "http://server", APIKey: "secret\r\nX-Admin: 1"})
	if err == nil || !strings.Contains(err.Error(), `"Authorization"`) || strings.Contains(err.Error(), "secret") {
		t.Errorf("error = %v", err)
	}
}

func TestAnInternationalNameIsDialedInASCII(t *testing.T) {
	dialed, named := make(chan string, 1), make(chan string, 1)
	client, _ := NewClient(Options{URL: "https://Bücher.example", Dial: func(_ context.Context, _, address string) (net.Conn, error) {
		dialed <- address
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			_ = tls.Server(theirs, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				named <- hello.ServerName
				return nil, io.EOF
			}}).Handshake()
		}()
		return ours, nil
	}})
	client.Send(t.Context(), Request{})
	if address, name := <-dialed, <-named; address != "xn--bcher-kva.example:443" || name != "xn--bcher-kva.example" {
		t.Errorf("dialed %s, and asked for the certificate of %s", address, name)
	}
}

func TestARequestThatCannotBeWrittenDoesNotBlameTheServer(t *testing.T) {
	relay := httptest.NewServer(http.HandlerFunc(answer))
	defer relay.Close()
	original := proxyFor
	defer func() { proxyFor = original }()
	proxyFor = func(*http.Request) (*url.URL, error) { return url.Parse(relay.URL) }
	client, _ := NewClient(Options{URL: relay.URL, Headers: http.Header{"Host": {"two words"}}})
	if sample := client.Send(t.Context(), Request{}).Sample; sample.Error != results.ClassClient || !strings.Contains(sample.Detail, "Host") {
		t.Errorf("sample = %+v", sample)
	}
}
