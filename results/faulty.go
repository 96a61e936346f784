package results

import (
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

// Faulty returns the first invalid point that counts against the run, or nil. A search goes past its answer
// on purpose. A point that fails there does not count if the server only turned load away, or was
// already beyond its limits. Nor does a stray failure among a point's few requests, if the whole search had few enough.
func (r *Record) Faulty() *Point {
	points := r.Points()
	for i := range points {
		if point := &points[i]; !point.Valid && !r.Excused(point) {
			return point
		}
	}
	return nil
}

// Excused reports an invalid point that does not count against the run; see Faulty.
func (r *Record) Excused(point *Point) bool {
	if !r.Setup.Search || r.SLO == nil || point.ClientAtFault() || point.Failed == 0 || point.EndedSweep {
		return false
	}
	all := Point{MaxFailureRate: point.MaxFailureRate}
	for _, p := range r.Points() {
		all.countFailuresOf(&p)
	}
	if !point.SurelyFails() && float64(all.Failed) <= point.MaxFailureRate*float64(all.Requests) && all.failingClass() == nil {
		return true
	}
	limits := r.SLO.All()
	at := slices.IndexFunc(r.Points(), func(p Point) bool { return p.Load() == point.Load() })
	below, above := r.Points()[:at], r.Points()[at+1:]
	within := func(p Point) bool { return limits.keptBy(&p) }
	beyond := func(p Point) bool { return p.Valid && !limits.keptBy(&p) }
	if !slices.ContainsFunc(below, within) {
		return false
	}
	if !r.servedAfter(point) {
		return false
	}
	mostly := func(class ErrorClass) bool { return 10*point.Errors[class] >= 9*point.Failed }
	return mostly(ClassRateLimited) || !slices.ContainsFunc(above, within) && (mostly(ClassTimeout) || slices.ContainsFunc(below, beyond))
}

// servedAfter tells a server that could not take a point's load from one that broke for good.
func (r *Record) servedAfter(point *Point) bool {
	latest := Latest(r.Points())
	return latest != nil && latest.Load() != point.Load() && latest.Windows[len(latest.Windows)-1].Successes > 0
}

// Latest is the point that was measured last; nil if none has a window.
func Latest(points []Point) (latest *Point) {
	began := func(p *Point) time.Time { return p.Windows[len(p.Windows)-1].Origin }
	for i := range points {
		if p := &points[i]; len(p.Windows) > 0 && (latest == nil || began(p).After(began(latest))) {
			latest = p
		}
	}
	return latest
}

// FailuresBind reports that the points from some load upwards, taken together, surely fail too often. Until
// then a small point's failure may be a stray one. The points are in order of load.
func FailuresBind(points []Point) bool {
	var pooled Point
	for _, p := range slices.Backward(points) {
		if !p.ClientAtFault() {
			pooled.countFailuresOf(&p)
		}
		if pooled.MaxFailureRate = p.MaxFailureRate; p.SurelyFails() || p.refused() && pooled.SurelyFails() {
			return true
		}
	}
	return false
}

// SurelyFails reports more failures than a server that keeps to the allowed share would have by chance.
func (p *Point) SurelyFails() bool {
	beyondChance := func(part Point) bool {
		return part.Failed > 0 && distuv.Binomial{N: float64(part.Requests), P: p.MaxFailureRate}.Survival(float64(part.Failed-1)) < 0.001
	}
	return p.refused() && (p.MaxFailureRate == 0 || p.Failed == p.Requests || beyondChance(*p) || slices.ContainsFunc(p.Classes, beyondChance))
}
