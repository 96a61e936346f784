package loadgen

import (
	"time"
)

// clockTolerance is how far the wall and monotonic clocks may part between two reads
// before the wall clock counts as having been set.
const clockTolerance = 500 * time.Microsecond

// arrivals tells when the bytes of one reply reached this machine. A busy client reads
// late, so it asks the kernel where it can, and takes the time of the read elsewhere.
type arrivals struct {
	sent time.Time
	// latest counts from sent, and is zero until a connection reports.
	latest time.Duration
	// drift is the wall clock's lead over the monotonic one, since sent, at the last read.
	drift  time.Duration
	waited time.Duration
	reads  int
}

func (a *arrivals) note(p packet) { a.noteAt(p.read.Sub(a.sent), p.read.UnixNano(), p.stamp) }

// noteAt uses the stamp, which is wall-clock time, only to tell how long the bytes
// waited, and takes that off the monotonic time of the read.
func (a *arrivals) noteAt(elapsed time.Duration, wall, stamp int64) {
	drift := time.Duration(wall-a.sent.UnixNano()) - elapsed
	clockWasSet := (drift - a.drift).Abs() > clockTolerance
	if wait := time.Duration(wall - stamp); !clockWasSet && wait >= 0 && wait < elapsed {
		elapsed -= wait
		a.waited += wait
		a.reads++
	}
	a.latest, a.drift = elapsed, drift
}

// last is when the bytes last read came, counted from sent.
func (a *arrivals) last() time.Duration {
	if a.latest > 0 {
		return a.latest
	}
	return time.Since(a.sent)
}

// meanWait is zero where the kernel did not tell.
func (a *arrivals) meanWait() time.Duration { return a.waited / time.Duration(max(a.reads, 1)) }
