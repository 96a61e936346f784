//go:build amd64 || arm64

package loadgen

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sys/unix"
)

func init() {
	ForceTick = func(t *testing.T) {
		p, err := sharedPoller()
		if err != nil {
			t.Fatal(err)
		}
		set := func(to tempo) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.tempo = to
		}
		set(tempo{ticking: true, since: math.MaxInt64})
		t.Cleanup(func() { set(tempo{}) })
	}
}

func atBothTempos(t *testing.T, test func(*testing.T)) {
	t.Run("prompt", test)
	t.Run("ticking", func(t *testing.T) {
		ForceTick(t)
		test(t)
	})
}

// The bounds come from the order of events, so a slow machine cannot break them.
func TestALateReadDoesNotDelayTheFigures(t *testing.T) {
	const hold = 50 * time.Millisecond
	for name, start := range map[string]func(http.Handler) *httptest.Server{"plain": httptest.NewServer, "TLS": httptest.NewTLSServer} {
		t.Run(name, func(t *testing.T) {
			written, clients := make(chan [2]time.Time, 1), map[string]bool{}
			server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				// The kernel switches stamps on a moment after the first socket asks.
				time.Sleep(hold)
				// Holding up the poller makes a busy client.
				p, _ := sharedPoller()
				p.mu.Lock()
				clients[r.RemoteAddr] = true
				before := time.Now()
				_, _ = io.WriteString(w, `data: {"choices":[{"text":"a","finish_reason":"stop"}]}`+"\n\n")
				w.(http.Flusher).Flush()
				time.AfterFunc(hold, func() {
					written <- [2]time.Time{before, time.Now()}
					time.AfterFunc(hold, p.mu.Unlock)
				})
			}))
			defer server.Close()
			client, err := NewClient(Options{URL: server.URL, Stream: true, TLS: server.Client().Transport.(*http.Transport).TLSClientConfig})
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
			if len(clients) != 1 {
				t.Errorf("%d connections, want one for both requests", len(clients))
			}
		})
	}
}

func socketPair(t *testing.T) (ours net.Conn, theirs *net.TCPConn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if ours, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		ours, err = adopt(ours)
	}
	if _, ok := ours.(*socket); !ok {
		t.Fatalf("got a %T, %v", ours, err)
	}
	if theirs, err = listener.(*net.TCPListener).AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return ours, theirs
}

func TestASocketEndsLikeAnyOtherConnection(t *testing.T) {
	atBothTempos(t, func(t *testing.T) {
		for want, end := range map[error]func(ours net.Conn, theirs *net.TCPConn){
			io.EOF:                 func(_ net.Conn, theirs *net.TCPConn) { _ = theirs.Close() },
			syscall.ECONNRESET:     func(_ net.Conn, theirs *net.TCPConn) { _, _ = theirs.SetLinger(0), theirs.Close() },
			net.ErrClosed:          func(ours net.Conn, _ *net.TCPConn) { _ = ours.Close() },
			os.ErrDeadlineExceeded: func(ours net.Conn, _ *net.TCPConn) { _ = ours.SetReadDeadline(time.Now().Add(tick)) },
		} {
			ours, theirs := socketPair(t)
			go func() {
				_, _ = theirs.Write([]byte("last words"))
				end(ours, theirs)
			}()
			var err error
			for err == nil {
				_, err = ours.Read(make([]byte, 64))
			}
			if !errors.Is(err, want) {
				t.Errorf("read gave %v, want %v", err, want)
			}
		}
	})
}

// A lost event would leave a read or a write waiting for ever.
func TestEveryByteCrossesManySocketsInBothDirections(t *testing.T) {
	atBothTempos(t, func(t *testing.T) {
		var all sync.WaitGroup
		for seed := range uint64(300) {
			ours, theirs := socketPair(t)
			random := rand.New(rand.NewPCG(seed, 1))
			sent := make([]byte, 1+random.IntN(4096))
			if seed%100 == 0 {
				sent = make([]byte, 12<<20) // more than the kernel holds
			}
			_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(sent)
			all.Go(func() { _, _ = ours.Write(sent) })
			all.Go(func() {
				_, _ = io.CopyN(theirs, theirs, int64(len(sent)))
				_ = theirs.Close()
			})
			all.Go(func() {
				var echoed bytes.Buffer
				_, err := io.CopyBuffer(struct{ io.Writer }{&echoed}, ours, make([]byte, 1+random.IntN(len(sent))))
				if err != nil || !bytes.Equal(echoed.Bytes(), sent) {
					t.Errorf("seed %d: %d of %d bytes came back, %v", seed, echoed.Len(), len(sent), err)
				}
			})
		}
		all.Wait()
	})
}

// The bounds come from the order of events, as each packet is written only once the poller has taken the last.
func TestHeldPacketsKeepTheirOwnTimes(t *testing.T) {
	ours, theirs := socketPair(t)
	s, sent := ours.(*socket), time.Now()
	s.poller.remove(s) // the test plays the poller
	s.reportTo(&arrivals{sent: sent})
	time.Sleep(50 * time.Millisecond) // the kernel switches stamps on a moment after the first socket asks
	if _, err := s.next(make([]byte, 1)); !errors.Is(err, syscall.EAGAIN) {
		t.Fatal(err)
	}
	const token = "data: a token\n\n"
	packets := []string{token, token, "data: a longer token\n\n", token, token + "data: [DONE]\n\n0\r\n\r\n"}
	var bounds [][2]time.Time
	for i, text := range packets {
		before := time.Now()
		_, _ = io.WriteString(theirs, text)
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, -1)
		bounds = append(bounds, [2]time.Time{before, time.Now()})
		select {
		case <-s.readable:
		default:
		}
		s.awaken(unix.EPOLLIN, true)
		if woken, want := len(s.readable) > 0, i == 0 || i == len(packets)-1; woken != want {
			t.Errorf("packet %d woke the reader: %v", i, woken)
		}
		time.Sleep(4 * clockTolerance)
	}
	_ = s.Close() // as a timeout would, which must lose nothing that came in time
	for i, want := range packets {
		got := make([]byte, len(want))
		if _, err := io.ReadFull(iotest.HalfReader(s), got); err != nil || string(got) != want {
			t.Fatalf("packet %d is %q, %v", i, got, err)
		}
		if at := sent.Add(s.arrivals.last()); at.Before(bounds[i][0].Add(-clockTolerance)) || at.After(bounds[i][1].Add(clockTolerance)) {
			t.Errorf("packet %d came at %v, want within %v", i, at, bounds[i])
		}
	}
}

// Nothing follows these packets, so only the poller's review can end their hold.
func TestAStreamThatGoesQuietIsStillRead(t *testing.T) {
	ours, theirs := socketPair(t)
	p := ours.(*socket).poller
	ForceTick(t)
	const tokens = 20
	go func() {
		for range tokens {
			time.Sleep(2 * calmGap)
			_, _ = io.WriteString(theirs, "token")
		}
		time.Sleep(2 * calmGap)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.tempo.since = 0
	}()
	for got := ""; got != strings.Repeat("token", tokens); {
		part := make([]byte, 1024)
		n, err := ours.Read(part)
		if got += string(part[:n]); err != nil {
			t.Fatalf("read %q, then %v", got, err)
		}
	}
}

// The reply's end comes between the poller's event and its read, so the end's own event finds nothing to read.
func TestAPacketThatWasHeldAheadOfItsEventIsStillRead(t *testing.T) {
	ours, theirs := socketPair(t)
	s := ours.(*socket)
	s.poller.remove(s)
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	p := &poller{fd: fd, tempo: tempo{ticking: true}}
	if err := p.add(s); err != nil {
		t.Fatal(err)
	}
	const token, end = "data: a token\n\n", "0\r\n\r\n"
	arrive := func(text string, unread int) {
		_, _ = io.WriteString(theirs, text)
		for got := 0; got < unread; time.Sleep(tick) {
			got, _ = unix.IoctlGetInt(s.fd, unix.SIOCINQ)
		}
	}
	s.drained, s.shortest = true, shortest(len(token))
	arrive(token, len(token))
	notices := p.gather(nil, 2*calmGap)
	arrive(end, len(token+end))
	deliver(notices)
	deliver(p.gather(nil, 2*calmGap+tick))
	_, quiet := p.review(3 * tempoPeriod)
	if len(s.readable) == 0 && len(quiet) == 0 {
		t.Error("nothing will wake the reader")
	}
}
