package results

import (
	"fmt"
	"math"
)

var littlesLaw = check{
	code: "littles_law",
	find: atPoints(func(r *Record, p *Point) (bool, values) {
		// Failed requests hold a worker without adding to throughput, so the law needs none.
		if !p.Valid || p.BatchSize == 0 || p.Failed > 0 || p.Throughput == nil || p.LatencyMean == nil || !r.decides(p) {
			return false, nil
		}
		inFlight := *p.Throughput * (*p.LatencyMean + p.ThinkMean)
		return math.Abs(inFlight/float64(p.BatchSize)-1) > tolerance, values{"in_flight": inFlight}
	}),
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("At %s throughput times mean latency is %.2f, which breaks Little's law: the window was too short, "+
			"or workers waited between requests. %s.", w.label(), w.Values["in_flight"], r.measureLonger())
	},
}
