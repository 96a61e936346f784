package loadgen

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/servebench/servebench/results"
)

// ClosedLoop keeps a number of requests in flight: each worker sends its next when
// its last ends. The workers start spread over one request's duration and warm up at
// full strength; the window then opens without draining, and the load stays on until
// the last request that started before its close has ended.
type ClosedLoop struct {
	Workers int
	// Requests is how many to measure. If it is zero, those that start within Duration are.
	Requests int
	Duration time.Duration
	// Expected is a guess at one request's duration under this load. Without one, a
	// lone request is sent first to learn it.
	Expected time.Duration
}

// Run returns the window, also with ErrAllFailed.
func (c ClosedLoop) Run(ctx context.Context, series Series) (results.Window, error) {
	if c.Workers < 1 || c.Requests <= 0 && c.Duration <= 0 {
		return results.Window{}, errors.New("a closed loop needs at least one worker, and a number of requests or a duration")
	}
	run := &closedRun{
		dispatcher: startDispatcher(ctx, series),
		window:     window{requests: c.Requests, duration: c.Duration},
		stagger:    stagger{workers: c.Workers, spread: c.Expected},
		failing:    make([]bool, c.Workers),
		hurry:      make(chan struct{}),
	}
	if c.Workers > 1 && c.Expected <= 0 {
		if sample, on := run.step(0, false); on && sample.OK() {
			run.stagger.spread = seconds(sample.Latency)
		}
	}
	var workers sync.WaitGroup
	for worker := range c.Workers {
		workers.Go(func() { run.work(worker) })
	}
	workers.Wait()
	measured := run.window.result(run.dispatcher)
	err := run.finish()
	if err == nil && run.gaveUp {
		err = ErrAllFailed
	}
	return measured, err
}

type closedRun struct {
	*dispatcher
	// hurry is closed to cut the stagger short once the server is seen to fail.
	hurry chan struct{}

	mu      sync.Mutex
	window  window
	stagger stagger
	streak  failureStreak
	// failing marks the workers that have failed since the last success of any.
	failing      []bool
	failingCount int
	hurried      bool
	gaveUp       bool
	next         int
}

func (r *closedRun) work(worker int) {
	joined := -1
	for on := true; on; {
		r.mu.Lock()
		start, settling := r.stagger.place(&joined, r.elapsed())
		r.mu.Unlock()
		if on = r.sleepUntil(start, r.hurry); on {
			_, on = r.step(worker, settling)
		}
	}
}

// step sends one request, and reports whether the load is still on.
func (r *closedRun) step(worker int, settling bool) (results.Sample, bool) {
	r.mu.Lock()
	index := r.next
	r.next++
	phase, owed := r.window.admit(r.elapsed(), r.stagger.done)
	settled := r.window.settled()
	r.mu.Unlock()
	if settled {
		r.stop()
		return results.Sample{}, false
	}
	reply := r.send(r.series.Source(r.series.Name, index), index, phase)
	sample := reply.Sample
	r.deliver(reply)

	r.mu.Lock()
	defer r.mu.Unlock()
	if owed {
		r.window.owed--
	}
	if settling {
		r.stagger.settle(&sample)
	}
	r.noteOutcome(worker, &sample)
	if r.window.settled() || r.gaveUp {
		r.stop()
	}
	return sample, r.load.Err() == nil
}

// noteOutcome gives up only when every worker is failing: a server that sheds part
// of the load at once fails many requests in a row while others are being served.
func (r *closedRun) noteOutcome(worker int, sample *results.Sample) {
	r.streak.add(sample)
	switch {
	case sample.OK() && r.failingCount > 0:
		clear(r.failing)
		r.failingCount = 0
	case !sample.OK() && !r.failing[worker]:
		r.failing[worker] = true
		r.failingCount++
	}
	if r.streak.hopeless() && !r.hurried {
		r.hurried = true
		close(r.hurry)
	}
	if r.streak.hopeless() && r.failingCount == len(r.failing) && sample.Phase == results.Measured {
		r.gaveUp = true
	}
}

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
