package loadgen

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// idleTimeout is under the minute after which many load balancers forget a quiet connection.
const idleTimeout = 50 * time.Second

// pool gives each request its own connection, so that none waits behind another, and keeps them for reuse where the server does.
type pool struct {
	spares *spares
	// freed passes a connection to a request that is waiting for a dial.
	freed chan *connection
	// hangsUp is set for a server that closes connections which it announced it would keep.
	hangsUp atomic.Bool
	// reuses is set once a connection has served a second request.
	reuses atomic.Bool

	mu sync.Mutex
	// idle has the latest last. Those that have closed stay until their turn comes.
	idle []*connection
	// closed lasts until the next request.
	closed bool
}

func newPool(connect connector) *pool {
	return &pool{spares: newSpares(connect), freed: make(chan *connection)}
}

// take returns an idle connection, or else the first that is dialed or freed, with the time that this took.
func (p *pool) take(ctx context.Context) (c *connection, waited time.Duration, err error) {
	for c = p.latest(); c != nil; c = p.latest() {
		if c.claim() {
			return c, 0, nil
		}
	}
	began := time.Now()
	c, err = p.await(ctx)
	return c, time.Since(began), err
}

func (p *pool) latest() (c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = false
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle[last] = p.idle[last], nil
		p.idle = p.idle[:last]
	}
	return c
}

// await dials on another goroutine, which also keeps the dial's deep stack off the one that lasts.
func (p *pool) await(ctx context.Context) (*connection, error) {
	dialed, failed, served := make(chan *connection), make(chan error, 1), make(chan struct{})
	defer close(served)
	dialing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		c, err := p.spares.connect(dialing)
		if cancel(); err != nil {
			failed <- err
			return
		}
		select {
		case dialed <- c:
		case <-served:
			p.put(c)
		}
	}()
	select {
	case c := <-dialed:
		return c, nil
	case c := <-p.freed:
		// The dial outlives this request, or else short requests would queue for too few connections for ever.
		time.AfterFunc(questionTimeout, cancel)
		return c, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		cancel()
		return nil, ctx.Err()
	}
}

func (p *pool) put(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.hangsUp.Load() {
		c.close()
		return
	}
	c.idleSince = time.Now()
	select {
	case p.freed <- c:
	default:
		c.watch(idleTimeout)
		p.idle = append(p.idle, c)
	}
}

func (p *pool) stopReusing() {
	if !p.hangsUp.Swap(true) {
		p.closeIdle()
	}
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.close()
	}
	p.idle, p.closed = nil, true
}

func (p *pool) close() {
	p.spares.close()
	p.closeIdle()
}
