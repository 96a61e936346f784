package loadgen

import (
	"time"
)

// stagger spreads a closed loop's workers over one request's duration. Equal requests
// that start together stay together, and their prefills collide on every round. It
// reads no clock and takes no lock.
type stagger struct {
	// workers counts those of all processes, and share picks this one's.
	workers int
	share   Share
	spread  time.Duration
	// together leaves the workers as they come.
	together bool
	// underLoad says that the workers were already at work, so that none needs a request to settle.
	underLoad bool
	// done is set once every worker has finished a request from its place.
	done bool

	pass            int
	origin          time.Duration
	placed, settled int
	busy            time.Duration
}

// again spreads another number of workers, of which some are already at work.
func (s *stagger) again(workers int, spread time.Duration) stagger {
	return stagger{workers: workers, share: s.share, spread: spread, together: s.together, underLoad: true, pass: s.pass + 1}
}

// over reports that the load is at full strength.
func (s *stagger) over(now time.Duration) bool {
	return s.done || s.underLoad && s.placed > 0 && now >= s.origin+s.spread
}

// place says when a worker may send. joined is the last pass in which it took a place.
func (s *stagger) place(joined *int, now time.Duration) (start time.Duration, settling bool) {
	if *joined == s.pass {
		return now, false
	}
	*joined = s.pass
	if s.placed == 0 {
		s.origin = now
	}
	start = s.origin + s.spread*time.Duration(s.share.nth(s.placed))/time.Duration(s.workers)
	if s.placed++; s.together {
		return now, !s.underLoad
	}
	// In a second pass a worker may come back after its place, and takes it a round later.
	for s.pass > 0 && !s.underLoad && start < now {
		start += s.spread
	}
	return start, !s.underLoad
}

// settle takes a worker's first request of a pass. If requests under full load turn
// out far longer than the spread, the workers are bunched, and one more pass follows.
func (s *stagger) settle(took time.Duration) {
	s.busy += took
	if s.settled++; s.settled < s.share.of(s.workers) {
		return
	}
	mean := s.busy / time.Duration(s.settled)
	if s.pass == 0 && !s.together && s.workers > 1 && mean > s.spread*3/2 {
		*s = stagger{workers: s.workers, share: s.share, spread: mean, pass: 1}
		return
	}
	s.done = true
}
