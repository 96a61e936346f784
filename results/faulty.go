package results

import "slices"

// Faulty returns the first invalid point that counts against the run, or nil. A search goes past its answer
// on purpose. A point that fails there does not count if the server only turned load away, or was
// already beyond its limits.
func (r *Record) Faulty() *Point {
	points := r.Points()
	for i := range points {
		if point := &points[i]; !point.Valid && !r.excused(point, points[:i], points[i+1:]) {
			return point
		}
	}
	return nil
}

func (r *Record) excused(point *Point, below, above []Point) bool {
	if !r.Setup.Search || r.SLO == nil || point.ClientAtFault() || point.Failed == 0 {
		return false
	}
	limits := r.SLO.All()
	within := func(p Point) bool { return limits.keptBy(&p) }
	beyond := func(p Point) bool { return p.Valid && !limits.keptBy(&p) }
	if !slices.ContainsFunc(below, within) {
		return false
	}
	turnedAway := 10*(point.Errors[ClassRateLimited]+point.Errors[ClassTimeout]) >= 9*point.Failed
	return turnedAway || slices.ContainsFunc(below, beyond) && !slices.ContainsFunc(above, within)
}
