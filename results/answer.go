package results

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
)

// Answer finds the most that is served within the limits, from points in order of rising load.
// It is never more than a valid point served, and never less than one within the limits did.
func (l Limits) Answer(points []Point) SLO {
	answer := SLO{Limit: l[MeanLatency]}
	if len(l) > 1 || answer.Limit == 0 {
		answer.Limits = maps.Clone(l)
		delete(answer.Limits, MeanLatency)
	}
	valid := usablePoints(points)
	usable := slices.DeleteFunc(slices.Clone(valid), func(p Point) bool {
		_, _, measured := l.Usage(&p)
		return !measured || *p.Throughput <= 0
	})
	within := slices.DeleteFunc(slices.Clone(usable), func(p Point) bool { return !l.keptBy(&p) })
	answer.Steady = steadiness(usable)
	if len(within) == 0 {
		answer.Reason = l.whyNone(points, valid)
		return answer
	}
	e := estimate{limits: l, usable: usable, floor: mostServed(within), ceiling: mostSustained(usable)}
	e.ceiling = max(e.ceiling, e.floor)
	if !FailuresBind(points) {
		points = valid
	}
	if !e.solve(points) {
		answer.AtLeast, answer.Requests = &e.floor, requestsNear(usable, within[len(within)-1].Load())
		answer.Reason = fmt.Sprintf("every valid point, up to %s, is within %s", within[len(within)-1].Label(), l)
		return answer
	}
	e.describe(&answer)
	answer.BindingClass = bindingClass(answer.Binding, points, answer.Load())
	return answer
}

// LeastDoubt is the least half-width of an interval, as a share: no machine repeats itself better from run to run.
const LeastDoubt = 0.01

// estimate turns a fit into an answer that the measured points support.
type estimate struct {
	limits Limits
	usable []Point
	// floor is the most that a point within the limits served, and ceiling the most that any did.
	floor, ceiling float64

	fit   *fit
	best  outcome
	drawn []outcome
	// place is where the answer is, and binding what keeps it from being higher.
	place   float64
	binding Figure
}

// solve reports false where nothing that was measured ends the rise.
func (e *estimate) solve(all []Point) bool {
	top := &e.usable[len(e.usable)-1]
	// capped says that failures begin just above the highest usable point.
	wall, capped := 0.0, false
	if i := slices.IndexFunc(all, func(p Point) bool { return p.Load() > top.Load() && p.refused() }); i >= 0 && failuresAllowed(all) == 0 {
		capped = all[i].Load() <= top.Load()*1.1 || top.BatchSize > 0 && all[i].BatchSize == top.BatchSize+1
		if wall = all[i].Load() - 1; top.BatchSize == 0 {
			wall = all[i].Rate * top.place() / top.Rate
		}
	}
	e.fit = newFit(e.limits, e.usable, all, wall)
	e.best, e.drawn = e.fit.sample()
	last := e.fit.places[len(e.fit.places)-1]
	topUsage, _, _ := e.limits.Usage(top)
	refusing := e.best.binding == BoundByFailures && slices.ContainsFunc(all, func(p Point) bool {
		return p.refused() && p.OfferedRate != nil && *p.OfferedRate >= e.best.reach
	})
	e.place, e.binding = min(e.best.reach, last), e.best.binding
	switch {
	case e.peaks():
		e.place, e.binding = e.best.peak, BoundByPeak
	case e.binding != "" && e.best.reach <= last && len(e.usable) > 1, refusing:
	case topUsage >= 1 || top.Overloaded:
		e.binding = e.limits.tightest(top)
	case capped:
		e.binding = BoundByFailures
	default:
		return false
	}
	return true
}

// peaks reports that a lower load surely serves more than the highest measured one within the limits.
func (e *estimate) peaks() bool {
	sure := 0
	for _, o := range e.drawn {
		if e.fit.servedUpTo(o, e.best.peak) > e.fit.servedUpTo(o, e.place)*(1+peakGain) {
			sure++
		}
	}
	return e.best.peak < e.place && sure*100 >= 99*len(e.drawn)
}

func (e *estimate) describe(answer *SLO) {
	f := e.fit
	// On a plateau the best of the curve may lie anywhere, while the limit still names the load.
	served := f.servedUpTo(e.best, min(e.best.peak, e.place))
	low := e.quantile(0.025, func(o outcome) float64 { return f.servedUpTo(o, e.place) })
	high := e.quantile(0.975, func(o outcome) float64 { return o.best })
	least, most := e.quantile(0.025, outcome.load), e.quantile(0.975, outcome.load)
	if below, above, bent := e.knownBend(); bent {
		e.place, served, least, most = below.Load(), e.floor, below.Load(), above.Load()
		low, high = min(low, e.floor), max(high, *above.Throughput)
		answer.Reason = fmt.Sprintf("requests queue in the server at %s and not at %s, so the curve bends between them", above.Label(), below.Label())
	}
	if f.open {
		swings := e.unseenSwings()
		served, low, high = e.allowForQueue(served, low, high, swings)
		least *= 1 - swings
	} else {
		high = min(high, e.mostOnPlateau())
	}
	throughput := min(max(served, e.floor), e.ceiling)
	if wander := throughput * e.wander(); wander > 0 {
		low, high = max(throughput-math.Hypot(max(throughput-low, 0), wander), 0), throughput+math.Hypot(max(high-throughput, 0), wander)
	}
	answer.Throughput = &throughput
	if slices.ContainsFunc(e.usable, func(p Point) bool { return len(p.StdErr) > 0 || p.Overloaded }) {
		answer.Interval = &[2]float64{min(low, throughput*(1-LeastDoubt)), max(high, throughput*(1+LeastDoubt))}
	}
	// With conversations, a rate counts those and a place counts their requests.
	perPlace := 1.0
	if f.open {
		var turns, rates float64
		for _, p := range e.usable {
			turns, rates = turns+p.successes()**cmp.Or(p.OfferedRate, &p.Rate)/p.Rate, rates+p.successes()
		}
		perPlace = 1 / max(math.Round(turns/rates), 1)
		if slices.ContainsFunc(e.usable[0].Classes, func(class Point) bool { return class.Converses }) {
			perPlace = 1 / max(turns/rates, 1) // only some arrivals have later turns
		}
		e.place = throughput / (1 - f.along(e.place, (*Point).unservedShare))
		answer.Rate = new(e.place * perPlace)
	} else {
		answer.BatchSize = &e.place
	}
	answer.LoadAtLeast, answer.LoadAtMost = new(min(least, e.place)*perPlace), new(max(most, e.place)*perPlace)
	answer.Requests = requestsNear(e.usable, e.place*perPlace)
	if len(answer.Limits) > 0 || e.limits[e.binding] == 0 {
		answer.Binding = e.binding
	}
	if !slices.ContainsFunc(e.usable, func(p Point) bool { return p.Attainment == nil }) {
		answer.Goodput = new(throughput * f.along(e.place, func(p *Point) float64 { return *p.Attainment }))
	}
}

func (e *estimate) quantile(share float64, of func(outcome) float64) float64 {
	values := make([]float64, len(e.drawn))
	for i, o := range e.drawn {
		values[i] = of(o)
	}
	return *statisticsOf(values)(100 * share)
}

// wander is the share of the answer that is in doubt because the server differed from visit to visit.
// It takes three errors and not two, since the load at a limit moves more than the latency does.
func (e *estimate) wander() float64 {
	visits := 0
	for i, p := range e.usable {
		if isNear(e.usable, i, e.place) {
			visits += len(p.Windows)
		}
	}
	return 3 * unexplainedScatter(e.usable) / math.Sqrt(float64(max(visits, 1)))
}

// mostOnPlateau bounds a closed loop's answer by what its points served, with their noise. That needs a highest
// point which is surely beyond the limits and serves no less than the others, so that no peak hides between them.
func (e *estimate) mostOnPlateau() (most float64) {
	upper := func(p *Point) float64 { return p.Served() + 2*p.StdErr[Throughput] }
	top := &e.usable[len(e.usable)-1]
	if usage, stdErr, _ := e.limits.Usage(top); usage-2*stdErr <= 1 || upper(top) < (1-2*peakGain)*e.floor {
		return math.Inf(1)
	}
	for i := range e.usable {
		most = max(most, upper(&e.usable[i]))
	}
	return most
}

// knownBend finds two distant points around the answer of which only the higher has a queue in the
// engine. Where that queue begins is unknown, and so is everything on a line between them.
func (e *estimate) knownBend() (below, above *Point, found bool) {
	i := slices.IndexFunc(e.usable, func(p Point) bool { return float64(p.BatchSize) > e.place })
	if i < 1 || e.binding == BoundByPeak {
		return nil, nil, false
	}
	below, above = &e.usable[i-1], &e.usable[i]
	distant := above.Load() > max(below.Load()+1, 1.5*below.Load())
	return below, above, distant && e.limits.keptBy(below) && below.Server != nil && !below.Server.queues() && above.Server.queues()
}

func (s *ServerUsage) queues() bool {
	return s != nil && positive(s.RunningMean, s.WaitingMean) && *s.WaitingMean >= queueShare**s.RunningMean
}

// requestsNear counts the successes that the answer mostly rests on.
func requestsNear(points []Point, load float64) (requests int) {
	for i := range points {
		if isNear(points, i, load) {
			requests += points[i].Requests - points[i].Failed
		}
	}
	return requests
}

// isNear is true within a third of a load, and for its neighbours on either side.
func isNear(points []Point, i int, load float64) bool {
	own := points[i].Load()
	return max(own/load, load/own) < 4.0/3 ||
		own < load && (i == len(points)-1 || points[i+1].Load() > load) || own > load && (i == 0 || points[i-1].Load() < load)
}

func mostServed(points []Point) (most float64) {
	for _, p := range points {
		most = max(most, p.Served())
	}
	return most
}

// mostSustained leaves out what a short closed loop gained at its window's edges, which Little's law shows.
func mostSustained(points []Point) (most float64) {
	for _, p := range points {
		served := p.Served()
		if p.BatchSize > 0 {
			served = min(served, p.Load()/(*p.LatencyMean+p.pause()))
		}
		most = max(most, served)
	}
	return most
}

// Served is the throughput, which by chance at the window's edges may pass what was offered.
func (p *Point) Served() float64 {
	return min(*p.Throughput, *cmp.Or(p.OfferedRate, p.Throughput))
}

// refused reports a point that the server's failures made invalid.
func (p *Point) refused() bool { return !p.Valid && p.Failed > 0 && !p.ClientAtFault() }

// tightest is the figure that takes the largest share of its limit.
func (l Limits) tightest(p *Point) Figure {
	return slices.MaxFunc(slices.Sorted(maps.Keys(l)), func(a, b Figure) int { return cmp.Compare(*p.Figure(a)/l[a], *p.Figure(b)/l[b]) })
}

func (l Limits) whyNone(points, usable []Point) string {
	switch {
	case len(points) == 0:
		return "no point was measured"
	case points[0].Arrival == ArrivalPhases:
		return "phases hold no one load steady"
	case len(usable) == 0 && !points[0].steady():
		return "a " + points[0].Arrival + " has no steady rate"
	case len(usable) == 0 && slices.ContainsFunc(points, func(p Point) bool { return p.Valid && p.LatencyMean == nil }):
		return "the end-to-end latency was not measured"
	case len(usable) == 0:
		return "no point was valid"
	}
	first := &usable[0]
	for _, figure := range slices.Sorted(maps.Keys(l)) {
		name := string(figure)
		if figure == MeanLatency {
			name = "the mean latency"
		}
		if holder, _ := first.Holder(figure); holder.Requests == 0 && holder != first {
			return fmt.Sprintf("no request of the class %s was measured at %s; measure more requests", holder.Name, first.Label())
		}
		if value := first.Figure(figure); value == nil {
			return name + " was not measured"
		} else if *value > l[figure] {
			return fmt.Sprintf("%s is already %.3g s at %s, over the limit of %g s", name, *value, first.Label(), l[figure])
		}
	}
	return "the server is already overloaded at " + first.Label()
}

func usablePoints(points []Point) []Point {
	return slices.DeleteFunc(slices.Clone(points), func(p Point) bool {
		return !p.Valid || p.LatencyMean == nil || p.Throughput == nil || !p.steady()
	})
}

func withoutOverloaded(points []Point) []Point {
	return slices.DeleteFunc(slices.Clone(points), func(p Point) bool { return p.Overloaded })
}

func (p *Point) steady() bool {
	return p.Arrival != "ramp" && p.Arrival != "trace" && p.Arrival != ArrivalPhases
}
