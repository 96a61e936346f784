// Package fleet sends one load from several processes that share only an object store.
// Worker 0 leads: it runs the sweep, orders each window with a common start, merges all
// samples as they come, and calls the load off once the window is whole.
//
// Each object has one writer. The leader keeps rewriting a board, and each follower writes
// numbered reports. Both double as heartbeats, which the reader times on its own clock.
package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"time"
)

const (
	pollInterval   = 200 * time.Millisecond
	reportInterval = 400 * time.Millisecond
	beatInterval   = 2 * time.Second
	// silenceLimit is how long a worker may go unheard once it has spoken.
	silenceLimit = 30 * time.Second
	// musterLimit is the wait for a worker to be ready, which may need a node and an image first.
	musterLimit = 15 * time.Minute
	// farewellLimit bounds a last message, sent when the caller has already given up.
	farewellLimit = 5 * time.Second
	// startDelay gives an order the time to reach every worker.
	startDelay = time.Second
	// lateLimit is how far behind the others a worker may start a schedule.
	lateLimit = 2 * time.Second
	// skewLimit is how far two workers' clocks may be seen to differ.
	skewLimit = 500 * time.Millisecond

	maxWorkers     = 256
	maxObjectBytes = 256 << 20
	// maxReportValues bounds the numbers in one report, and so its size.
	maxReportValues = 1 << 20
)

// Store is a bucket. Get fails with s3.ErrNotFound for a key that is not there.
type Store interface {
	Put(ctx context.Context, key string, content []byte) error
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
	Remove(ctx context.Context, key string) error
}

// Fleet is what all workers must agree on. What an earlier fleet left under Prefix is ignored.
type Fleet struct {
	Store  Store
	Prefix string
	// Workers includes the leader.
	Workers int
}

func (f Fleet) check() error {
	if f.Workers < 1 || f.Workers > maxWorkers {
		return fmt.Errorf("the load takes from 1 to %d workers, not %d", maxWorkers, f.Workers)
	}
	return nil
}

func (f Fleet) boardKey() string { return path.Join(f.Prefix, "board.json") }

func (f Fleet) orderKey(session string, number int) string {
	return path.Join(f.Prefix, session, fmt.Sprintf("order-%d.json", number))
}

func (f Fleet) reportKey(session string, worker, number int) string {
	return path.Join(f.Prefix, session, fmt.Sprintf("worker-%d-report-%d.json", worker, number))
}

// put gives up early enough to leave time for another try before the writer counts as silent.
func (f Fleet) put(ctx context.Context, key string, message any) error {
	content, err := json.Marshal(message)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, silenceLimit/3)
	defer cancel()
	return f.Store.Put(ctx, key, content)
}

func (f Fleet) get(ctx context.Context, key string, message any) error {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit/3)
	defer cancel()
	content, err := f.Store.Get(ctx, key, maxObjectBytes)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, message)
}

// discard only saves space, so its failure is no concern.
func (f Fleet) discard(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(ctx, farewellLimit)
	defer cancel()
	_ = f.Store.Remove(ctx, key)
}

// pause waits, or less if woken, and reports whether the context is still alive.
func pause(ctx context.Context, wait time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(wait):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// nudge wakes a pause through a channel with room for one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
