package results

// decides is false for a point that only showed a search the way, whose noise harms no answer.
func (r *Record) decides(point *Point) bool {
	if !r.Setup.Search || r.SLO == nil {
		return true
	}
	if found := crossings(usablePoints(r.Points()), r.SLO.All()); len(found) > 0 {
		return !point.Overloaded && (point.Load() == found[0].low.Load() || point.Load() == found[0].high.Load())
	}
	return r.SLO.AtLeast == nil || point.Throughput != nil && point.served() == *r.SLO.AtLeast
}

var severalCrossings = check{
	code: "several_crossings",
	find: func(r *Record) []Warning {
		return warningIf(len(crossings(usablePoints(r.Latencies), headlineLimits)) > 1 ||
			r.SLO != nil && len(crossings(usablePoints(r.Points()), r.SLO.All())) > 1, nil)
	},
	word: func(r *Record, _ Warning) string {
		return "The figures cross the limit more than once; the answer is the first crossing. " + r.measureLonger() + " to lower the noise."
	},
}
