package loadgen

import (
	"runtime"
	"time"

	"github.com/servebench/servebench/results"
)

const (
	wakeInterval = 50 * time.Millisecond
	// timerGrain is how late a timer may fire on an idle machine. Taking it off each tick, and not off their mean, keeps rare pauses in sight.
	timerGrain = 2 * time.Millisecond
)

// watchWakeLag measures how late this process runs work that is due, which is the sign that it
// is short of CPU. stop writes that into the window.
func (l *load) watchWakeLag() (stop func(*results.Window)) {
	w := wakes{due: time.Now().Add(wakeInterval)}
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		timer := time.NewTimer(wakeInterval)
		defer timer.Stop()
		for {
			select {
			case <-timer.C:
				// A timer's goroutine jumps the queue; this puts it behind the others.
				runtime.Gosched()
				w.wake(time.Now())
				timer.Reset(time.Until(w.due))
			case <-done:
				w.wake(time.Now()) // the last requests may end as soon as a stall does
				return
			}
		}
	}()
	return func(window *results.Window) {
		close(done)
		<-ended
		w.describe(window, l.clock)
	}
}

// wakes sums how late the ticks were. It reads no clock.
type wakes struct {
	due                    time.Time
	ticks                  int
	late, longest, stalled time.Duration
}

// wake charges a stall to every tick that fell into it, and also keeps it apart, since a long window's mean hides it.
func (w *wakes) wake(now time.Time) {
	lag := now.Sub(w.due)
	if w.longest = max(w.longest, lag); lag >= results.LeastStall {
		w.stalled += lag
	}
	for ; !w.due.After(now); w.due = w.due.Add(wakeInterval) {
		w.late += max(now.Sub(w.due)-timerGrain, 0)
		w.ticks++
	}
}

func (w *wakes) describe(window *results.Window, clock Clock) {
	window.WakeLag = clock.Of(w.late).Seconds() / float64(max(w.ticks, 1))
	if window.LongestLag = clock.Of(w.longest).Seconds(); w.stalled > 0 {
		window.LongestStall, window.Stalled = window.LongestLag, clock.Of(w.stalled).Seconds()
	}
}
