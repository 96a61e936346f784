package profiles

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/results"
)

const (
	// requestBudget ends a search that was given no precision. Large batches and high percentiles get more.
	requestBudget = 3000
	// A search that is precise sooner goes on for leastTime or leastRequests, and for leastVisits
	// near the answer. A server that is still warming up, or that pauses now and then, shows in no less.
	leastTime     = 2 * time.Minute
	leastRequests = 800
	leastVisits   = 4
	// fewestRequests is the smallest visit: fewer requests cannot show their own spread.
	fewestRequests = 8
	// mostRequests bounds a visit, whose samples wait in memory.
	mostRequests = 20_000
	// mostSizedPoints ends a search whose points the user has sized.
	mostSizedPoints = 16
)

// sized reports that the user has set the size of each point, which is then measured once.
func (s Sweep) sized() bool { return s.Requests > 0 || s.Duration > 0 }

// maxTime is by default longer for conversations so long that each rise of the load takes minutes to settle.
func (s *search) maxTime() time.Duration {
	return cmp.Or(s.sweep.MaxTime, max(DefaultMaxTime, 20*s.sweep.WarmUp))
}

func (s *search) spent() time.Duration {
	return s.spentBefore + s.subject.Clock.Of(time.Since(s.started))
}

func (s *search) timeLeft() time.Duration { return s.maxTime() - s.spent() }

// sent counts the requests that the server has worked on, with warm-up and cool-down.
func (s *search) sent() (requests int) {
	for _, level := range s.levels {
		requests += level.point.Sent * (level.point.Requests - level.point.Failed) / max(level.point.Requests, 1)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.running {
		for _, sample := range v.held {
			if sample.OK() && sample.Phase != results.Carried {
				requests++
			}
		}
	}
	return requests
}

// inFlight is the requests under way at a load.
func (s *search) inFlight(load float64) float64 {
	if !s.sweep.openLoop() {
		return load
	}
	return max(load*s.expected(load).Seconds(), 1)
}

// plan chooses the next visit, unless the search is over.
func (s *search) plan(known survey) (next step, more bool) {
	previous := 0.0
	if s.last != nil {
		previous = s.last.load
	}
	loads := known.wanted(previous)
	if s.sweep.sized() {
		loads = slices.DeleteFunc(loads, func(load float64) bool { return s.levels[load] != nil })
	}
	if len(loads) == 0 {
		return step{}, false
	}
	next = step{load: loads[0], probing: known.isProbe(loads[0])}
	if s.sweep.sized() {
		next.size = s.sweep.listedSize()
		return next, len(known.points) < mostSizedPoints && (s.sweep.MaxTime == 0 || len(known.points) == 0 ||
			s.takes(next.load, next.size, s.expected(next.load)) < s.timeLeft())
	}
	if next.relay = s.relay; len(known.points) == 0 {
		next.size = s.firstSize(next.load)
		return next, true
	}
	sent := s.sent()
	if known.precise() && known.visitsNear() >= leastVisits && (s.spent() >= leastTime || sent >= leastRequests) {
		return step{}, false
	}
	next.size, more = s.size(known, next.load, sent)
	return next, more
}

// firstSize takes a twentieth of the time at most.
func (s *search) firstSize(load float64) windowSize {
	if s.sweep.openLoop() {
		return windowSize{requests: min(max(int(load*s.maxTime().Seconds()/20), 3), fewestRequests+2)}
	}
	return windowSize{requests: max(fewestRequests, int(load)), duration: s.maxTime() / 20}
}

// size is brief while the answer's place is unknown. Later visits grow with the search, so that few requests are lost to changes of load.
func (s *search) size(known survey, load float64, sent int) (size windowSize, affordable bool) {
	inFlight, latency, turns := s.inFlight(load), s.expected(load), float64(max(s.sweep.Turns, 1))
	percentile, seen := float64(s.sweep.Criteria.LeastRequests()), float64(min(s.sweep.Criteria.RequestsToSee(), mostRequests/3))
	requests := max(3*inFlight*turns, fewestRequests, min(percentile, 30), 3*seen)
	if s.sweep.openLoop() {
		requests = max(requests, 5*inFlight, 12) // a backlog needs several requests' time to show
	}
	if level := s.levels[load]; level != nil && level.point.ClientTooSlow {
		requests = min(4*max(requests, float64(level.point.Requests)), mostRequests)
	} else if known.closingIn(load) {
		requests = min(max(2*requests, 40, percentile/2, float64(sent)/5), max(2*requests, mostRequests))
	} else if level != nil {
		requests = max(requests, min(float64(level.point.Requests), mostRequests))
	}
	if s.sweep.Precision == 0 {
		rounds := 50.0
		if s.sweep.openLoop() {
			rounds = 500 // a queue swings over many requests' time
		}
		// The answer rests on the requests of the class that binds.
		share := s.sweep.Criteria.ShareOf(results.MeanLatency.In(known.answer.BindingClass))
		budget := max(requestBudget/share, 20*percentile, rounds*s.inFlight(cmp.Or(known.answer.Load(), load))*turns)
		if s.sweep.Sessions {
			budget *= 2 // each rise of the load spends requests on warming the cache and settling
		}
		// What is in flight now, the change of load, the last cool-down and the recheck are yet to be counted.
		requests = min(requests, budget-float64(sent)-5*inFlight-3*fewestRequests)
	}
	// The time of the change of load, the slowest request and the recheck is kept in hand.
	first := known.points[0].Load()
	reserve := min(max(s.longest, latency), s.maxTime()/4) + 3*latency + s.sweep.WarmUp + s.maxTime()/30 + s.holdReserve(load) +
		min(s.takes(first, windowSize{requests: s.firstSize(first).requests}, s.expected(first)), s.maxTime()/16)
	cycle := latency + s.sweep.think()
	// A shorter visit would end before the first request of a rare class, each time.
	toSee := time.Duration(seen / inFlight * float64(cycle))
	duration := min(max(s.maxTime()/10, 2*cycle, toSee), s.timeLeft()-reserve-s.sweep.think())
	affordable = duration >= cycle && duration > 0 && requests >= min(inFlight, fewestRequests)+1
	if s.sweep.openLoop() {
		requests = min(requests, load*duration.Seconds())
		return windowSize{requests: int(math.Ceil(requests)), unscaled: known.closingIn(load)}, affordable
	}
	return windowSize{requests: int(requests), duration: duration}, affordable
}
