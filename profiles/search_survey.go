package profiles

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/servebench/servebench/results"
)

const (
	// mostGrowth is the most that one step multiplies the load by.
	mostGrowth = 4
	// mostSessionGrowth is less, since too many sessions push each other out of the cache, and take long to warm.
	mostSessionGrowth = 2
	// mostOffset is how far from the answer, as a share, requests still tell about as much as they would at it.
	mostOffset = 0.12
	// mostLaggedVisits to one load show that the client is too slow for it.
	mostLaggedVisits = 4
)

// survey is what a search knows, and says which load it should visit next. It reads no clock.
type survey struct {
	sweep  Sweep
	points []results.Point
	answer results.SLO
	// awaited holds the loads whose latest visit is not in their point yet.
	awaited []float64
}

// usage is the share of its limits that a point takes; infinite where only "beyond" is known.
func (s survey) usage(point *results.Point) (usage, stdErr float64) {
	usage, stdErr, measured := s.sweep.Criteria.Limits.Usage(point)
	if !measured || !point.Valid || point.Overloaded {
		return math.Inf(1), 0
	}
	return usage, stdErr
}

func (s survey) within() []results.Point {
	return slices.DeleteFunc(slices.Clone(s.points), func(p results.Point) bool {
		usage, _ := s.usage(&p)
		return usage > 1
	})
}

func (s survey) surelyWithin(point *results.Point) bool {
	usage, stdErr := s.usage(point)
	return usage+2*stdErr < 1
}

func (s survey) surelyBeyond(point *results.Point) bool {
	usage, stdErr := s.usage(point)
	return point.SurelyFails() || (point.Valid || point.Failed == 0) && math.Log(usage) > 3*stdErr/usage
}

// wall is the invalid point above the highest valid one, or nil.
func (s survey) wall() (wall *results.Point) {
	for i := len(s.points) - 1; i >= 0 && !s.points[i].Valid; i-- {
		wall = &s.points[i]
	}
	return wall
}

// isProbe reports a load above all that were served, whose failure need not mean that the server broke.
func (s survey) isProbe(load float64) bool {
	return len(s.within()) > 0 && !slices.ContainsFunc(s.points, func(p results.Point) bool { return p.Valid && p.Load() >= load })
}

// wanted lists the loads worth a visit, the best first; none if more could not help.
func (s survey) wanted(previous float64) []float64 {
	wall := s.wall()
	lagged := slices.IndexFunc(s.points, func(p results.Point) bool { return p.ClientAtFault() })
	// A point without requests of some class is neither within its limits nor beyond them.
	lacking := slices.IndexFunc(s.points, func(p results.Point) bool { return !p.Overloaded && s.sweep.Criteria.Limits.Lacks(&p) })
	switch {
	case len(s.points) == 0:
		return []float64{s.firstLoad()}
	case lagged >= 0 && s.points[lagged].ClientTooSlow && len(s.points[lagged].Windows) < mostLaggedVisits:
		return []float64{s.points[lagged].Load()} // one hiccup of this machine outweighs a few requests, but not many
	case lagged >= 0:
		return nil
	case len(s.within()) > 0 && !s.sweep.sized() && slices.ContainsFunc(s.points, func(p results.Point) bool { return p.Load() == previous && p.Failed == p.Requests }):
		return []float64{s.best().Load()} // shows whether the server is still alive
	case lacking >= 0 && slices.Contains(s.awaited, s.points[lacking].Load()):
		return nil // its latest visit may hold some
	case lacking >= 0:
		return []float64{s.points[lacking].Load()}
	case s.answer.Throughput != nil:
		return s.deciding(previous)
	case s.answer.AtLeast == nil:
		return s.lowest()
	case wall != nil:
		top := s.points[slices.IndexFunc(s.points, func(p results.Point) bool { return p.Load() == wall.Load() })-1].Load()
		between := s.round(math.Sqrt(top * wall.Load()))
		if !wall.SurelyFails() {
			return []float64{wall.Load(), between}
		}
		return []float64{between}
	}
	if higher, found := s.higher(); found {
		return []float64{higher}
	}
	top, best := &s.points[len(s.points)-1], s.best()
	if best.Requests < top.Requests {
		return []float64{best.Load(), top.Load()}
	}
	return []float64{top.Load(), best.Load()}
}

// round gives a whole batch size, or a rate of three digits.
func (s survey) round(load float64) float64 {
	if !s.sweep.openLoop() {
		return math.Round(load)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(load, 'g', 3, 64), 64)
	return rounded
}

// firstLoad is one request in flight.
func (s survey) firstLoad() float64 {
	switch {
	case s.sweep.Expected <= 0:
		return 1
	case s.sweep.openLoop():
		return s.round(1 / s.sweep.Expected.Seconds())
	}
	return min(math.Floor(1+s.sweep.think().Seconds()/s.sweep.Expected.Seconds()), s.ceiling())
}

// lowest is for a search that has found no load within the limits.
func (s survey) lowest() []float64 {
	first, top := &s.points[0], &s.points[len(s.points)-1]
	_, _, measured := s.sweep.Criteria.Limits.Usage(first)
	// A slow request or two may put a small point over a limit. A queue also delays its median.
	queues := first.LatencyP50 != nil && *first.LatencyP50 > 1.25*s.sweep.Expected.Seconds()
	switch {
	case first.Valid && !measured:
		return nil
	case s.sweep.openLoop() && first.Load() > s.firstLoad()/5 && first.Failed < first.Requests && (queues || s.surelyBeyond(first) || len(s.points) > 2):
		return []float64{s.round(first.Load() / 2)} // requests still overlap
	case !s.sweep.openLoop() && first.Load() > 1:
		return []float64{math.Ceil(first.Load() / mostGrowth)}
	case s.surelyBeyond(first):
		return nil
	case len(s.points) < 3 && top.Valid && !s.surelyBeyond(top) && top.Load()*2 <= s.ceiling():
		return []float64{s.round(top.Load() * 2)} // which shows the truth sooner
	}
	return []float64{first.Load()}
}

// ceiling is the highest load that may be tried.
func (s survey) ceiling() float64 {
	most := float64(s.sweep.MaxBatchSize)
	if !s.sweep.openLoop() {
		return most
	}
	for _, p := range slices.Backward(s.points) {
		if p.Valid && !p.Overloaded && p.LatencyMean != nil {
			return max(most / *p.LatencyMean, p.Load())
		}
	}
	return math.Inf(1)
}

// higher aims a little past the limit, along the line from a point well below the highest.
func (s survey) higher() (load float64, found bool) {
	if !s.points[len(s.points)-1].Valid {
		return 0, false
	}
	last := &s.points[len(s.points)-1]
	base := &s.points[max(slices.IndexFunc(s.points, func(p results.Point) bool { return p.Load() > last.Load()/2 })-1, 0)]
	now, _ := s.usage(last)
	before, _ := s.usage(base)
	// A figure grows at most in step with a closed loop's load, so this much is surely needed.
	least, most := last.Load()/now, last.Load()*mostGrowth
	if s.sweep.Sessions {
		most = last.Load() * mostSessionGrowth
	}
	rise, left := now-before, 1-now
	if s.sweep.openLoop() {
		// Times shoot up near capacity, where it is their reciprocal that runs straight. A backlog is slow to drain.
		if rise, left, least, most = 1/before-1/now, 1/now-1, 0, last.Load()*2; last.Load()**last.LatencyMean < 2 && now < 0.5 {
			most = last.Load() * 2.5
		}
	}
	load = most
	if rise > 0 && !math.IsInf(rise, 0) {
		load = 1.03 * (last.Load() + left*(last.Load()-base.Load())/rise)
	}
	load = min(max(load, least, 1.15*last.Load()), most)
	if !s.sweep.openLoop() {
		return min(math.Ceil(load), s.ceiling()), last.Load() < s.ceiling()
	}
	return s.round(min(load, s.ceiling())), s.ceiling() > last.Load()*1.1
}

// best is the point within the limits that served most.
func (s survey) best() *results.Point {
	return new(slices.MaxFunc(s.within(), func(a, b results.Point) int { return cmp.Compare(a.Served(), b.Served()) }))
}

func (s survey) largest() *results.Point {
	return new(slices.MaxFunc(s.points, func(a, b results.Point) int { return cmp.Compare(a.Requests, b.Requests) }))
}

// doubtful is a point with too few requests for what hangs on it, or nil: one that holds the answer
// above the curve, or that ends the rise with failures or a backlog that may be chance.
func (s survey) doubtful() *results.Point {
	if best := s.best(); best.Served() >= *s.answer.Throughput && 2*best.Requests < s.largest().Requests {
		return best
	}
	if wall := s.wall(); wall != nil && !wall.SurelyFails() && s.answer.Binding == results.BoundByFailures && !s.sweep.openLoop() {
		return wall
	}
	// More requests will bring a stray failure's share down to what a valid point may have.
	for i, p := range s.points {
		if p.Valid && p.InvalidReason != "" && math.Abs(math.Log(p.Load()/s.answer.Load())) < mostOffset {
			return &s.points[i]
		}
	}
	// One pause of the server passes for an overload in a short visit.
	i := slices.IndexFunc(s.points, func(p results.Point) bool { return p.Overloaded })
	if i > 0 && len(s.points[i].Windows) == 1 && s.points[i].Load() < 1.5*s.answer.Load() && s.points[i-1].Load() == s.best().Load() {
		return &s.points[i]
	}
	return nil
}

// deciding gives a load on either side of the answer. The side that was not visited last comes first.
// While the noise is wider than the step between them, both may be the same: a change of load costs requests.
func (s survey) deciding(previous float64) []float64 {
	least := *s.answer.LoadAtLeast
	if s.answer.BindingClass != "" && s.answer.Binding == results.BoundByFailures && s.sweep.openLoop() {
		// Few requests of one class leave every lower rate in doubt, and a far lower one brings them too slowly.
		least = max(least, s.answer.Load()*2/3)
	}
	loads := []float64{s.beside(least), s.beside(min(*s.answer.LoadAtMost, max(s.ceiling(), s.answer.Load())))}
	if wall := s.wall(); wall != nil && wall.SurelyFails() && loads[1] >= wall.Load() {
		loads[1] = loads[0]
	}
	if previous <= s.answer.Load() {
		slices.Reverse(loads)
	}
	// Should the highest load end up just within the limits, nothing would bound the answer from above.
	if top := &s.points[len(s.points)-1]; !s.sweep.openLoop() && s.answer.Load() > 0.97*top.Load() && !s.surelyBeyond(top) {
		if higher, found := s.higher(); found && !slices.Contains(s.awaited, higher) {
			loads = slices.Insert(loads, 0, higher)
		}
	}
	if point := s.doubtful(); point != nil && !slices.Contains(s.awaited, point.Load()) {
		loads = slices.Insert(loads, 0, point.Load())
	}
	return loads
}

// beside picks a load between the answer and one end of its interval.
func (s survey) beside(end float64) float64 {
	answer, largest := s.answer.Load(), s.largest()
	offset := math.Log(end/answer) / 2
	// Random arrivals make a visit's own rate stray from the one asked for, so nearer rates are no different.
	near := min(max(math.Log(*s.answer.LoadAtMost / *s.answer.LoadAtLeast)/4, 0.012, largest.StdErr[results.OfferedRate]/largest.Load()), mostOffset)
	// Doubt that comes from noise is best met at the answer. Any more comes from the curve's shape, which shows only further out.
	_, noise := s.usage(largest)
	untried := s.sweep.openLoop() && offset > 0 && !slices.ContainsFunc(s.points, func(p results.Point) bool {
		return p.Valid && !p.Overloaded && p.Served() > *s.answer.Throughput
	})
	if math.Abs(offset) < 5*noise && !untried {
		offset = min(max(offset, -mostOffset/2), mostOffset/2)
	} else if math.Abs(offset) > mostOffset/2 {
		near = min(near, math.Abs(offset)/2)
	}
	load := s.round(answer * math.Exp(offset))
	if !s.sweep.openLoop() && end < answer {
		load = max(min(load, math.Floor(answer)), 1)
	} else if !s.sweep.openLoop() {
		load = max(load, math.Ceil(answer))
	}
	return s.measuredNear(load, near)
}

// measuredNear prefers the largest point within a distance, so that a search's points are few and each is seen at several times.
func (s survey) measuredNear(wanted, distance float64) float64 {
	load, most := wanted, 0
	for _, p := range s.points {
		if math.Abs(math.Log(p.Load()/wanted)) < distance && p.Requests > most && !p.SurelyFails() && !p.Overloaded {
			load, most = p.Load(), p.Requests
		}
	}
	return load
}

// closingIn reports that a load will stay among the deciding ones.
func (s survey) closingIn(load float64) bool {
	// A long visit to a rate that nothing has served yet might flood the server.
	if s.sweep.openLoop() && !slices.ContainsFunc(s.points, func(p results.Point) bool { return p.Valid && p.Served()*1.2 > load }) {
		return false
	}
	if s.answer.Throughput == nil {
		return slices.ContainsFunc(s.points, func(p results.Point) bool { return p.Load() == load })
	}
	near := math.Abs(math.Log(load/s.answer.Load())) < 1.5*mostOffset
	if !s.sweep.openLoop() { // a closed loop piles up no backlog
		doubtful := s.doubtful()
		near = near || math.Abs(load-s.answer.Load()) <= 1 || doubtful != nil && doubtful.Valid && doubtful.Load() == load
	}
	return near && (*s.answer.LoadAtMost < 1.5**s.answer.LoadAtLeast || s.answer.Requests > results.SureRequests/2)
}

// precise reports an answer, or a bound at the largest load, that needs no more requests.
func (s survey) precise() bool {
	precision := max(cmp.Or(s.sweep.Precision, DefaultPrecision), 1.001*results.LeastDoubt)
	if s.answer.Requests < max(results.SureRequests, 2*s.sweep.Criteria.LeastRequests()) {
		return false
	}
	if ends := s.answer.Interval; ends != nil {
		// An overloaded point bounds the throughput's interval, and yet a rate below it may be untried.
		untried := s.sweep.openLoop() && *s.answer.LoadAtMost > (1+2*precision)*s.answer.Load()
		// Of sessions, the answer is their number.
		untried = untried || s.sweep.Sessions && *s.answer.LoadAtMost-*s.answer.LoadAtLeast > max(2*precision*s.answer.Load(), 1)
		return (ends[1]-ends[0])/2 <= precision**s.answer.Throughput && s.doubtful() == nil && !untried
	}
	if _, mayRise := s.higher(); s.answer.AtLeast == nil || mayRise || s.wall() != nil {
		return false
	}
	return 2*s.best().StdErr[results.Throughput] <= precision**s.answer.AtLeast && s.surelyWithin(&s.points[len(s.points)-1])
}

// visitsNear counts the windows within a factor of two of the answer, or of the largest load.
func (s survey) visitsNear() (visits int) {
	load := cmp.Or(s.answer.Load(), s.points[len(s.points)-1].Load())
	for _, p := range s.points {
		if p.Load() >= load/2 && p.Load() <= 2*load {
			visits += len(p.Windows)
		}
	}
	return visits
}

// around is the valid load on either side of the answer, or else the one nearest to a limit.
func (s survey) around() (loads []float64) {
	valid := slices.DeleteFunc(slices.Clone(s.points), func(p results.Point) bool { return !p.Valid })
	above := 0
	if s.answer.AtLeast != nil {
		above = len(valid)
	}
	for above < len(valid) && valid[above].Load() <= s.answer.Load() {
		above++
	}
	for _, p := range valid[max(above-1, 0):min(above+1, len(valid))] {
		loads = append(loads, p.Load())
	}
	return loads
}
