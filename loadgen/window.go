package loadgen

import (
	"time"

	"github.com/servebench/servebench/results"
)

// window decides each request's phase by its start. It reads no clock and takes no lock.
type window struct {
	// The window closes after this many measured requests or after this long, whichever is set and comes first.
	requests int
	duration time.Duration
	// multiple divides the number of requests at which it closes.
	multiple int
	// It opens no sooner than warmUp, and if punctual just then, ready or not.
	warmUp   time.Duration
	punctual bool

	opened, closed bool
	open, close    time.Duration
	measured       int
}

// admit places a request that starts now. ready says that the warm-up is over.
func (w *window) admit(now time.Duration, ready bool) results.Phase {
	if !w.opened && now >= w.warmUp && (ready || w.punctual) {
		if w.opened, w.open = true, now; w.punctual {
			w.open = w.warmUp
		}
	}
	full := w.requests > 0 && w.measured >= w.requests && w.measured%w.multiple == 0
	if w.opened && !w.closed {
		switch {
		case w.duration > 0 && now >= w.open+w.duration:
			w.closed, w.close = true, w.open+w.duration
		case full && now > w.open:
			w.closed, w.close = true, now
		}
	}
	switch {
	case !w.opened:
		return results.WarmUp
	case full || w.closed:
		return results.CoolDown
	}
	w.measured++
	return results.Measured
}

// result gives the window as it stands, closing it now if the loop ended early.
func (w *window) result(g *leg) results.Window {
	open, end := w.open, w.close
	if !w.opened {
		open = g.elapsed()
	}
	if !w.closed {
		end = max(open, g.elapsed())
	}
	return results.Window{Series: g.series.Name, Origin: g.began(), Open: open.Seconds(), Close: end.Seconds()}
}
