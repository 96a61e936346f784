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
	// peak is the most requests in flight before the close.
	peak int
	// fixed says that the window lasts to its close even if no arrival is due until after it.
	fixed bool
}

// runSchedule asks plan for the arrivals, and tells it whether the load already has about their rate.
func runSchedule(ctx context.Context, series Series, rate float64, plan func(warm bool) schedule) (results.Window, error) {
	if err := series.Share.check(); err != nil {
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
		run = &scheduleRun{load: startLoad(ctx, series)}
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
			t, taken := r.book(due < s.close), own.nextNumber()
			r.mu.Unlock()
			go func() { r.converse(t, own.numbered(taken), own.offset+due) }()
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

// converse sends a request that is due, and the turns that follow from it.
func (r *scheduleRun) converse(t ticket, request *Request, due time.Duration) {
	var think time.Duration
	for request != nil {
		r.sleepUntil(due, nil)
		index, phase, on := r.begin(&t, due)
		if !on {
			return
		}
		reply := t.leg.send(request, index, phase)
		sample := &reply.Sample
		lag := max(sample.Start-due.Seconds(), 0)
		sample.Start, sample.SendLag, sample.Latency, sample.Think = due.Seconds(), lag, sample.Latency+lag, think.Seconds()
		if sample.TTFT != nil {
			*sample.TTFT += lag
		}
		request, think = followUp(request, reply)
		due = r.elapsed() + think
		r.end(t, reply, func() {
			if request != nil {
				t = r.book(due < r.close)
			}
		})
	}
}

// begin gives a turn to the series that has the load when the turn is due.
func (r *scheduleRun) begin(t *ticket, due time.Duration) (index int, phase results.Phase, on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over() {
		r.cancel(*t)
		return 0, "", false
	}
	if earlier := *t; earlier.leg != r.leg {
		*t = r.book(due < r.close)
		r.cancel(earlier)
	}
	index = r.streak.begin()
	if due >= r.close {
		return index, results.CoolDown, true
	}
	if r.peak = max(r.peak, r.streak.inFlight); due < r.open {
		return index, results.WarmUp, true
	}
	return index, results.Measured, true
}
