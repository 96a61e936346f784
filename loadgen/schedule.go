package loadgen

import (
	"context"
	"iter"
	"math"
	"time"

	"github.com/servebench/servebench/results"
)

// schedule is an open loop's arrivals, as offsets from one start, and its window.
type schedule struct {
	arrivals    []iter.Seq[time.Duration]
	open, close time.Duration
	// whole measures the turns that are due after the close too.
	whole bool
}

// scheduleRun is a load of arrivals. The load's lock guards its fields.
type scheduleRun struct {
	*load
	// rate is that of the arrivals, and open and close are the present window's, from the load's origin.
	rate        float64
	open, close time.Duration
	// peak is the most requests in flight or waiting before the close.
	peak int
	// fixed says that the window lasts to its close even if no arrival is due until after it.
	fixed bool
	// queue is nil without a cap on requests in flight.
	queue *queue
}

// startSchedule returns at the series' origin.
func startSchedule(ctx context.Context, series Series) *scheduleRun {
	run := &scheduleRun{load: startLoad(ctx, series)}
	if series.MaxInFlight > 0 {
		run.queue = &queue{free: run.share.of(series.MaxInFlight)}
	}
	return run
}

// runSchedule asks plan for the arrivals, and tells it whether the load already has about their rate.
func runSchedule(ctx context.Context, series Series, rate float64, plan func(warm bool) schedule) (results.Window, error) {
	if err := series.check(); err != nil {
		return results.Window{}, err
	}
	var own *leg
	var s schedule
	run := holding[scheduleRun](series.Relay)
	if run != nil {
		s = plan(Alike(run.rate, rate))
		run.mu.Lock()
		if own = run.takeOver(ctx, series); own != nil {
			run.follow(s, rate)
		}
		run.mu.Unlock()
	}
	if own == nil {
		s = plan(false)
		run = startSchedule(ctx, series)
		own = run.leg
		run.follow(s, rate)
		series.Relay.hold(run, run.load)
	}
	stopWatch := run.watchWakeLag()
	run.dispatch(own, s)
	run.mayGoOn(own)
	return run.conclude(own, s, stopWatch)
}

func (r *scheduleRun) conclude(own *leg, s schedule, stopWatch func(*results.Window)) (results.Window, error) {
	err := own.finish()
	window := results.Window{Series: own.series.Name, Origin: own.began(), OpenLoop: true, Open: s.open.Seconds(), Close: s.close.Seconds()}
	window.Relieved = own.relievedAt()
	stopWatch(&window)
	if err != nil {
		window.Close = min(window.Close, max(own.elapsed(), s.open).Seconds())
	}
	return window, err
}

func (r *scheduleRun) follow(s schedule, rate float64) {
	r.rate, r.open, r.close, r.peak = rate, r.leg.offset+s.open, r.leg.offset+s.close, r.streak.inFlight
	if s.whole {
		r.close = math.MaxInt64
	}
}

func (r *scheduleRun) dispatch(own *leg, s schedule) {
	number := -1
	for _, arrivals := range s.arrivals {
		for due := range arrivals {
			// A series that takes over begins where the last one sent a request.
			if number++; number%r.share.Count != r.share.Index || due == 0 && own.offset > 0 {
				continue
			}
			if due >= s.close {
				// Under a relay the close is also the moment from which the next window counts.
				if (own.series.Relay != nil || r.fixed) && !r.sleepUntil(own.offset+s.close, own.relieved) || !r.mayGoOn(own) {
					return
				}
			}
			if !r.sleepUntil(own.offset+due, own.relieved) {
				return
			}
			r.mu.Lock()
			if r.leg != own {
				r.mu.Unlock()
				return
			}
			t := &turn{ticket: r.book(due < s.close), source: own, number: own.nextNumber(), due: own.offset + due}
			if r.queue != nil {
				r.enqueue(t)
				r.mu.Unlock()
				continue
			}
			r.mu.Unlock()
			go r.converse(t)
		}
	}
}

// mayGoOn closes the series' window. Arrivals after the close keep the measured
// requests under load; on an overloaded server they stop before they pile up without end.
func (r *scheduleRun) mayGoOn(own *leg) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leg != own {
		return false
	}
	r.closeWindow()
	return !r.draining() && r.streak.inFlight <= 2*r.peak+16
}

// turn is a request on a schedule, and then each later one of its conversation.
type turn struct {
	ticket
	// request is nil until the source is asked for the one of that number, so that none holds its prompt while it waits.
	request *Request
	source  *leg
	number  int

	due, think time.Duration
	index      int
	phase      results.Phase
	// queued is its wait under the cap, and calledOff says that the load ended during it.
	queued    time.Duration
	calledOff bool
}

func (t *turn) build() *Request {
	if t.request == nil {
		t.request = t.source.numbered(t.number)
	}
	return t.request
}

// converse sends a request that is due, and the turns that follow from it.
func (r *scheduleRun) converse(t *turn) {
	for t.build(); t.request != nil; r.send(t) {
		r.sleepUntil(t.due, nil)
		r.mu.Lock()
		on := r.begin(t)
		r.mu.Unlock()
		if !on {
			return
		}
	}
}

// send performs a turn that has begun, and makes it the next one. That has no request if the conversation is over.
func (r *scheduleRun) send(t *turn) {
	p := t.leg.patienceOf(t.index)
	// With only the rest of its timeout, every request of a long queue would be sent just in time to fail.
	if p.impatient {
		p.limit -= t.queued
	}
	reply := t.leg.send(p, t.build(), t.index, t.phase)
	sample := &reply.Sample
	sample.Queued, sample.Think = t.queued.Seconds(), t.think.Seconds()
	sample.Start, sample.SendLag = t.due.Seconds(), max(sample.Start-(t.due+t.queued).Seconds(), 0)
	if sample.Latency += sample.Queued + sample.SendLag; sample.TTFT != nil {
		*sample.TTFT += sample.Queued + sample.SendLag
	}
	t.request, t.think = followUp(t.request, reply)
	t.due, t.queued = r.elapsed()+t.think, 0
	r.end(t.ticket, reply, func() {
		if t.request != nil {
			t.ticket = r.book(t.due < r.close)
		}
	})
}

// begin gives a turn to the series that has the load when the turn is due. It needs the lock.
func (r *scheduleRun) begin(t *turn) (on bool) {
	if r.over() {
		r.cancel(t.ticket)
		return false
	}
	if earlier := t.ticket; earlier.leg != r.leg {
		t.ticket = r.book(t.due < r.close)
		r.cancel(earlier)
	}
	if t.index, t.phase = r.streak.begin(), results.CoolDown; t.due >= r.close {
		return true
	}
	if r.peak, t.phase = max(r.peak, r.streak.inFlight), results.Measured; t.due < r.open {
		t.phase = results.WarmUp
	}
	return true
}
