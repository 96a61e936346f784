package loadgen

import (
	"time"

	"github.com/servebench/servebench/results"
)

// queue holds the turns that are due while a schedule has its most requests in flight. They leave it in the order of their
// indexes. It needs no timer: a slot comes free within a timeout, and drops the turns that have waited for longer than one.
type queue struct {
	free    int
	waiting []*turn
}

// enqueue takes a turn that is due. It needs the lock.
func (r *scheduleRun) enqueue(t *turn) {
	switch q := r.queue; {
	case !r.begin(t):
	case q.free > 0:
		q.free--
		go r.holdSlot(t)
	default:
		q.waiting = append(q.waiting, t)
	}
}

// holdSlot sends one turn after another, for as long as any is waiting.
func (r *scheduleRun) holdSlot(t *turn) {
	for ; t != nil; t = r.dequeue() {
		switch p := t.leg.patienceOf(t.index); {
		case p.limit > 0 && t.queued >= p.limit:
			go r.abandon(t, p, p.limit) // it builds the request, which the slot must not wait for
		case t.calledOff:
			r.abandon(t, p, t.queued)
		default:
			if r.send(t); t.request != nil {
				go r.enqueueWhenDue(t)
			}
		}
	}
}

func (r *scheduleRun) enqueueWhenDue(t *turn) {
	r.sleepUntil(t.due, nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.enqueue(t)
}

// dequeue gives the caller's slot to the turn that has waited longest, or else frees it.
func (r *scheduleRun) dequeue() *turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.queue
	if len(q.waiting) == 0 {
		q.free++
		return nil
	}
	t := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	t.queued, t.calledOff = max(r.elapsed()-t.due, 1), r.over()
	return t
}

// abandon ends a turn that was never sent, after so long a wait.
func (r *scheduleRun) abandon(t *turn, p patience, waited time.Duration) {
	reply := &Reply{Sample: results.Sample{
		Index: t.index, Phase: t.phase, Start: t.due.Seconds(), Think: t.think.Seconds(),
		Queued: waited.Seconds(), Latency: waited.Seconds(), Impatient: p.impatient,
	}}
	if sample := &reply.Sample; waited == p.limit {
		p.runOut(sample)
		sample.Class = t.build().Class // only the source knows it
	} else {
		sample.Phase, sample.Error, sample.Detail = results.CoolDown, results.ClassCancelled, "the request was called off"
	}
	r.end(t.ticket, reply, nil)
}
