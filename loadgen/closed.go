package loadgen

import (
	"context"
	"errors"
	"math"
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
	// The window closes after this many measured Requests or after Duration, whichever is set and comes first.
	Requests int
	Duration time.Duration
	// WarmUp is the least time before the window opens.
	WarmUp time.Duration
	// Expected is a guess at one request's duration under this load. Without one, a
	// lone request is sent first to learn it.
	Expected time.Duration
	// Turns is the length of the source's conversations, if it starts any. Later turns have longer
	// prompts, so the workers are spread over the turns, and the measured count is a multiple of it.
	Turns int
	// Together starts all workers at once, as vllm bench serve does.
	Together bool
	// Sessions makes each worker play the Session of a source's request, and those that follow it. The window
	// opens once every worker has warmed the server's cache and finished a request.
	Sessions bool
}

// Run returns the window, also with ErrAllFailed.
func (c ClosedLoop) Run(ctx context.Context, series Series) (results.Window, error) {
	if c.Workers < 1 || c.Requests <= 0 && c.Duration <= 0 {
		return results.Window{}, errors.New("a closed loop needs at least one worker, and a number of requests or a duration")
	}
	if err := series.Share.check(); err != nil {
		return results.Window{}, err
	}
	window := &window{requests: c.Requests, duration: c.Duration, warmUp: c.WarmUp, multiple: max(c.Turns, 1)}
	run, own := c.takeOver(ctx, series, window)
	if own == nil {
		run, own = c.start(ctx, series, window)
	}
	stopWatch := run.watchWakeLag()
	select {
	case <-own.relieved:
	case <-run.ctx.Done():
	}
	err := own.finish()
	measured := window.result(own)
	measured.Relieved = own.relievedAt()
	stopWatch(&measured)
	return measured, err
}

func (c ClosedLoop) start(ctx context.Context, series Series, w *window) (*closedRun, *leg) {
	run := newClosedRun(startLoad(ctx, series), w, c.Turns, c.Sessions)
	own := run.leg
	if !run.alone {
		w.requests, w.duration, w.multiple = math.MaxInt, 0, 1
	}
	// With more processes than workers the last ones idle, and must leave no gaps among the prompts.
	run.share.Count = min(run.share.Count, c.Workers)
	run.stagger = stagger{workers: c.Workers, share: run.share, spread: c.Expected, together: c.Together}
	series.Relay.hold(run, run.load)
	workers := run.share.of(c.Workers)
	if workers == 0 {
		run.stop()
	} else if c.Workers > 1 && c.Expected <= 0 && !c.Together && !c.Sessions {
		run.stagger.spread, _ = run.step(new(user), false)
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	run.staff(workers, func(worker int) int { return run.share.nth(worker) * run.turns / c.Workers })
	return run, own
}

// takeOver returns no leg unless the relay holds a closed loop that is still on.
func (c ClosedLoop) takeOver(ctx context.Context, series Series, w *window) (*closedRun, *leg) {
	run := holding[closedRun](series.Relay)
	if run == nil {
		return nil, nil
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.draining() { // its workers have begun to leave
		return nil, nil
	}
	own := run.takeOver(ctx, series)
	if own == nil {
		return nil, nil
	}
	if run.window = w; c.Workers != run.wanted {
		run.stagger = run.stagger.again(c.Workers, c.Expected)
		joining := c.Workers - run.workers
		run.staff(c.Workers, func(worker int) int { return worker * run.turns / joining })
	}
	return run, own
}

// closedRun is a load of workers. The load's lock guards its fields.
type closedRun struct {
	*load
	// hurry is closed to cut the stagger short once the server is seen to fail.
	hurry           chan struct{}
	cutStaggerShort func()
	turns           int
	sessions        bool

	window  *window
	stagger stagger
	// Workers beyond the wanted number leave when their request ends.
	workers, wanted int
	// unspread counts the workers that have not yet reached their place in a conversation.
	unspread int
	// seats counts the workers of sessions that were ever started.
	seats int
}

func newClosedRun(l *load, w *window, turns int, sessions bool) *closedRun {
	hurry := make(chan struct{})
	return &closedRun{load: l, window: w, hurry: hurry, cutStaggerShort: sync.OnceFunc(func() { close(hurry) }), turns: turns, sessions: sessions}
}

// staff starts the workers that are lacking. It needs the lock.
func (r *closedRun) staff(wanted int, firstTurns func(worker int) int) {
	if r.wanted = wanted; r.sessions {
		r.seatSessions()
		return
	}
	for worker := 0; r.workers < wanted; worker++ {
		if r.workers++; r.turns > 1 {
			r.unspread++
		}
		go r.work(firstTurns(worker))
	}
}

// user is a worker's place in a conversation.
type user struct {
	// next is set while the conversation goes on, and think is the pause before it.
	next  *Request
	think time.Duration
	// free is when the worker could have sent again, on a machine without delays; zero before its first request.
	free time.Time
}

// work leaves its first conversation after firstTurns, which sets it apart from the other workers.
func (r *closedRun) work(firstTurns int) {
	var state user
	joined, spread := -1, r.turns < 2
	for on, sent := true, 0; on && r.sleepUntil(r.elapsed()+state.think, nil); sent++ {
		if sent == firstTurns {
			state = user{free: state.free}
		}
		r.mu.Lock()
		leaves := r.workers > r.wanted
		if !spread && (leaves || sent == r.turns) {
			spread = true
			r.unspread--
		}
		if leaves {
			r.workers--
			r.mu.Unlock()
			return
		}
		start, settling := r.stagger.place(&joined, r.elapsed())
		hurry := r.hurry
		if r.streak.suspect() {
			start, hurry = r.elapsed()+r.streak.pause(), nil
		}
		if settling || start > r.elapsed() {
			state.free = time.Time{} // the wait is meant
		}
		r.mu.Unlock()
		if on = r.sleepUntil(start, hurry); on {
			_, on = r.step(&state, settling)
		}
	}
}

// step sends one request, and gives the time that it took unless it failed.
func (r *closedRun) step(state *user, settling bool) (took time.Duration, on bool) {
	t, index, phase, on := r.admit()
	if !on {
		return 0, false
	}
	if state.next == nil {
		state.next = t.leg.fresh()
	}
	reply := t.leg.send(t.leg.patienceOf(index), state.next, index, phase)
	reply.Sample.Think = state.think.Seconds()
	if !state.free.IsZero() && !reply.Sent.IsZero() {
		reply.Sample.Turnaround = max(r.clock.Of(reply.Sent.Sub(state.free))-state.think, 0).Round(time.Microsecond).Seconds()
	}
	state.free = time.Now().Add(-reply.unread)
	state.next, state.think = followUp(state.next, reply)
	if !reply.Sample.Failed() {
		took = seconds(reply.Sample.Latency)
	}
	r.end(t, reply, func() {
		if settling {
			r.stagger.settle(took)
		}
		if r.streak.suspect() && r.streak.patience == 0 {
			r.cutStaggerShort()
		}
	})
	return took, r.ctx.Err() == nil
}

func (r *closedRun) admit() (t ticket, index int, phase results.Phase, on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over() || r.draining() || r.closed && r.wanted == 0 {
		return t, 0, "", false
	}
	ready := (r.sessions || r.stagger.over(r.elapsed())) && r.workers == r.wanted && (r.unspread == 0 || r.streak.suspect())
	if phase = r.window.admit(r.leg.elapsed(), ready); r.window.closed {
		if r.closeWindow(); r.over() {
			return t, 0, "", false
		}
	}
	return r.book(!r.closed), r.streak.begin(), phase, true
}

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
