package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/servebench/servebench/results"
)

// These arrivals hold no rate steady, so they give no throughput at the limit.
const (
	arrivalTrace = "trace"
	arrivalRamp  = "ramp"
)

// loadAxis is what rises from point to point: the batch size of a closed loop, or the rate of an open one.
type loadAxis struct {
	name, label string
	open        bool
}

var (
	byBatch = loadAxis{"batch size", "Batch size (requests in flight)", false}
	byRate  = loadAxis{"request rate", "Request rate (requests/s)", true}
	// byPhase is for tables alone: phases are in order of time, and make no curve.
	byPhase = loadAxis{name: "phase"}
)

const bySessions = "concurrent sessions"

// sessions is true where a batch size counts agent sessions.
func (r *run) sessions() bool { return r.Workload.Sessions > 0 }

func (r *run) nameOf(axis loadAxis) string {
	if r.sessions() && axis != byPhase {
		return bySessions
	}
	return axis.name
}

func (a loadAxis) points(r *run) []results.Point {
	switch a {
	case byPhase:
		return slices.Concat(r.Phases, r.Points())
	case byRate:
		return r.Rates
	}
	return r.Latencies
}

// position is a point's place on its axis. A ramp's figures belong to its mean rate, not to the one at its end.
func position(p *results.Point) float64 {
	if p.Arrival == arrivalRamp && known(p.OfferedRate) {
		return *p.OfferedRate
	}
	return p.Load()
}

// axis is that of the run's answer.
func (r *run) axis() loadAxis {
	if r.HasPhases() {
		return byPhase
	}
	if len(r.Latencies) == 0 && len(r.Rates) > 0 {
		return byRate
	}
	return byBatch
}

// allPoints holds each measured request once.
func (r *run) allPoints() []results.Point {
	if r.Overall != nil {
		return r.Points()
	}
	return slices.Concat(r.Latencies, r.Rates, r.Phases)
}

// rows are the points of a table on the answer's axis.
func (r *run) rows() []results.Point { return r.axis().points(r) }

// arrival is empty for a closed loop.
func (r *run) arrival() string {
	switch r.axis() {
	case byBatch:
		return ""
	case byPhase:
		return results.ArrivalPhases
	}
	return r.Rates[0].Arrival
}

func (r *run) holdsRate() bool {
	return !r.HasPhases() && r.arrival() != arrivalTrace && r.arrival() != arrivalRamp
}

// loadKind says how the requests were sent.
func (r *run) loadKind() string {
	switch arrival := r.arrival(); {
	case r.HasPhases():
		return "phases"
	case len(r.Points()) == 0:
		return ""
	case r.sessions():
		return "agent sessions"
	case r.axis() == byBatch:
		return "closed loop"
	case arrival == arrivalTrace:
		return "trace replay"
	case arrival == arrivalRamp:
		return "ramp"
	case arrival == "poisson":
		return "Poisson arrivals"
	default:
		return clean(cmp.Or(arrival, "scheduled")) + " arrivals"
	}
}

// loadOf is a point's phase, batch size or rate as a bare number.
func loadOf(p *results.Point) string {
	switch {
	case p.Phase > 0:
		return strconv.Itoa(p.Phase)
	case p.Arrival == results.ArrivalPhases:
		return "all"
	case p.Rate > 0:
		return significant(p.Rate, 4)
	}
	return strconv.Itoa(p.BatchSize)
}

// placeOf names points of one kind, as in "batch size 4, 8" or "2.5 requests/s".
func placeOf(points ...results.Point) string {
	loads := make([]string, len(points))
	for i := range points {
		loads[i] = loadOf(&points[i])
	}
	if points[0].Rate > 0 {
		return listed(loads) + " requests/s"
	}
	if points[0].Sessions {
		return listed(loads) + " session" + wordIf(len(points) > 1 || points[0].BatchSize > 1, "s")
	}
	return "batch size " + listed(loads)
}

// during is placeOf with its preposition, which differs for phases.
func during(points ...results.Point) string {
	switch {
	case points[0].Phase > 0:
		return "in " + phaseNumbers(points)
	case points[0].Arrival == results.ArrivalPhases:
		return "during the run"
	}
	return "at " + placeOf(points...)
}

// forReport returns copies of the points by rising load. One without successes loses its
// rates: their zeros would read as a slow server rather than as nothing to measure.
func forReport(points []results.Point) []results.Point {
	points = slices.SortedStableFunc(slices.Values(points), func(a, b results.Point) int { return cmp.Compare(a.Load(), b.Load()) })
	for i := range points {
		if p := &points[i]; withoutSuccess(*p) {
			p.Throughput, p.Goodput, p.Attainment, p.OutputTokensPerSecond, p.InputsPerSecond = nil, nil, nil, nil, nil
		}
	}
	return points
}

// withoutSuccess is false for a valid point whose counts were not recorded.
func withoutSuccess(p results.Point) bool { return !p.Valid && p.Failed >= p.Requests }

// orderNote gives the order in which a search first came to the points, unless that is the table's.
func orderNote(points []results.Point) string {
	if slices.ContainsFunc(points, func(p results.Point) bool { return len(p.Windows) == 0 }) {
		return ""
	}
	byTime := func(a, b results.Point) int { return a.Windows[0].Origin.Compare(b.Windows[0].Origin) }
	if slices.IsSortedFunc(points, byTime) {
		return ""
	}
	return fmt.Sprintf("Measured in the order of %s.", placeOf(slices.SortedStableFunc(slices.Values(points), byTime)...))
}

func pointsWhere(points []results.Point, keep func(results.Point) bool) []results.Point {
	return slices.DeleteFunc(slices.Clone(points), func(p results.Point) bool { return !keep(p) })
}
