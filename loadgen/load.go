package loadgen

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/servebench/servebench/results"
)

// load is the traffic of one loop, or of several in a Relay. It knows when that may stop.
// Its times count from its origin, on the series' clock.
type load struct {
	ctx    context.Context
	stop   context.CancelFunc
	clock  Clock
	origin time.Time
	share  Share
	// alone says that the loop sees the whole load, and so can tell when to end it.
	alone bool

	mu sync.Mutex
	// leg is the series that new requests belong to.
	leg    *leg
	streak failureStreak
	// booked counts the requests that are due or in flight, and awaited those of them that were due before the window's
	// close. The load stays on until these end, since it shapes their latency and their share of the throughput.
	booked, awaited int
	closed          bool
	// cooling counts down the requests that must end after the close before the load may change.
	cooling int
	// held keeps the load on for a loop that may take it over.
	held bool
	// drained is set while the load sends nothing after its window, and is called once at most drainTo requests are left.
	drained func()
	drainTo int
	// capped says that the server has turned a request away. The load then calls none off at its end, but is ending
	// until the last has come back: one that the server went on with would hold a slot that the next load needs.
	capped, ending bool
}

// startLoad returns at the series' origin.
func startLoad(ctx context.Context, series Series) *load {
	l := &load{clock: series.Clock, origin: time.Now(), share: Share{Count: 1}, alone: series.Share == nil}
	lifetime := ctx
	if l.held = l.alone && series.Relay != nil && ctx.Err() == nil; l.held {
		lifetime = context.WithoutCancel(ctx) // the load outlives this loop's call
	}
	l.ctx, l.stop = context.WithCancel(lifetime)
	l.leg, l.streak.begun = newLeg(ctx, series, l, 0), series.Begun
	if !l.alone {
		// Adding to the present keeps the monotonic clock, which a time from elsewhere lacks.
		l.share, l.origin = *series.Share, l.origin.Add(series.Share.Origin.Sub(l.origin))
		l.streak.share = series.Share
		l.sleepUntil(0, nil)
	}
	if l.streak.patience = series.MaxOutage.Seconds(); series.Began != nil {
		series.Began(l.leg.began())
	}
	return l
}

// takeOver starts another series on a load that is still on, and else returns nil. It needs the lock.
func (l *load) takeOver(ctx context.Context, series Series) *leg {
	if l.over() || series.Share != nil {
		return nil
	}
	next := newLeg(ctx, series, l, l.elapsed())
	next.firstIndex = l.streak.next
	next.pending.Add(l.booked)
	l.leg.next = next
	close(l.leg.relieved)
	l.leg, l.awaited, l.closed, l.drained = next, l.booked, false, nil
	return next
}

func (l *load) elapsed() time.Duration { return l.clock.Of(time.Since(l.origin)) }

// sleepUntil waits for an offset from the origin, and reports whether the load is still on.
func (l *load) sleepUntil(offset time.Duration, hurry <-chan struct{}) bool {
	if wait := offset - l.elapsed(); wait > 0 {
		timer := time.NewTimer(l.clock.Wall(wait))
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-hurry:
		case <-l.ctx.Done():
		}
	}
	return l.ctx.Err() == nil
}

// ticket is a request that its series must wait for, as must every later one.
type ticket struct {
	leg     *leg
	awaited bool
}

// book needs the lock, as do release, closeWindow and stopIfSettled.
func (l *load) book(awaited bool) ticket {
	l.leg.pending.Add(1)
	if l.booked++; awaited {
		l.awaited++
	}
	return ticket{l.leg, awaited}
}

// release returns the series that wait for the ticket, its own first. The caller must end their wait.
func (l *load) release(t ticket) (waiting []*leg) {
	if l.booked--; t.awaited || t.leg != l.leg {
		l.awaited--
	}
	for each := t.leg; each != nil; each = each.next {
		waiting = append(waiting, each)
	}
	l.stopIfSettled()
	return waiting
}

// cancel drops a ticket whose request was never sent. It needs the lock.
func (l *load) cancel(t ticket) {
	for _, waiting := range l.release(t) {
		waiting.pending.Done()
	}
}

func (l *load) closeWindow() {
	if l.closed {
		return
	}
	l.closed, l.cooling = true, l.streak.inFlight
	l.leg.reach(Closed)
	if l.cooling == 0 {
		l.leg.reach(Cooled)
	}
	l.stopIfSettled()
}

func (l *load) draining() bool { return l.closed && l.drained != nil }

func (l *load) stopIfSettled() {
	if l.draining() && l.booked <= l.drainTo {
		l.drained()
	}
	l.ending = l.ending || l.alone && (l.streak.allFailing || l.closed && l.awaited == 0 && !l.held || l.draining() && l.booked == 0)
	if l.ending && (!l.capped || l.streak.inFlight == 0) {
		l.stop()
	}
}

// over reports that no further request may start.
func (l *load) over() bool { return l.ending || l.ctx.Err() != nil }

// end counts a request, which has its number within the load, and delivers it. then, if set, runs first under the lock.
func (l *load) end(t ticket, reply *Reply, then func()) {
	l.mu.Lock()
	l.streak.end(&reply.Sample)
	l.capped = l.capped || reply.Sample.Error == results.ClassRateLimited || reply.Sample.Status == http.StatusServiceUnavailable
	if then != nil {
		then()
	}
	current, cooled := l.leg, false
	// Requests that are refused at once would pass for a cool-down.
	if l.closed && (reply.Sample.OK() || t.awaited) {
		l.cooling--
		cooled = l.cooling == 0
	}
	waiting := l.release(t)
	l.mu.Unlock()

	deliver := func() {
		for _, to := range waiting {
			sample := reply.Sample
			if sample.Index, sample.Start = sample.Index-to.firstIndex, sample.Start-to.offset.Seconds(); to != t.leg {
				sample.Phase = results.Carried
			}
			if to.events <- (event{sample: &sample}); cooled && to == current {
				to.reach(Cooled)
			}
			to.pending.Done()
		}
	}
	// An observer that is busy for long, as at the end of a large phase, must not hold a worker up.
	if reply.recount == nil && len(t.leg.events) < cap(t.leg.events)/2 {
		deliver()
		return
	}
	go func() {
		if reply.recount != nil {
			reply.recount(t.leg.parent, &reply.Sample)
		}
		deliver()
	}()
}
