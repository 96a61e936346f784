package profiles

import (
	"math"

	"github.com/servebench/servebench/results"
)

const (
	// requestBudget is the requests that a search for a mean may spend, with warm-up and cool-down. It leaves
	// 30 of 600 for the caller's probes and a late step outwards. High percentiles and large batches get more.
	requestBudget = 570
	// tightError is the relative standard error at which a point needs no more requests.
	tightError = 0.004
	// fewestRequests is the smallest window: fewer requests cannot show their own spread.
	fewestRequests = 8
	// steadyRequests is the least for a rate next to the limit: a shorter window may miss the
	// bursts that make most of the waiting, or take one for overload.
	steadyRequests = 200
)

// affordable is how many measured requests the budget has left for a window at a load.
func (s search) affordable(points []results.Point, load float64) int {
	inFlight := max(s.inFlight(load), 1)
	left := max(requestBudget, 6*s.sweep.Criteria.Limits.LeastRequests(), int(30*inFlight)*max(s.sweep.Turns, 1))
	if s.sweep.openLoop() {
		left *= 3 // queueing makes an open loop far noisier
	}
	for _, point := range points {
		left -= point.Sent - point.Failed
	}
	// A warm-up takes up to four requests a worker when it staggers twice, but not where the duration is known.
	return left - int((2.5+float64(max(s.sweep.Turns, 1)))*inFlight) - 2
}

// explore sizes the first window at a load.
func (s search) explore(points []results.Point, load float64) step {
	if s.sized() {
		return step{load: load, size: s.sweep.listedSize()}
	}
	least := max(fewestRequests, min(s.sweep.Criteria.Limits.LeastRequests(), 30))
	if s.sweep.openLoop() {
		// A backlog needs several requests' time to show.
		return step{load: load, size: windowSize{requests: max(2*least, 60, int(12*s.inFlight(load)))}}
	}
	return step{load: load, size: windowSize{requests: max(least, s.affordable(points, load)*3/5)}, enough: func(point *results.Point) bool {
		return point.Requests >= least && s.settled(point)
	}}
}

// settled says that more requests would not change what a growing point tells the search.
func (s search) settled(point *results.Point) bool {
	usage, stdErr, graded := s.usage(point)
	if !graded {
		// One failure among a few requests does not show that the share is too high.
		return point.Failed == 0 || float64(point.Failed) > 2+2*s.sweep.Criteria.MaxFailureRate*float64(point.Requests)
	}
	return math.Abs(usage-1) > 0.03+2*stdErr || stdErr < tightError*usage && point.Requests >= s.sweep.Criteria.Limits.LeastRequests()
}

// refine adds a window at the end of the bracket that adds most to the answer's error.
func (s search) refine(points []results.Point, b bracket) (step, bool) {
	if s.sized() {
		return step{}, false
	}
	point, wanted := s.weakest(points, b)
	if point == nil {
		return step{}, false
	}
	affordable := s.affordable(points, point.Load())
	least := fewestRequests
	if s.sweep.openLoop() {
		least = steadyRequests / 2
	}
	// Half at a time, since the next requests may be better spent at the other end.
	if affordable > max(12*int(s.inFlight(point.Load()))+60, 4*least) {
		affordable /= 2
	}
	requests := min(max(wanted, least), affordable)
	return step{load: point.Load(), size: windowSize{requests: requests}}, requests >= least
}

// weakest returns the point that most needs requests, and about how many; nil if none does.
func (s search) weakest(points []results.Point, b bracket) (weakest *results.Point, wanted int) {
	limits := s.sweep.Criteria.Limits
	share, graded := 0.0, false
	if len(b.ends()) == 2 {
		share, graded = s.share(b)
	}
	answer := limits.Answer(points)
	excess := math.Inf(1) // the interval's width over the wanted one
	if answer.Interval != nil {
		excess = (answer.Interval[1] - answer.Interval[0]) / 2 / *answer.Throughput / precision
	}
	best := 0.0
	for _, point := range b.ends() {
		if len(b.ends()) == 2 && s.sweep.openLoop() && point.Valid && point.Requests < steadyRequests {
			return point, steadyRequests
		}
		usage, stdErr, known := s.usage(point)
		if !known || point.Overloaded {
			continue
		}
		if lacking := limits.LeastRequests() - (point.Requests - point.Failed); lacking > 0 && (usage < 1 || graded) {
			return point, lacking
		}
		// Without a line, all that matters is the side of the limit that the point is on.
		weight, unsure := 1.0, math.Abs(usage-1) < 2*stdErr
		if graded {
			if weight, unsure = share, excess > 1; point == b.within {
				weight = 1 - share
			}
		}
		// More requests cut a mean's variance by this much each.
		if gain := weight * weight * stdErr * stdErr / float64(point.Requests); unsure && gain > best {
			best, weakest = gain, point
			wanted = int(float64(point.Requests) * min(1.2*excess*excess-1, 20))
		}
	}
	return weakest, wanted
}
