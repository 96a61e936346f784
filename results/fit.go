package results

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const (
	draws = 600
	// errorFreedom is about how many degrees of freedom the pooled errors of the deciding points have.
	errorFreedom = 20
	// gridStep is the most by which neighbouring loads of the grid differ, and beyond how far it reaches past the points.
	gridStep, beyond = 1.12, 2
	// peakGain is how much more than the highest load within the limits a lower one must serve to count as a peak.
	peakGain = 0.01
)

// fit lets all points inform one curve for each limit, and reads the answer off each draw of those curves.
type fit struct {
	open bool
	// points are the usable ones in order of place, and places says where each lies on the grid.
	points       []Point
	grid, places []float64
	bounds       []bound
	// A closed loop serves inFlight, at each place, over its mean latency.
	latency  *curve
	inFlight []float64
	// failures is the root of the share of failed requests, where that may end an open loop's rise.
	failures *curve
}

// bound is a curve that must stay under a level.
type bound struct {
	*curve
	figure Figure
	level  float64
}

// outcome is the answer on one set of curves.
type outcome struct {
	// reach is the highest place within the limits, and binding the limit that ends it; empty if the grid does.
	reach   float64
	binding Figure
	// served is the throughput at each place of the grid, and atReach that at reach.
	served  []float64
	atReach float64
	// best is the most that is served up to reach, at the place peak.
	best, peak float64
}

// place is a batch size, or the rate that an open loop really had: a server feels the requests that came, not those that were planned.
// What came and what was served differ by the backlog at the windows' edges, which belongs half to either side.
func (p *Point) place() float64 {
	if p.BatchSize > 0 {
		return p.Load()
	}
	served := *cmp.Or(p.Capacity, p.Throughput) / (1 - p.unservedShare())
	if p.Overloaded || p.OfferedRate == nil {
		return served
	}
	return (served + *p.OfferedRate) / 2
}

// raised is an overloaded point's capacity, with so many errors of its count.
func (p *Point) raised(errors float64) float64 {
	return p.place() * (1 + errors/math.Sqrt(p.successes()))
}

func (p *Point) successes() float64 { return float64(max(p.Timed(), 1)) }

func (p *Point) failedShare() float64 { return float64(p.Failed) / float64(max(p.Requests, 1)) }

// newFit takes usable points, and all points for their failures. The grid ends at wall, if that is not zero.
func newFit(limits Limits, usable, all []Point, wall float64) *fit {
	f := &fit{open: usable[0].BatchSize == 0, points: slices.Clone(usable)}
	held := 0.0
	for _, p := range usable {
		if limits.keptBy(&p) {
			held = max(held, p.place())
		}
	}
	placeOf := func(p *Point) float64 {
		if !p.Overloaded {
			return p.place()
		}
		// A flooded server may finish less than it did at a rate that it held.
		offered := *cmp.Or(p.OfferedRate, &p.Rate)
		if p.place() < held {
			return max(offered, held)
		}
		return min(offered, p.raised(2))
	}
	slices.SortStableFunc(f.points, func(a, b Point) int { return cmp.Compare(placeOf(&a), placeOf(&b)) })
	for i := range f.points {
		f.places = append(f.places, placeOf(&f.points[i]))
	}
	f.layGrid(wall)
	for _, figure := range slices.Sorted(maps.Keys(limits)) {
		if f.open {
			f.bounds = append(f.bounds, bound{f.reciprocalCurve(figure, limits[figure]), figure, -1 / limits[figure]})
		} else {
			f.bounds = append(f.bounds, bound{f.directCurve(figure, limits[figure]), figure, limits[figure]})
		}
	}
	if f.open {
		f.addFailures(all)
		return f
	}
	if i := slices.IndexFunc(f.bounds, func(b bound) bool { return b.figure == MeanLatency }); i >= 0 {
		f.latency = f.bounds[i].curve
	} else {
		f.latency = f.directCurve(MeanLatency, 0)
	}
	busy := make([]float64, len(f.points))
	for i, p := range f.points {
		if p.impatient() {
			p.InFlight = nil // it is divided by the mean latency, so it must stand for the same requests
		}
		busy[i] = *cmp.Or(p.InFlight, new(*p.Throughput**p.LatencyMean)) / p.Load()
	}
	for _, place := range f.grid {
		f.inFlight = append(f.inFlight, place*interpolate(f.places, busy, place))
	}
	return f
}

// layGrid holds every measured batch size, and no step much over gridStep.
func (f *fit) layGrid(wall float64) {
	first, last := 1.0, math.Ceil(f.places[len(f.places)-1]*beyond)
	if f.open {
		first, last = f.places[0]/beyond, f.places[len(f.places)-1]*beyond
	}
	if wall > 0 {
		last = max(min(last, wall), f.places[len(f.places)-1], first+1e-3)
	}
	f.grid = []float64{first}
	for _, to := range append(slices.Clone(f.places), last) {
		from := f.grid[len(f.grid)-1]
		steps := math.Ceil(math.Log(to/from) / math.Log(gridStep))
		for step := 1.0; step <= steps; step++ {
			next, least := from*math.Pow(to/from, step/steps), 1.005
			if !f.open {
				next, least = math.Round(next), 1
			}
			if next > f.grid[len(f.grid)-1]*least {
				f.grid = append(f.grid, next)
			}
		}
	}
	if len(f.grid) < 2 {
		f.grid = append(f.grid, last)
	}
}

// centre is the place around which the requests were spent.
func (f *fit) centre() float64 {
	weights := make([]float64, len(f.points))
	for i := range f.points {
		weights[i] = f.points[i].successes()
	}
	return stat.GeometricMean(f.places, weights)
}

// directCurve is for a closed loop, whose times grow about in step with the batch size.
func (f *fit) directCurve(figure Figure, limit float64) *curve {
	observations := make([]observation, len(f.points))
	for i := range f.points {
		value, relativeError := f.pooled(i, figure)
		observations[i] = observation{f.places[i], value, func(fitted float64) float64 { return relativeError * max(fitted, value/2) }}
	}
	least := cmp.Or(limit, *f.points[0].Figure(figure))
	return newCurve(f.grid, f.centre(), observations, func(value float64) float64 { return max(value, least) })
}

// reciprocalCurve is -1 over an open loop's figure. A queue's times shoot up near its capacity,
// where their reciprocal passes through zero nearly straight.
func (f *fit) reciprocalCurve(figure Figure, limit float64) *curve {
	observations, height := make([]observation, len(f.points)), 1/limit
	for i, p := range f.points {
		value, relativeError := f.pooled(i, figure)
		// The reciprocal of a noisy figure is too large by its relative variance.
		value = -1 / max(value, 1e-3*limit) / (1 + min(square(relativeError), 1))
		noise := func(fitted float64) float64 { return relativeError * max(-fitted, 0.7/limit) }
		if p.Overloaded {
			// Its times depend on how long it ran. In the end they would pass any limit.
			value = max(value, -1/limit) / 2
			noise = func(float64) float64 { return 0.2 / limit }
		}
		observations[i], height = observation{f.places[i], value, noise}, max(height, -value)
	}
	return newCurve(f.grid, f.centre(), observations, func(float64) float64 { return height })
}

// addFailures treats the allowed share of failures as one more limit, since random arrivals meet a cap only now and then.
func (f *fit) addFailures(all []Point) {
	allowed := failuresAllowed(all)
	if allowed == 0 {
		return
	}
	f.failures = f.failureCurve(all, "")
	f.bounds = append(f.bounds, bound{f.failures, BoundByFailures, math.Sqrt(allowed)})
	for _, class := range all[0].Classes {
		if slices.ContainsFunc(all, func(p Point) bool { return p.refused() && orBlank(p.failingClass()).Name == class.Name }) {
			f.bounds = append(f.bounds, bound{f.failureCurve(all, class.Name), BoundByFailures, math.Sqrt(allowed)})
		}
	}
}

// failureCurve is for one class, or for "" all requests.
func (f *fit) failureCurve(all []Point, class string) *curve {
	var observations []observation
	for _, p := range all {
		if part, _ := p.Holder(BoundByFailures.In(class)); p.OfferedRate != nil && *p.OfferedRate > 0 && part.Requests > 0 && !p.ClientAtFault() {
			// The root of a share has the same error at any share. Failures come in bursts, of three or so.
			stdErr := math.Sqrt(3 / (4 * float64(part.Requests)))
			observations = append(observations, observation{*p.OfferedRate, math.Sqrt(part.failedShare()), func(float64) float64 { return stdErr }})
		}
	}
	slices.SortFunc(observations, func(a, b observation) int { return cmp.Compare(a.load, b.load) })
	return newCurve(f.grid, f.centre(), observations, func(float64) float64 { return 1 })
}

// failuresAllowed is the share that an open loop's invalid points were judged by; zero if there are none.
func failuresAllowed(points []Point) (allowed float64) {
	for _, p := range points {
		if p.refused() && p.OfferedRate != nil {
			allowed = p.MaxFailureRate
		}
	}
	return allowed
}

// sample returns the outcome on the best curves, and on each draw.
func (f *fit) sample() (best outcome, drawn []outcome) {
	var curves []*curve
	for _, b := range f.bounds {
		curves = append(curves, b.curve)
	}
	if f.latency != nil && !slices.Contains(curves, f.latency) {
		curves = append(curves, f.latency)
	}
	sums, shapes := map[*curve][]float64{}, map[*curve][]float64{}
	for _, c := range curves {
		sums[c] = make([]float64, len(f.grid))
	}
	// The errors are themselves estimates, which makes the scatter Student's.
	scatter := distuv.ChiSquared{K: errorFreedom, Src: rand.NewPCG(3, 4)}
	for range draws {
		widen := math.Sqrt(errorFreedom / scatter.Rand())
		for _, c := range curves {
			c.next(widen)
			shapes[c] = c.rising(shapes[c], c.draw)
			for i, value := range c.mean {
				sums[c][i] += value / draws
			}
		}
		drawn = append(drawn, f.read(shapes))
	}
	for _, c := range curves {
		shapes[c] = c.rising(shapes[c], sums[c])
	}
	return f.read(shapes), drawn
}

func (f *fit) read(shapes map[*curve][]float64) outcome {
	o := outcome{reach: f.grid[len(f.grid)-1], served: make([]float64, len(f.grid))}
	for _, b := range f.bounds {
		shape := shapes[b.curve]
		over := slices.IndexFunc(shape, func(value float64) bool { return value > b.level })
		if over < 0 {
			continue
		}
		reach := f.grid[0]
		if over > 0 {
			reach = interpolate(shape[over-1:over+1], f.grid[over-1:over+1], b.level)
		}
		if reach <= o.reach {
			o.reach, o.binding = reach, b.figure
		}
	}
	latency, failures := shapes[f.latency], shapes[f.failures]
	servedAt := func(place float64) float64 {
		switch {
		case f.points[0].Sessions:
			// Their number in flight bends too sharply to be read between points. Their pauses hardly change.
			return f.along(place, (*Point).productive) * place / max(interpolate(f.grid, latency, place)+f.along(place, (*Point).pause), *f.points[0].LatencyMean/10)
		case !f.open:
			return interpolate(f.grid, f.inFlight, place) / max(interpolate(f.grid, latency, place), *f.points[0].LatencyMean/10)
		case failures != nil:
			return place * (1 - f.along(place, (*Point).cancelledShare)) * (1 - min(square(max(interpolate(f.grid, failures, place), 0)), 1))
		}
		return place * (1 - f.along(place, (*Point).unservedShare))
	}
	o.atReach = servedAt(o.reach)
	o.best, o.peak = o.atReach, o.reach
	for i, place := range f.grid {
		// Of sessions the question is how many fit, even where fewer would send more requests.
		if o.served[i] = servedAt(place); f.places[0] <= place && place < o.reach && o.served[i] > o.best && !f.points[0].Sessions {
			o.best, o.peak = o.served[i], place
		}
	}
	return o
}

// along gives a value of the points at a place, on the line between its neighbours.
func (f *fit) along(place float64, value func(*Point) float64) float64 {
	if len(f.points) == 1 {
		return value(&f.points[0])
	}
	piece, share := locate(f.places, place)
	return (1-share)*value(&f.points[piece]) + share*value(&f.points[piece+1])
}

// servedUpTo is the throughput at a place, or at the outcome's reach if that is lower.
func (f *fit) servedUpTo(o outcome, place float64) float64 {
	if place >= o.reach {
		return o.atReach
	}
	return interpolate(f.grid, o.served, place)
}

// load is where an outcome has its answer.
func (o outcome) load() float64 {
	if o.best > o.atReach*(1+peakGain) {
		return o.peak
	}
	return o.reach
}
