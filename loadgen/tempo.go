package loadgen

import "time"

const (
	// tick is how often a wide load's sockets are polled. One wake-up then serves many tokens.
	tick = time.Millisecond
	// tempoPeriod is how long the traffic is watched before each decision.
	tempoPeriod = 100 * time.Millisecond
	// A load is wide from this many events a tick, of which at most one in hastyShare follows its socket's last within calmGap.
	// Together they take 64 streams, and requests of over a hundred ticks.
	wideEvents, hastyShare, calmGap = 8, 16, 8 * tick
	// heldUpPause is how long the tick stays off after a request had to wait for the poller, as one that fills its socket does.
	heldUpPause = 10 * time.Second
)

// tempo decides whether sockets are polled on a tick or at each packet. The kernel's stamps keep times exact under a tick, but for
// packets that one read takes together; and a closed loop's next request waits for it. So it suits only wide loads of long,
// calm streams. It reads no clock.
type tempo struct {
	ticking       bool
	since, paused time.Duration
	events, hasty int
}

// count takes an event that came so long after its socket's last.
func (t *tempo) count(gap time.Duration) {
	if t.events++; gap < calmGap {
		t.hasty++
	}
}

func (t *tempo) due(now time.Duration) bool { return now-t.since >= tempoPeriod }

// decide ends a period. Each write counts as hasty, since it may have waited for a tick.
func (t *tempo) decide(now time.Duration, writes int, heldUp bool) {
	if heldUp {
		t.paused = now + heldUpPause
	}
	wide := t.events >= wideEvents*int((now-t.since)/tick)
	t.ticking = wide && (t.hasty+writes)*hastyShare <= t.events && now >= t.paused
	t.since, t.events, t.hasty = now, 0, 0
}
