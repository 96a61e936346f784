//go:build amd64 || arm64

package loadgen

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// heldConn is a busy client: it reads only when it has the gate.
type heldConn struct {
	*stampedConn
	gate *atomic.Pointer[chan struct{}]
}

func (c heldConn) Read(p []byte) (int, error) {
	// Wait for bytes without taking them, and then for the gate.
	_ = c.raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if gate := c.gate.Load(); gate != nil {
		<-*gate
	}
	return c.stampedConn.Read(p)
}

// The bounds come from the order of events, so a slow machine cannot break them.
func TestALateReadDoesNotDelayTheFigures(t *testing.T) {
	const hold = 50 * time.Millisecond
	for name, start := range map[string]func(http.Handler) *httptest.Server{"plain": httptest.NewServer, "TLS": httptest.NewTLSServer} {
		t.Run(name, func(t *testing.T) {
			var gate atomic.Pointer[chan struct{}]
			written := make(chan [2]time.Time, 1)
			server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				opened := make(chan struct{})
				gate.Store(&opened)
				// The kernel switches stamps on a moment after the first socket asks.
				time.Sleep(hold)
				before := time.Now()
				_, _ = io.WriteString(w, `data: {"choices":[{"text":"a","finish_reason":"stop"}]}`+"\n\n")
				w.(http.Flusher).Flush()
				time.AfterFunc(hold, func() {
					written <- [2]time.Time{before, time.Now()}
					time.AfterFunc(hold, func() { close(opened) })
				})
			}))
			defer server.Close()
			dials := 0
			client, err := NewClient(Options{
				URL: server.URL, Stream: true, TLS: server.Client().Transport.(*http.Transport).TLSClientConfig,
				Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
					conn, err := dialStamped(ctx, network, address)
					if dials++; err != nil {
						return nil, err
					}
					return heldConn{conn.(*stampedConn), &gate}, nil
				},
			})
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			for range 2 {
				reply := client.Send(t.Context(), Request{})
				if !reply.Sample.OK() {
					t.Fatalf("sample = %+v", reply.Sample)
				}
				bounds := <-written
				if arrived := reply.Sent.Add(seconds(*reply.Sample.TTFT)); arrived.Before(bounds[0].Add(-clockTolerance)) || arrived.After(bounds[1]) {
					t.Errorf("the token arrived at %v, want between %v and %v", arrived, bounds[0], bounds[1])
				}
				if reply.Sample.ReadLag < hold.Seconds() {
					t.Errorf("read lag = %v, want at least %v", reply.Sample.ReadLag, hold)
				}
			}
			if dials != 1 {
				t.Errorf("%d connections, want one for both requests", dials)
			}
		})
	}
}

func TestAStampedConnectionEndsLikeAnyOther(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for want, end := range map[error]func(ours net.Conn, theirs *net.TCPConn){
		io.EOF:             func(_ net.Conn, theirs *net.TCPConn) { _ = theirs.Close() },
		syscall.ECONNRESET: func(_ net.Conn, theirs *net.TCPConn) { _, _ = theirs.SetLinger(0), theirs.Close() },
		net.ErrClosed:      func(ours net.Conn, _ *net.TCPConn) { _ = ours.Close() },
	} {
		ours, err := dialStamped(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		theirs, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		end(ours, theirs.(*net.TCPConn))
		if _, err := ours.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("read gave %v, want %v", err, want)
		}
		_, _ = ours.Close(), theirs.Close()
	}
}
