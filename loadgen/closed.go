package loadgen

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/servebench/servebench/results"
)

// failurePause keeps a worker from flooding a server that fails its requests at once.
const failurePause = 10 * time.Millisecond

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
	// Turns is the length of the source's conversations, if it starts any. Later turns have longer
	// prompts, so the workers are spread over the turns, and the measured count is a multiple of it.
	Turns int
	// Enough, if set, is asked before each measured request, and closes the window early by returning true.
	Enough func() bool
}

// Run returns the window, also with ErrAllFailed.
func (c ClosedLoop) Run(ctx context.Context, series Series) (results.Window, error) {
	if c.Workers < 1 || c.Requests <= 0 && c.Duration <= 0 {
		return results.Window{}, errors.New("a closed loop needs at least one worker, and a number of requests or a duration")
	}
	if err := series.Share.check(); err != nil {
		return results.Window{}, err
	}
	run := &closedRun{
		dispatcher: startDispatcher(ctx, series),
		window:     window{requests: c.Requests, duration: c.Duration, enough: c.Enough, multiple: max(c.Turns, 1)},
		hurry:      make(chan struct{}),
	}
	if !run.alone() {
		run.window = window{requests: math.MaxInt, multiple: 1}
	}
	// With more processes than workers the last ones idle, and must leave no gaps among the prompts.
	run.share.Count = min(run.share.Count, c.Workers)
	own := run.share.of(c.Workers)
	run.stagger = stagger{workers: c.Workers, share: run.share, spread: c.Expected}
	run.cutStaggerShort = sync.OnceFunc(func() { close(run.hurry) })
	if own > 0 && c.Workers > 1 && c.Expected <= 0 {
		if sample, on := run.step(new(user), false); on && sample.OK() {
			run.stagger.spread = seconds(sample.Latency)
		}
	}
	stopWatch := run.watchWakeLag()
	var workers sync.WaitGroup
	if c.Turns > 1 {
		run.turns, run.unspread = c.Turns, own
	}
	for worker := range own {
		workers.Go(func() { run.work(run.share.nth(worker) * run.turns / c.Workers) })
	}
	workers.Wait()
	measured := run.window.result(run.dispatcher)
	stopWatch(&measured)
	err := run.finish()
	if err == nil && run.alone() && run.streak.hopeless {
		err = ErrAllFailed
	}
	return measured, err
}

type closedRun struct {
	*dispatcher
	// hurry is closed to cut the stagger short once the server is seen to fail.
	hurry           chan struct{}
	cutStaggerShort func()
	turns           int

	mu      sync.Mutex
	window  window
	stagger stagger
	streak  failureStreak
	// unspread counts the workers that have not yet reached their place in a conversation.
	unspread int
}

// user is a worker's place in a conversation.
type user struct {
	// next is set while the conversation goes on, and think is the pause before it.
	next  *Request
	think time.Duration
}

// work leaves its first conversation after firstTurns, which sets it apart from the other workers.
func (r *closedRun) work(firstTurns int) {
	var state user
	joined := -1
	for on, sent := true, 0; on && r.sleepUntil(r.elapsed()+state.think, nil); sent++ {
		if sent == firstTurns {
			state = user{}
		}
		r.mu.Lock()
		if sent > 0 && sent == r.turns {
			r.unspread--
		}
		start, settling := r.stagger.place(&joined, r.elapsed())
		hurry := r.hurry
		if r.streak.suspect() {
			start, hurry = r.elapsed()+failurePause, nil
		}
		r.mu.Unlock()
		if on = r.sleepUntil(start, hurry); on {
			_, on = r.step(&state, settling)
		}
	}
}

// step sends one request, and reports whether the load is still on.
func (r *closedRun) step(state *user, settling bool) (results.Sample, bool) {
	r.mu.Lock()
	index := r.streak.begin()
	phase, owed := r.window.admit(r.elapsed(), r.stagger.done && (r.unspread == 0 || r.streak.suspect()))
	settled := r.window.settled()
	r.mu.Unlock()
	if settled {
		r.stop()
		return results.Sample{}, false
	}
	if state.next == nil {
		state.next = new(r.fresh())
	}
	whole, request := *state.next, state.next.withoutInput()
	state.next = nil
	reply := r.send(whole, index, phase)
	reply.Sample.Think = state.think.Seconds()
	*state = user{}
	if next, think, ok := followUp(request, reply); ok {
		*state = user{&next, think}
	}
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
	if r.streak.end(&sample); r.streak.suspect() {
		r.cutStaggerShort()
	}
	if r.window.settled() || r.alone() && r.streak.hopeless {
		r.stop()
	}
	return sample, r.load.Err() == nil
}

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
