package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Leader is worker 0. It drives one window at a time.
type Leader struct {
	fleet   Fleet
	session string
	news    chan news
	changed chan struct{}
	stop    context.CancelFunc
	tasks   sync.WaitGroup
	closing sync.Once

	orders int
	// lost says what became of each worker that dropped out.
	lost map[int]error

	mu    sync.Mutex
	board board
}

// news is a worker's report, or its loss.
type news struct {
	report
	worker int
	loss   error
}

// Lead tells the other workers to prepare, and returns once all are ready. The caller must Close the leader.
func Lead(ctx context.Context, fleet Fleet) (*Leader, error) {
	if err := fleet.check(); err != nil {
		return nil, err
	}
	l := &Leader{
		fleet: fleet, session: rand.Text(), news: make(chan news, fleet.Workers), changed: make(chan struct{}, 1), lost: map[int]error{},
	}
	l.board.Session = l.session
	if err := l.publish(ctx); err != nil {
		return nil, fmt.Errorf("cannot call the load workers: %w", err)
	}
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	l.tasks.Go(func() { l.beat(alive) })
	for worker := 1; worker < fleet.Workers; worker++ {
		l.tasks.Go(func() {
			l.tell(alive, news{worker: worker, loss: l.listen(alive, worker)})
		})
	}
	if err := l.muster(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close dismisses the other workers. If that fails, they end at the leader's silence.
func (l *Leader) Close() {
	l.closing.Do(func() {
		l.stop()
		l.tasks.Wait()
		l.post(func(b *board) { b.Dismissed = true })
		ctx, cancel := context.WithTimeout(context.Background(), farewellLimit)
		defer cancel()
		_ = l.publish(ctx)
	})
}

func (l *Leader) muster(ctx context.Context) error {
	var awaited []int
	for worker := 1; worker < l.fleet.Workers; worker++ {
		awaited = append(awaited, worker)
	}
	for deadline := time.After(musterLimit); len(awaited) > 0; {
		select {
		case latest := <-l.news:
			if latest.loss != nil {
				return latest.loss
			}
			awaited = slices.DeleteFunc(awaited, func(worker int) bool { return worker == latest.worker })
		case <-deadline:
			return fmt.Errorf("load workers %v were not ready after %.0f minutes; look at their pods, or lower deploy.kubernetes.workers",
				awaited, musterLimit.Minutes())
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// post changes the board without waiting for the store.
func (l *Leader) post(change func(*board)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.board)
	nudge(l.changed)
}

func (l *Leader) publish(ctx context.Context) error {
	l.mu.Lock()
	l.board.Beat++
	l.board.Written = time.Now()
	current := l.board
	l.mu.Unlock()
	return l.fleet.put(ctx, l.fleet.boardKey(), current)
}

func (l *Leader) beat(ctx context.Context) {
	for wait := beatInterval; pause(ctx, wait, l.changed); {
		if wait = beatInterval; l.publish(ctx) != nil {
			wait = pollInterval
		}
	}
}

func (l *Leader) tell(ctx context.Context, latest news) {
	select {
	case l.news <- latest:
	case <-ctx.Done():
	}
}

// listen passes on a follower's reports, and returns how it was lost.
func (l *Leader) listen(ctx context.Context, worker int) error {
	var heard time.Time
	ready := false
	for number := 0; ctx.Err() == nil; {
		var latest report
		key := l.fleet.reportKey(l.session, worker, number)
		if err := l.fleet.get(ctx, key, &latest); err != nil {
			if number > 0 && time.Since(heard) > silenceLimit {
				return fmt.Errorf("load worker %d was silent for %v%s", worker, silenceLimit, storeTrouble(err))
			}
			pause(ctx, pollInterval, nil)
			continue
		}
		err := skew(latest.Written, "its", "the leader's")
		if latest.Failure != "" {
			err = errors.New(latest.Failure)
		}
		if err != nil {
			return fmt.Errorf("load worker %d failed: %w", worker, err)
		}
		if latest.Ready != ready || len(latest.Samples) > 0 || latest.IdleUntil > 0 || latest.Ended != nil {
			l.tell(ctx, news{report: latest, worker: worker})
		}
		l.tasks.Go(func() { l.fleet.discard(ctx, key) })
		number, heard, ready = number+1, time.Now(), latest.Ready
	}
	return ctx.Err()
}
