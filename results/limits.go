package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Limits gives the most seconds allowed for figures of the timings. They must all hold together.
type Limits map[Figure]float64

// String lists the limits, as in "3.7 s" for the mean latency or "3.7 s and ttft_p99 0.5 s".
func (l Limits) String() string {
	var parts []string
	for _, figure := range slices.Sorted(maps.Keys(l)) {
		parts = append(parts, strings.TrimPrefix(fmt.Sprintf("%s %g s", figure, l[figure]), string(MeanLatency)+" "))
	}
	return strings.Join(parts, " and ")
}

// Usage is the largest share of its limit that any of the point's figures takes, with its
// standard error: the point is within the limits up to 1. ok is false if a figure is missing.
func (l Limits) Usage(point *Point) (usage, stdErr float64, ok bool) {
	for _, figure := range slices.Sorted(maps.Keys(l)) {
		value := point.Figure(figure)
		if value == nil {
			return 0, 0, false
		}
		if share := *value / l[figure]; share >= usage {
			usage, stdErr = share, point.StdErr[figure]/l[figure]
		}
	}
	return usage, stdErr, true
}

// keptBy reports a valid point that kept up with its load within every limit.
func (l Limits) keptBy(point *Point) bool {
	usage, _, measured := l.Usage(point)
	return point.Valid && !point.Overloaded && measured && usage <= 1
}

// LeastRequests is how many requests it takes to bound the highest percentile among the
// limits: with that many, the slowest lies beyond it 95% of the time.
func (l Limits) LeastRequests() int {
	least := 1
	for figure := range l {
		least = max(least, figure.RequestsToBound())
	}
	return least
}

// perRequest holds the limits that a request must keep to count towards goodput.
type perRequest struct {
	// These are the tightest limit on each timing; zero means none.
	latency, ttft, tpot float64
	// itl has the limits by percentile. A reply has many gaps, so each applies to that figure of its own.
	itl map[float64]float64
}

func (l Limits) perRequest() perRequest {
	tightest, onGaps := map[*Timing]float64{}, map[float64]float64{}
	for figure, limit := range l {
		m := figure.Metric()
		tightest[m.Timing] = min(cmp.Or(tightest[m.Timing], limit), limit)
		if m.Timing == itl {
			onGaps[m.Percentile] = limit
		}
	}
	return perRequest{tightest[latency], tightest[ttft], tightest[tpot], onGaps}
}

func (p perRequest) keptBy(sample *Sample) bool {
	return (p.latency == 0 || sample.Latency <= p.latency) &&
		(p.ttft == 0 || sample.TTFT != nil && *sample.TTFT <= p.ttft) &&
		(p.tpot == 0 || !sample.hidesTPOT() && (len(sample.TPOT) == 0 || slices.Max(sample.TPOT) <= p.tpot)) &&
		(len(p.itl) == 0 || p.keptByGaps(sample))
}

func (p perRequest) keptByGaps(sample *Sample) bool {
	if len(sample.GapsMicros) == 0 {
		return !sample.hidesTPOT()
	}
	seconds := make([]float64, len(sample.GapsMicros))
	for i, gap := range sample.GapsMicros {
		seconds[i] = float64(gap) / 1e6
	}
	own := statisticsOf(seconds)
	for percentile, limit := range p.itl {
		if *own(percentile) > limit {
			return false
		}
	}
	return true
}
