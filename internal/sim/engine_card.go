package sim

import (
	"context"
	"sync"
	"time"
)

// cardEngine runs the scheduler against the clock.
type cardEngine struct {
	life   context.Context
	origin time.Time
	config Config

	mu        sync.Mutex
	scheduler scheduler
	watchers  map[*task]watcher
	stepping  bool
}

// watcher holds a task's latest position, so that a slow client never holds up a step.
type watcher struct {
	position   chan int
	everyToken bool
}

func newCardEngine(life context.Context, prices costs, config Config) *cardEngine {
	return &cardEngine{
		life:      life,
		origin:    time.Now(),
		config:    config,
		scheduler: scheduler{costs: prices, maxSequences: config.MaxSequences, board: newBoard(config)},
		watchers:  map[*task]watcher{},
	}
}

// now is the simulated time.
func (e *cardEngine) now() time.Duration {
	return time.Duration(float64(time.Since(e.origin)) * max(e.config.Speed, 1))
}

func (e *cardEngine) generate(ctx context.Context, j job, reached func(position int) error) error {
	t := &task{job: j}
	watch := watcher{position: make(chan int, 1), everyToken: reached != nil}
	e.join(t, watch)
	defer e.leave(t)
	for position := 0; position < j.longest; {
		select {
		case position = <-watch.position:
		case <-ctx.Done():
			return ctx.Err()
		}
		if reached != nil {
			if err := reached(position); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *cardEngine) join(t *task, watch watcher) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t.arrival = e.now()
	e.scheduler.add(t)
	e.watchers[t] = watch
	if !e.stepping {
		e.stepping = true
		// On virtual time the pause lets simultaneous arrivals share the first step, every run.
		go e.step(t.arrival + time.Nanosecond)
	}
}

func (e *cardEngine) leave(t *task) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.scheduler.remove(t)
	delete(e.watchers, t)
}

// step runs until the scheduler is idle. Each step starts when the last was due
// to end, not when the timer fired, so lateness does not add up.
func (e *cardEngine) step(due time.Duration) {
	timer := time.NewTimer(e.config.wall(due - e.now()))
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-e.life.Done():
			return
		}
		e.mu.Lock()
		e.scheduler.commit(e.notify)
		if e.scheduler.idle() {
			e.scheduler.board.rest(due)
			e.stepping = false
			e.mu.Unlock()
			return
		}
		due = e.scheduler.plan(due)
		e.mu.Unlock()
		timer.Reset(e.config.wall(due - e.now()))
	}
}

func (e *cardEngine) notify(t *task) {
	watch := e.watchers[t]
	if !watch.everyToken && !t.done() {
		return
	}
	select {
	case <-watch.position:
	default:
	}
	watch.position <- t.position
}

func (e *cardEngine) load() load {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := &e.scheduler
	return load{
		running:       int64(countSequences(s.running)),
		waiting:       int64(countSequences(s.waiting)),
		kvUse:         min(1, float64(s.kvNeed())/float64(s.costs.kvCapacity)),
		preemptions:   s.preemptions,
		promptTokens:  s.promptTokens,
		outputTokens:  s.outputTokens,
		prefixHits:    s.prefixes.hits,
		prefixQueries: s.prefixes.queries,
	}
}

// board returns a card's state now.
func (e *cardEngine) board() board {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.scheduler.board.advance(e.now())
	return e.scheduler.board
}
