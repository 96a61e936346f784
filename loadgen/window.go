package loadgen

import (
	"time"

	"github.com/servebench/servebench/results"
)

// window decides each request's phase by its start, and knows when the load may stop.
// It reads no clock and takes no lock.
type window struct {
	// The window closes after this many measured requests, or else after this long.
	requests int
	duration time.Duration
	enough   func() bool
	// multiple divides the number of requests at which it closes.
	multiple int

	opened, closed bool
	open, close    time.Duration
	measured       int
	// owed counts the requests in flight that started before the close. The load stays
	// on until they end, since it shapes their latency and their share of the throughput.
	owed int
}

// admit places a request that starts now. ready says that the warm-up is over.
func (w *window) admit(now time.Duration, ready bool) (phase results.Phase, owed bool) {
	if ready && !w.opened {
		w.opened, w.open = true, now
	}
	full := w.requests > 0 && w.measured >= w.requests || w.measured > 0 && w.enough != nil && w.enough()
	full = full && w.measured%w.multiple == 0
	if w.opened && !w.closed {
		switch {
		case full && now > w.open:
			w.closed, w.close = true, now
		case w.requests == 0 && now >= w.open+w.duration:
			w.closed, w.close = true, w.open+w.duration
		}
	}
	if w.closed {
		return results.CoolDown, false
	}
	w.owed++
	switch {
	case !w.opened:
		return results.WarmUp, true
	case full:
		return results.CoolDown, true
	}
	w.measured++
	return results.Measured, true
}

func (w *window) settled() bool { return w.closed && w.owed == 0 }

// result gives the window as it stands, closing it now if the loop ended early.
func (w *window) result(d *dispatcher) results.Window {
	if !w.opened {
		w.open = d.elapsed()
	}
	if !w.closed {
		w.close = max(w.open, d.elapsed())
	}
	return results.Window{Series: d.series.Name, Origin: d.began(), Open: w.open.Seconds(), Close: w.close.Seconds()}
}
