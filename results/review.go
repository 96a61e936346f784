package results

import "fmt"

// tolerance is how far a self-check may be off before it earns a warning.
const tolerance = 0.05

// atPoints makes a check's search from a test of one point.
func atPoints(test func(*Record, *Point) (found bool, v values)) func(*Record) []Warning {
	return func(r *Record) (warnings []Warning) {
		for _, point := range r.Points() {
			if found, v := test(r, &point); found {
				warnings = append(warnings, warningAt(&point, v))
			}
		}
		return warnings
	}
}

var invalidPoint = check{
	code: "invalid_point",
	find: atPoints(func(r *Record, p *Point) (bool, values) { return !p.Valid && !r.Excused(p), nil }),
	word: func(r *Record, w Warning) string {
		point := r.pointOf(w)
		if r.Overall != nil {
			return fmt.Sprintf("The run is invalid: %s. %s", point.InvalidReason, r.remedyFor(point))
		}
		return fmt.Sprintf("The point at %s is invalid, so the result leaves it out: %s. %s", w.label(), point.InvalidReason, r.remedyFor(point))
	},
}

var overloadedPoint = check{
	code: "overloaded",
	find: atPoints(func(r *Record, p *Point) (bool, values) {
		if !p.Valid || !p.Overloaded || p.Throughput == nil || !r.decides(p) {
			return false, nil
		}
		return true, values{"throughput": *p.Throughput}
	}),
	word: func(_ *Record, w Warning) string {
		return fmt.Sprintf("%s the server is overloaded: it finished %.3g requests/s and its backlog kept growing, so the latencies depend on "+
			"how long the point ran. Lower the rate.", w.point().opening(), w.Values["throughput"])
	},
}

var driftingPoint = check{
	code: "drift",
	find: atPoints(func(r *Record, p *Point) (bool, values) {
		if !p.Valid || p.Overloaded || !p.Drifting || p.LatencyDrift == nil || !p.steady() || p.Sessions || r.Setup.Search && (len(p.Windows) > 1 || wanders(r.Points())) || !r.decides(p) {
			return false, nil
		}
		return true, values{"change": *p.LatencyDrift}
	}),
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("%s the mean latency changed by %+.0f%% between the halves of the window, so the server was not steady: it is near "+
			"its capacity or has other work. %s.", w.point().opening(), w.Values["change"]*100, r.measureLonger())
	},
}
