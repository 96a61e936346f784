package loadgen

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	// slowDial is the time to connect from which connections are opened ahead of need.
	slowDial = 10 * time.Millisecond
	// spareLife is under the 5 s after which vLLM and llama.cpp close a quiet connection.
	spareLife = 4 * time.Second
	// fewestSpares stay ready for idleTimeout after the last need, and the others for one spareLife.
	fewestSpares, mostSpares = 2, 64
)

// spares keeps a few connections open ahead of need where connecting is slow, so
// that a request which finds no idle one is not timed with a handshake.
type spares struct {
	ready chan *spare
	// keepers counts the goroutines that each hold one spare.
	keepers  atomic.Int32
	lastNeed atomic.Pointer[time.Time]
	closed   chan struct{}
	closing  atomic.Bool
}

// spare is a connection under watch: a read that only the server's close or a deadline ends.
type spare struct {
	conn    net.Conn
	watched chan error
}

func newSpares() *spares { return &spares{ready: make(chan *spare), closed: make(chan struct{})} }

func (s *spares) close() {
	if !s.closing.Swap(true) {
		close(s.closed)
	}
}

// before returns a dialer that takes a spare if one is ready. A transport dials only one address.
func (s *spares) before(dial dialer) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		began := time.Now()
		s.lastNeed.Store(&began)
		select {
		case taken := <-s.ready:
			if taken.claim() {
				return taken.conn, nil
			}
		default:
		}
		conn, err := dial(ctx, network, address)
		if err == nil && time.Since(began) >= slowDial {
			for range max(1, fewestSpares-s.keepers.Load()) {
				if s.keepers.Add(1) > mostSpares {
					s.keepers.Add(-1)
					break
				}
				go s.keep(func(ctx context.Context) (net.Conn, error) { return dial(ctx, network, address) })
			}
		}
		return conn, err
	}
}

// keep offers one connection after another, until they are no longer needed or no longer worth it.
func (s *spares) keep(dial func(context.Context) (net.Conn, error)) {
	defer s.keepers.Add(-1)
	for life := spareLife; !s.closing.Load() && life > slowDial; {
		dialing, cancel := context.WithTimeout(context.Background(), questionTimeout)
		began := time.Now()
		conn, err := dial(dialing)
		if cancel(); err != nil {
			return
		}
		// One slow dial may have been this machine's doing.
		if time.Since(began) < slowDial/2 {
			_ = conn.Close()
			return
		}
		offered, opened := watch(conn), time.Now()
		select {
		case s.ready <- offered:
			continue
		case <-offered.watched:
			life = time.Since(opened) / 2 // so that none is handed out while the server closes it
		case <-time.After(life):
		case <-s.closed:
		}
		if _ = conn.Close(); s.keepers.Load() > fewestSpares || time.Since(*s.lastNeed.Load()) > idleTimeout {
			return
		}
	}
}

func watch(conn net.Conn) *spare {
	s := &spare{conn, make(chan error, 1)}
	go func() {
		_, err := conn.Read(make([]byte, 1))
		s.watched <- err
	}()
	return s
}

// claim ends the watch, and reports whether the connection is still open.
func (s *spare) claim() bool {
	_ = s.conn.SetReadDeadline(time.Unix(1, 0))
	if errors.Is(<-s.watched, os.ErrDeadlineExceeded) && s.conn.SetReadDeadline(time.Time{}) == nil {
		return true
	}
	_ = s.conn.Close()
	return false
}
