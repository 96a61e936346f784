package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/servebench/servebench/loadgen"
)

var errDismissed = errors.New("dismissed by the leader")

type follower struct {
	fleet   Fleet
	index   int
	session string
	outbox  *outbox
	changed chan struct{}

	mu    sync.Mutex
	board board
	// callOff ends the load of the board's order.
	callOff context.CancelFunc
}

// Follow is worker index, from 1 on. Once a leader calls, it prepares, and then sends its share of each
// window. The source must be the leader's, salt included. It returns nil when dismissed.
func Follow(ctx context.Context, fleet Fleet, index int, prepare func(context.Context) (loadgen.Sender, loadgen.Source, error)) error {
	if err := fleet.check(); err != nil {
		return err
	}
	if index < 1 || index >= fleet.Workers {
		return fmt.Errorf("there is no follower %d among %d load workers", index, fleet.Workers)
	}
	first, err := awaitLeader(ctx, fleet)
	if err != nil || first.Dismissed {
		return err
	}
	f := &follower{fleet: fleet, index: index, session: first.Session, board: first, changed: make(chan struct{}, 1), callOff: func() {}}
	f.outbox = newOutbox(fleet, first.Session, index)
	alive, end := context.WithCancelCause(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { end(f.watch(alive)) })
	tasks.Go(func() { f.outbox.send(alive) })
	end(f.work(alive, prepare))
	tasks.Wait()
	if err = context.Cause(alive); errors.Is(err, errDismissed) {
		return nil
	}
	if ctx.Err() != nil {
		f.outbox.fail(ctx, "it was told to stop")
	} else {
		f.outbox.fail(ctx, err.Error())
	}
	return err
}

// awaitLeader waits for the board to change, since one that stands still may be an earlier fleet's.
func awaitLeader(ctx context.Context, fleet Fleet) (board, error) {
	var before *board
	for began := time.Now(); ; {
		var latest board
		err := fleet.get(ctx, fleet.boardKey(), &latest)
		if err == nil && before != nil && (latest.Session != before.Session || latest.Beat != before.Beat) {
			return latest, nil
		}
		if storeTrouble(err) == "" {
			before = &latest
		}
		if time.Since(began) > musterLimit {
			return board{}, fmt.Errorf("load worker 0 did not call within %.0f minutes%s", musterLimit.Minutes(), storeTrouble(err))
		}
		if !pause(ctx, pollInterval, nil) {
			return board{}, context.Cause(ctx)
		}
	}
}

// watch reads the board, and returns why the worker must end.
func (f *follower) watch(ctx context.Context) error {
	for heard, beat := time.Now(), 0; pause(ctx, pollInterval, nil); {
		var latest board
		err := f.fleet.get(ctx, f.fleet.boardKey(), &latest)
		switch {
		case err != nil || latest.Session == f.session && latest.Beat <= beat:
			if time.Since(heard) > silenceLimit {
				return fmt.Errorf("load worker 0, the leader, was silent for %v%s", silenceLimit, storeTrouble(err))
			}
			continue
		case latest.Session != f.session:
			return errors.New("another leader has taken over the run's folder in the bucket")
		case latest.Dismissed:
			return errDismissed
		}
		if err := skew(latest.Written, "the leader's", "this worker's"); err != nil {
			return err
		}
		heard, beat = time.Now(), latest.Beat
		f.mu.Lock()
		if latest.CalledOff || latest.Order != f.board.Order {
			f.callOff()
		}
		f.board = latest
		f.mu.Unlock()
		nudge(f.changed)
	}
	return context.Cause(ctx)
}

func (f *follower) work(ctx context.Context, prepare func(context.Context) (loadgen.Sender, loadgen.Source, error)) error {
	sender, source, err := prepare(ctx)
	if err != nil {
		return fmt.Errorf("cannot prepare the requests: %w", err)
	}
	f.outbox.ready()
	for served := 0; pause(ctx, beatInterval, f.changed); {
		load, cancel := context.WithCancel(ctx)
		f.mu.Lock()
		current := f.board
		f.callOff = cancel
		f.mu.Unlock()
		if current.Order > served {
			if served = current.Order; current.CalledOff {
				cancel()
			}
			err = f.serve(ctx, load, current, loadgen.Series{Sender: sender, Source: source})
		}
		if cancel(); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// serve sends one window's share until load ends.
func (f *follower) serve(ctx, load context.Context, current board, series loadgen.Series) error {
	var wanted order
	if err := f.fleet.get(ctx, f.fleet.orderKey(f.session, current.Order), &wanted); err != nil {
		return fmt.Errorf("cannot read its order: %w", err)
	}
	loop, err := wanted.loop()
	if err != nil {
		return err
	}
	// A closed loop's window waits for a latecomer, but a schedule's overdue arrivals would come as one burst.
	if late := time.Since(current.Start); late > lateLimit && wanted.Closed == nil {
		return fmt.Errorf("its order came %.1f s after the common start; the bucket or its node is too slow", late.Seconds())
	}
	series.Name, series.Timeout, series.MaxOutage = wanted.Series, wanted.Timeout, wanted.MaxOutage
	series.MaxInFlight, series.HangUp = wanted.MaxInFlight, wanted.HangUp
	share := loadgen.Share{Index: f.index, Count: f.fleet.Workers, Origin: current.Start}
	window, err := sendShare(load, loop, series, share, func(latest report) { f.outbox.add(current.Order, latest) })
	if ctx.Err() != nil || err != nil && load.Err() == nil {
		return err
	}
	f.outbox.end(current.Order, window)
	return nil
}
