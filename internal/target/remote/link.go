package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/rpc"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/scenarios"
)

const (
	// DefaultLease is how long a host goes on without word from here.
	DefaultLease = 5 * time.Minute
	redialPause  = 2 * time.Second
)

// Link reaches a host's files and programs, and connects again whenever it must.
type Link struct {
	settings scenarios.SSH
	embedded bool
	progress *progress.Reporter
	// lease is the file that each ping renews, while an agent is at work.
	lease atomic.Pointer[string]

	// dialing guards the fields below.
	dialing chan struct{}
	current *connection
	// These are the first connection's.
	root, program, machine string
	lostAt                 time.Time
	stopPinging            func()
}

func newLink(settings scenarios.SSH, embedded bool, reporter *progress.Reporter) *Link {
	settings.Lease = cmp.Or(settings.Lease, DefaultLease)
	return &Link{settings: settings, embedded: embedded, progress: reporter, dialing: make(chan struct{}, 1)}
}

// Name is the host's, for messages.
func (l *Link) Name() string { return cmp.Or(l.settings.Host, "this machine") }

// Program is the host's bench. It is known after any call.
func (l *Link) Program() string { return l.program }

// Machine tells hosts apart, whatever their names. It is known after any call.
func (l *Link) Machine() string { return cmp.Or(l.machine, l.Name()) }

// connect replaces a connection that broke. It goes on trying for as long as the lease lasts, but never for the first.
func (l *Link) connect(ctx context.Context, broken *connection) (*connection, error) {
	select {
	case l.dialing <- struct{}{}:
		defer func() { <-l.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l.current != nil && l.current != broken {
		return l.current, nil
	}
	if l.current != nil {
		l.current, l.lostAt = nil, time.Now()
	}
	for tries := 0; ; tries++ {
		attempt, cancel := ctx, func() {}
		if l.root != "" { // a first one may wait for a password, or send bench
			attempt, cancel = context.WithTimeout(ctx, time.Minute)
		}
		c, err := l.dial(attempt)
		switch cancel(); {
		case err == nil && l.root == "":
			l.current, l.root, l.program, l.machine, l.stopPinging = c, c.root, c.program, c.machine, l.keepPinging()
			return c, nil
		case err == nil:
			l.progress.Log.Info(fmt.Sprintf("connected to %s again, after %s", l.Name(), progress.Brief(time.Since(l.lostAt))))
			l.current = c
			return c, nil
		case l.root == "" || ctx.Err() != nil:
			return nil, cmp.Or(ctx.Err(), err)
		case time.Since(l.lostAt) > l.settings.Lease:
			return nil, failure.HostLost("the connection has been lost for over %s, after which the host frees its GPUs (%s); %s", l.settings.Lease, err.Error(), howToGoOn)
		case tries == 0:
			l.progress.Log.Warn(fmt.Sprintf("the connection dropped, and the work goes on there; trying again for %s (%v)", l.settings.Lease, err))
		}
		_ = retry.Sleep(ctx, redialPause) // the next dial sees the context end
	}
}

// keepPinging also ends a connection that has gone silent, which TCP might not do for hours.
func (l *Link) keepPinging() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var pinging sync.WaitGroup
	pinging.Go(func() {
		for retry.Sleep(ctx, min(l.settings.Lease/10, 10*time.Second)) == nil {
			_, _ = callWithin[bool](ctx, l, min(l.settings.Lease/3, 45*time.Second), "Ping", *cmp.Or(l.lease.Load(), new("")))
		}
	})
	return func() {
		cancel()
		pinging.Wait()
	}
}

// close must follow every other call.
func (l *Link) close() {
	if l.stopPinging != nil {
		l.stopPinging()
	}
	if l.current != nil {
		l.current.close()
	}
}

func call[Reply any](ctx context.Context, l *Link, method string, argument any) (Reply, error) {
	return callWithin[Reply](ctx, l, 0, method, argument)
}

// callWithin repeats a call over a new connection if the old one breaks, or has not answered in a time above zero.
func callWithin[Reply any](ctx context.Context, l *Link, patience time.Duration, method string, argument any) (none Reply, err error) {
	var c *connection
	for tries := 0; ; tries++ {
		if c, err = l.connect(ctx, c); err != nil {
			return none, err
		}
		reply, answered, silence := new(Reply), make(chan error, 1), (<-chan time.Time)(nil)
		if patience > 0 {
			silence = time.After(patience)
		}
		go func(c *connection) { answered <- c.Call("Service."+method, argument, reply) }(c)
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-silence:
		case err := <-answered:
			if refusal, refused := errors.AsType[rpc.ServerError](err); refused {
				return none, fmt.Errorf("on %s: %w", l.Name(), refusal)
			} else if err == nil {
				return *reply, nil
			}
		}
		// A host that drops each connection at this very call would otherwise be asked for ever.
		const mostDrops = 20
		if c.close(); tries == mostDrops {
			return none, c.explain(l.Name())
		}
	}
}

// Run gives a program's output.
func (l *Link) Run(ctx context.Context, command Command) (string, error) {
	return call[string](ctx, l, "Run", command)
}

// Read gives a whole file, or nil if it is missing.
func (l *Link) Read(ctx context.Context, path string) ([]byte, error) {
	piece, err := call[Piece](ctx, l, "Read", Piece{Path: path})
	if piece.Stamp == "" {
		return nil, err
	}
	return append([]byte{}, piece.Data...), err
}

func (l *Link) post(ctx context.Context, path string, data []byte) error {
	_, err := call[bool](ctx, l, "Post", Piece{Path: path, Data: data})
	return err
}

func (l *Link) list(ctx context.Context, folder string) (map[string]Entry, error) {
	return call[map[string]Entry](ctx, l, "List", folder)
}

func (l *Link) remove(ctx context.Context, path string) error {
	_, err := call[bool](ctx, l, "Remove", path)
	return err
}

func (l *Link) checkRoom(ctx context.Context, needed uint64) error {
	free, err := call[uint64](ctx, l, "Free", true)
	if err == nil && free < needed+leastFree {
		return l.diskFull(free, needed+leastFree)
	}
	return err
}

var turns sync.Map

// awaitTurn lets one of this process's runs at a time have what the key names. waiting, if set, is called before any wait.
func awaitTurn(ctx context.Context, key string, waiting func()) (release func(), err error) {
	stored, _ := turns.LoadOrStore(key, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	if len(turn) > 0 && waiting != nil {
		waiting()
	}
	select {
	case turn <- struct{}{}:
		return sync.OnceFunc(func() { <-turn }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
