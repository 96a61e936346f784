package profiles

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/servebench/servebench/results"
)

const (
	// precision is the half-width of the interval, as a share of the answer, at which the search ends.
	precision = 0.015
	// mostGrowth is the most that one step multiplies the load by.
	mostGrowth = 4
	// mostWindows ends a search on a server whose figures never settle.
	mostWindows = 40
)

// search finds the load at which the limits are reached. It grows the load until a limit
// is passed, closes in along the line between the points on either side, and then spends
// its requests on those two. A point far from the limit is left after a few requests. Each
// step follows from the points alone, so a search can be resumed.
type search struct{ *meter }

// bracket holds the first point beyond the limits and the one before it. Either may be nil.
type bracket struct{ within, beyond *results.Point }

// run returns the loads around the limit, for further repeats.
func (s search) run(ctx context.Context) ([]float64, error) {
	for range mostWindows {
		next, more := s.next(s.points())
		if !more {
			break
		}
		if err := s.measure(ctx, next); err != nil {
			return nil, err
		}
	}
	var loads []float64
	for _, point := range s.bracket(s.points()).ends() {
		loads = append(loads, point.Load())
	}
	return loads, nil
}

func (b bracket) ends() []*results.Point {
	return slices.DeleteFunc([]*results.Point{b.within, b.beyond}, func(p *results.Point) bool { return p == nil })
}

// usage is the share of its limits that a point takes; graded is false where only "beyond" is known.
func (s search) usage(point *results.Point) (usage, stdErr float64, graded bool) {
	usage, stdErr, measured := s.sweep.Criteria.Limits.Usage(point)
	if !measured || !point.Valid || point.Overloaded && usage <= 1 {
		return math.Inf(1), 0, false
	}
	return usage, stdErr, true
}

func (s search) bracket(points []results.Point) (b bracket) {
	for i := range points {
		if usage, _, _ := s.usage(&points[i]); usage > 1 {
			b.beyond = &points[i]
			break
		}
		b.within = &points[i]
	}
	return b
}

func (s search) next(points []results.Point) (step, bool) {
	if len(points) == 0 {
		return s.explore(points, s.firstLoad()), true
	}
	b := s.bracket(points)
	load, found := 0.0, false
	switch {
	case b.beyond != nil && b.beyond.ClientAtFault():
		return step{}, false
	case b.beyond == nil:
		load, found = s.higher(points)
	case b.within == nil:
		load, found = s.lower(b.beyond)
	default:
		load, found = s.inside(points, b)
		if !found && s.sweep.openLoop() && b.within == &points[0] {
			// The interval needs the curve's slope, which the noisy ends alone may not show.
			load, found = s.round(b.within.Load()/2), true
		}
	}
	if found && s.levels[load] == nil {
		return s.explore(points, load), true
	}
	return s.refine(points, b)
}

// sized reports that the user has set the size of each point.
func (s search) sized() bool { return s.sweep.Requests > 0 || s.sweep.Duration > 0 }

// round gives a whole batch size, or a rate of three digits.
func (s search) round(load float64) float64 {
	if !s.sweep.openLoop() {
		return math.Round(load)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(load, 'g', 3, 64), 64)
	return rounded
}

// firstLoad is one request in flight.
func (s search) firstLoad() float64 {
	if !s.sweep.openLoop() || s.sweep.Expected <= 0 {
		return 1
	}
	return s.round(1 / s.sweep.Expected.Seconds())
}

// inFlight is the requests under way at a load.
func (s search) inFlight(load float64) float64 {
	if !s.sweep.openLoop() {
		return load
	}
	return load * s.expected(load).Seconds()
}

func (s search) higher(points []results.Point) (float64, bool) {
	last := &points[len(points)-1]
	usage, _, _ := s.usage(last)
	// A figure grows at most in step with a closed loop's load, so this much is surely needed.
	least, most := last.Load()/usage, last.Load()*mostGrowth
	ceiling := float64(s.sweep.MaxBatchSize)
	if s.sweep.openLoop() {
		// Latency shoots up near capacity, and an overloaded point is slow to drain.
		least, most, ceiling = last.Load()*1.1, last.Load()*2, ceiling / *last.LatencyMean
	}
	load := most
	if len(points) > 1 {
		// The line from a point well below gives a slope that noise cannot spoil.
		base := &points[max(slices.IndexFunc(points, func(p results.Point) bool { return p.Load() > last.Load()/2 })-1, 0)]
		if before, _, _ := s.usage(base); usage > before {
			load = last.Load() + (1-usage)*(last.Load()-base.Load())/(usage-before)
		}
	}
	load = min(max(load*1.03, least), most)
	if !s.sweep.openLoop() {
		load = max(math.Ceil(load), last.Load()+1)
		return min(load, ceiling), last.Load() < ceiling
	}
	return s.round(min(load, ceiling)), ceiling > last.Load()*1.05
}

// lower goes down only over rates, and only while requests still overlap.
func (s search) lower(beyond *results.Point) (float64, bool) {
	_, _, graded := s.usage(beyond)
	return s.round(beyond.Load() / 2), s.sweep.openLoop() && (graded || beyond.Overloaded) && beyond.Load() > s.firstLoad()/5
}

// share is where the line between the bracket's ends meets the limit, from 0 to 1.
func (s search) share(b bracket) (share float64, graded bool) {
	low, _, _ := s.usage(b.within)
	high, _, graded := s.usage(b.beyond)
	if !graded || b.beyond.Overloaded {
		return 0.5, false
	}
	return (1 - low) / (high - low), true
}

// inside picks a load within the bracket, unless a straight line is already good enough there.
func (s search) inside(points []results.Point, b bracket) (float64, bool) {
	low, high := b.within.Load(), b.beyond.Load()
	share, graded := s.share(b)
	load := low + share*(high-low)
	width := (high - low) / load
	if b.beyond.Overloaded && *b.beyond.Throughput < high {
		// What an overloaded server finishes is its capacity, and the answer lies below that.
		high = *b.beyond.Throughput
		return s.round((low + high) / 2), high > low*1.03
	}
	if s.sweep.openLoop() {
		load = s.round(low + min(max(share, 0.25), 0.75)*(high-low))
		return load, width > 0.08 && (!graded || width > 0.5 || s.distinct(b) && s.affordable(points, load) >= steadyRequests)
	}
	// A bend, or an end that is only known to be beyond, must be resolved whatever the budget.
	unresolved := !graded
	if most := s.sweep.Criteria.Limits.Answer(points).LoadAtMost; graded && most != nil && *most > load*(1+precision) {
		load, unresolved = min(*most, (load+high)/2), true
	}
	// The error of a line grows with the distance from both ends.
	curved := share*(1-share)*width*width > 0.012 && (s.sized() || s.affordable(points, load) >= fewestRequests)
	return min(max(math.Round(load), low+1), high-1), high-low > 1 && width > 0.05 && (unresolved || curved)
}

// distinct says that a point between the bracket's ends could be told from both.
func (s search) distinct(b bracket) bool {
	low, lowErr, _ := s.usage(b.within)
	high, highErr, _ := s.usage(b.beyond)
	return high-low > 6*math.Hypot(lowErr, highErr)
}
