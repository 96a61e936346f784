package loadgen

import (
	"context"
	"errors"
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

type connector = func(context.Context) (*connection, error)

// spares keeps a few connections open ahead of need where connecting is slow, so
// that a request which finds no idle one is not timed with a handshake.
type spares struct {
	dial  connector
	ready chan *connection
	// keepers counts the goroutines that each hold one spare.
	keepers  atomic.Int32
	lastNeed atomic.Pointer[time.Time]
	closed   chan struct{}
	closing  atomic.Bool
}

func newSpares(dial connector) *spares {
	return &spares{dial: dial, ready: make(chan *connection), closed: make(chan struct{})}
}

func (s *spares) close() {
	if !s.closing.Swap(true) {
		close(s.closed)
	}
}

// connect takes a spare if one is ready, and else dials.
func (s *spares) connect(ctx context.Context) (*connection, error) {
	began := time.Now()
	s.lastNeed.Store(&began)
	select {
	case spare := <-s.ready:
		if spare.claim() {
			return spare, nil
		}
	default:
	}
	conn, err := s.dial(ctx)
	if err == nil && time.Since(began) >= slowDial {
		for range max(1, fewestSpares-s.keepers.Load()) {
			if s.keepers.Add(1) > mostSpares {
				s.keepers.Add(-1)
				break
			}
			go s.keep()
		}
	}
	return conn, err
}

// keep offers one connection after another, until they are no longer needed or no longer worth it.
func (s *spares) keep() {
	defer s.keepers.Add(-1)
	for life := spareLife; !s.closing.Load() && life > slowDial; {
		dialing, cancel := context.WithTimeout(context.Background(), questionTimeout)
		began := time.Now()
		spare, err := s.dial(dialing)
		if cancel(); err != nil {
			return
		}
		// One slow dial may have been this machine's doing.
		if time.Since(began) < slowDial/2 {
			spare.close()
			return
		}
		opened := time.Now()
		spare.watch(life)
		select {
		case s.ready <- spare:
			continue
		case err := <-spare.watched:
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				life = time.Since(opened) / 2 // so that none is handed out while the server closes it
			}
		case <-s.closed:
			spare.close()
		}
		if s.keepers.Load() > fewestSpares || time.Since(*s.lastNeed.Load()) > idleTimeout {
			return
		}
	}
}
