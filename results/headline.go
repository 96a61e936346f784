package results

import "math"

// HeadlineLatency is the mean latency, in seconds, at which throughput_3p7s is read. It is also the default limit.
const HeadlineLatency = 3.7

// headline follows the platform's rule: the batch size at 3.7 s, over 3.7 s, to two decimals.
func (r *Record) headline() *float64 {
	points := usablePoints(r.Latencies)
	found := headlineCrossings(points)
	if len(found) == 0 {
		return nil
	}
	size := found[0]
	f := newFit(Limits{MeanLatency: HeadlineLatency}, points, nil, 0)
	// Most of a search's points are too small to stand alone.
	if r.Setup.Search {
		best, _ := f.sample()
		size = min(max(best.reach, points[0].Load()), points[len(points)-1].Load())
	}
	cycle := HeadlineLatency + f.along(size, (*Point).pause)
	return new(math.Round(100*f.along(size, (*Point).productive)*size/cycle) / 100)
}

// headlineCrossings lists the batch sizes at which straight lines between the points meet 3.7 s.
func headlineCrossings(points []Point) (sizes []float64) {
	for i, high := range points {
		low := points[max(i-1, 0)]
		from, to := *low.LatencyMean-HeadlineLatency, *high.LatencyMean-HeadlineLatency
		if to == 0 {
			sizes = append(sizes, high.Load())
		} else if from*to < 0 {
			sizes = append(sizes, low.Load()+from/(from-to)*(high.Load()-low.Load()))
		}
	}
	return sizes
}

// productive is the share of a closed loop's time that failed requests did not take.
func (p *Point) productive() float64 {
	if p.Failed == 0 && !p.impatient() {
		return 1
	}
	share := *p.Throughput * (*p.LatencyMean + p.pause()) / p.Load()
	if p.impatient() {
		return share // hanging up on slow replies may free more time than it wastes
	}
	return min(share, 1)
}
