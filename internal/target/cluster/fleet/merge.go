package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// merge puts all workers' samples in order of start, and so decides each one's phase as a lone
// loop would have at that moment. It holds only those that wait for an earlier one, and reads no clock.
type merge struct {
	queues  []queue
	observe func(*results.Sample) error
	// loop is nil on a schedule, whose workers know the window themselves.
	loop *loadgen.ClosedLoop
	// end is when phases are over, and otherwise infinite.
	end     float64
	lookout loadgen.Lookout

	opened, closed bool
	open, close    float64
	// cutShort says that the window closed before it was whole, and allFailing that the server is why.
	cutShort, allFailing bool
	kept, measured       int
	// reached is the latest start so far. The requests that started before the close last until awaitedUntil.
	reached, awaitedUntil float64
}

// queue holds one worker's samples by their index, which is their order of start.
type queue struct {
	waiting     map[int]*results.Sample
	next        int
	warm, ended bool
	idleUntil   float64
}

func newMerge(workers int, wanted order, observe func(*results.Sample) error) *merge {
	m := &merge{queues: make([]queue, workers), loop: wanted.Closed, end: math.Inf(1), observe: observe}
	m.lookout.MaxOutage = wanted.MaxOutage
	if phases := wanted.Phases; phases != nil {
		m.end = (phases.WarmUp + phases.Phases.Duration()).Seconds()
	}
	for i := range m.queues {
		m.queues[i].waiting = map[int]*results.Sample{}
	}
	return m
}

func (m *merge) add(worker int, latest report) error {
	q := &m.queues[worker]
	for _, sample := range latest.Samples {
		q.waiting[sample.Index] = sample
	}
	q.ended, q.idleUntil = latest.Ended != nil, max(q.idleUntil, latest.IdleUntil)
	for {
		from, known := m.earliest()
		if from == nil {
			// No sample need mark the end: the last phase may be slow, or a pause.
			if !m.closed && known >= m.end && !math.IsInf(known, 1) {
				m.closed, m.close = true, m.end
			}
			return nil
		}
		sample := from.waiting[from.next]
		delete(from.waiting, from.next)
		from.next++
		from.warm = from.warm || sample.Phase == results.Measured
		if err := m.take(sample); err != nil {
			return err
		}
	}
}

// earliest returns the queue with the next sample, or nil while an earlier one may still come. None will come from before known.
func (m *merge) earliest() (first *queue, known float64) {
	known = math.Inf(1)
	for i := range m.queues {
		q := &m.queues[i]
		head := q.waiting[q.next]
		if head == nil && !q.ended && !m.cutShort {
			known = min(known, q.idleUntil)
		}
		if head != nil && (first == nil || head.Start < first.waiting[first.next].Start) {
			first = q
		}
	}
	if first == nil || first.waiting[first.next].Start >= known {
		return nil, known
	}
	return first, known
}

func (m *merge) take(sample *results.Sample) error {
	if !m.closed {
		m.reached = max(m.reached, sample.Start)
		m.place(sample)
	}
	if m.closed {
		// The load outlasts the window while word of its end travels. That part bears on no figure.
		if sample.Phase = results.CoolDown; sample.Start >= m.awaitedUntil {
			return nil
		}
	} else {
		m.awaitedUntil = max(m.awaitedUntil, sample.Start+sample.Latency)
		if m.allFailing = m.lookout.GivesUp(sample); m.allFailing {
			m.cut()
		}
	}
	sample.Index = m.kept
	m.kept++
	return m.observe(sample)
}

// place opens and closes the window, and gives a closed loop's sample its phase.
func (m *merge) place(sample *results.Sample) {
	if m.loop == nil || sample.Error == results.ClassCancelled {
		m.closed, m.close = sample.Phase == results.CoolDown, sample.Start
		return
	}
	if !m.opened {
		if slices.ContainsFunc(m.queues, func(q queue) bool { return !q.warm && (!q.ended || len(q.waiting) > 0) }) {
			sample.Phase = results.WarmUp
			return
		}
		m.opened, m.open = true, sample.Start
	}
	loop := m.loop
	full := loop.Requests > 0 && m.measured >= loop.Requests
	switch {
	case full && m.measured%max(loop.Turns, 1) == 0:
		sample.Phase = results.CoolDown
		m.closed, m.close = sample.Start > m.open, sample.Start
	case loop.Duration > 0 && time.Duration((sample.Start-m.open)*float64(time.Second)) >= loop.Duration:
		m.closed, m.close = true, m.open+loop.Duration.Seconds()
	default:
		sample.Phase = results.Measured
		m.measured++
	}
}

// cut closes the window where the merge stands, and waits for no missing sample from then on.
func (m *merge) cut() {
	if !m.closed {
		m.closed, m.close, m.cutShort = true, m.reached, true
	}
}

// finish corrects the window of the leader's own share.
func (m *merge) finish(window results.Window) (results.Window, error) {
	switch {
	case m.loop != nil && !m.opened:
		window.Open, window.Close = m.reached, m.reached
	case m.loop != nil:
		window.Open, window.Close = m.open, m.close
	case m.closed:
		window.Close = min(window.Close, max(m.close, window.Open))
	}
	if m.allFailing {
		return window, loadgen.ErrAllFailed
	}
	return window, nil
}
