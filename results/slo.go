package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// headlineLimit is the mean latency behind throughput_3p7s.
const headlineLimit = 3.7

func (r *Record) deriveAnswers() {
	slices.SortStableFunc(r.Latencies, func(a, b Point) int { return cmp.Compare(a.BatchSize, b.BatchSize) })
	r.Throughput3p7s = nil
	if exact := answerAt(r.Latencies, headlineLimit).Throughput; exact != nil {
		r.Throughput3p7s = new(math.Round(*exact*100) / 100)
	}
	if r.SLO != nil && r.SLO.Limit > 0 {
		r.SLO = new(answerAt(r.Latencies, r.SLO.Limit))
	}
}

// answerAt interpolates the batch size at which the mean latency reaches the limit.
// By Little's law the throughput there is that batch size over the limit;
// interpolating the throughputs would cut the corner of a concave curve.
func answerAt(points []Point, limit float64) SLO {
	answer := SLO{Limit: limit}
	usable := usablePoints(points)
	found := crossings(usable, limit)
	switch {
	case len(found) > 0:
		answer.BatchSize, answer.Throughput = new(found[0]), new(found[0]/limit)
	case len(points) == 0:
		answer.Reason = "no point was measured"
	case len(usable) == 0:
		answer.Reason = "no point was valid"
	case *usable[0].LatencyMean > limit:
		answer.Reason = fmt.Sprintf("the mean latency is already %.3g s at batch size %d, over the limit of %g s",
			*usable[0].LatencyMean, usable[0].BatchSize, limit)
	default:
		best := slices.MaxFunc(usable, func(a, b Point) int { return cmp.Compare(*a.Throughput, *b.Throughput) })
		answer.AtLeast = new(*best.Throughput)
		answer.Reason = fmt.Sprintf("every valid point, up to batch size %d, is within the limit of %g s",
			usable[len(usable)-1].BatchSize, limit)
	}
	return answer
}

func usablePoints(points []Point) []Point {
	return slices.DeleteFunc(slices.Clone(points), func(p Point) bool {
		return !p.Valid || p.LatencyMean == nil || p.Throughput == nil
	})
}

// crossings lists every batch size at which the line through the means meets the limit.
func crossings(usable []Point, limit float64) []float64 {
	var found []float64
	for i, point := range usable {
		mean := *point.LatencyMean
		if mean == limit {
			found = append(found, float64(point.BatchSize))
		} else if i > 0 {
			before := usable[i-1]
			if (*before.LatencyMean-limit)*(mean-limit) < 0 {
				share := (limit - *before.LatencyMean) / (mean - *before.LatencyMean)
				found = append(found, float64(before.BatchSize)+share*float64(point.BatchSize-before.BatchSize))
			}
		}
	}
	return found
}
