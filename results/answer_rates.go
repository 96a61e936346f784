package results

import (
	"cmp"
	"math"
	"slices"
)

// allowForQueue corrects an open loop's answer and its interval for what a queue does not show in a short run.
func (e *estimate) allowForQueue(served, low, high, swings float64) (_, _, _ float64) {
	lowest, highest := e.capacity()
	// Once it has a backlog, a server never recovers at a rate above its capacity, and hardly at one within noise of it.
	served = min(served, lowest*(1-swings))
	low, high = min(low, served)*(1-swings), min(max(high, e.mostUnrefuted())*(1+swings), highest)
	if above := slices.IndexFunc(e.fit.places, func(place float64) bool { return place >= e.place }); above >= 0 && e.fit.points[above].Overloaded {
		served = e.floor // an overloaded point's times are no figure to draw a line to
	}
	return served, low, high
}

// unseenSwings is the share by which random arrivals may misplace a rate. A run holds no swing of theirs that is longer than
// itself, and each would have added to the queue; one that it met weighs too much. Uneven work and high percentiles add to this.
func (e *estimate) unseenSwings() float64 {
	information := 0.0
	for i, p := range e.usable {
		if stdErr := p.StdErr[OfferedRate]; stdErr > 0 && !p.Overloaded && isNear(e.usable, i, p.Load()*e.place/p.place()) {
			uneven := min(max(square(p.skew(MeanLatency)), 1), 2)
			information += square(*p.OfferedRate / (stdErr * uneven))
		}
	}
	if e.binding.Metric().Percentile > 50 {
		information /= 3
	}
	if information == 0 {
		return 0
	}
	return min(1/math.Sqrt(information), 0.5)
}

// mostUnrefuted is the most that a well measured rate served whose queue may only by chance have passed a limit.
func (e *estimate) mostUnrefuted() (most float64) {
	for _, p := range e.usable {
		if usage, stdErr, _ := e.limits.Usage(&p); !p.Overloaded && p.Requests >= SureRequests && usage-1.5*stdErr <= 1 {
			most = max(most, p.Served())
		}
	}
	return most
}

// capacity gives the least that an overloaded server finished, and the most that it can, given the noise of that
// count. A server that finished less than it had held says nothing of the most.
func (e *estimate) capacity() (least, most float64) {
	least, most = math.Inf(1), 0
	for _, p := range e.usable {
		if !p.Overloaded {
			continue
		}
		if least = min(least, p.place()); p.place() >= 0.9*e.floor {
			most = max(most, e.ceiling, p.raised(0.5))
		}
	}
	return least, cmp.Or(most, math.Inf(1))
}
