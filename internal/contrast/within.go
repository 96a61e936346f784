package contrast

// What single runs tell of their own noise.

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/results"
)

// followsLatency reports a figure whose relative noise is that of the mean latency, or less.
func followsLatency(figure string) bool {
	m := results.Figure(figure).Metric()
	isRate := m.Unit == results.RequestsPerSecond || m.Unit == results.TokensPerSecond || m.Unit == results.InputsPerSecond
	return isRate || m.Name == results.MeanLatency || figure == TokensFigure
}

// noiseWithin is the noise of a figure's mean log ratio over the pairs; false if a side did not store it.
func noiseWithin(figure string, pairs []Pair) (noise, bool) {
	parts := make([]noise, len(pairs))
	for i, p := range pairs {
		part, known := p.noise(figure)
		if !known {
			return noise{}, false
		}
		parts[i] = noise{part.variance / float64(len(pairs)*len(pairs)), part.freedom}
	}
	return sum(parts...), true
}

func (p Pair) noise(figure string) (noise, bool) {
	// An open loop's rates follow its arrivals, and a conversation's its pauses.
	ownNoise := figure == "throughput" && (p.Baseline.Rate > 0 || p.Baseline.ThinkMean > 0) && p.Baseline.StdErr["throughput"] > 0 && p.Candidate.StdErr["throughput"] > 0
	if figure == string(results.TokensPerUser) {
		figure = "tpot_mean" // an inverse has the same relative noise
	}
	if followsLatency(figure) && !ownNoise {
		figure = string(results.MeanLatency)
		// Both runs sent the same lengths at the same times, and pairing takes out the noise that those cause.
		if ours, theirs := tenths(p.Baseline), tenths(p.Candidate); ours != nil && len(ours) == len(theirs) {
			e := paired(ours, theirs)
			return noise{e.StdErr * e.StdErr, e.Freedom}, true
		}
	}
	var sides []noise
	for _, point := range []*results.Point{p.Baseline, p.Candidate} {
		stdErr, known := point.StdErr[results.Figure(figure)]
		value := point.Figure(results.Figure(figure))
		if !known || value == nil || *value <= 0 {
			return noise{}, false
		}
		// It rests on ten groups of requests at most.
		sides = append(sides, noise{stdErr * stdErr / (*value * *value), float64(min(max(point.Timed()-1, 1), 9))})
	}
	return sum(sides...), true
}

// tenths gives a point's course, relative to its mean; nil if it has none.
func tenths(point *results.Point) (course []float64) {
	mean := stat.Mean(point.LatencyTenths, nil)
	if len(point.LatencyTenths) < 3 || mean <= 0 {
		return nil
	}
	for _, latency := range point.LatencyTenths {
		course = append(course, latency/mean)
	}
	return course
}

// driftWithin is how far two runs may differ with no change at all. It is twice what the servers' speeds
// moved inside the windows, beyond chance, since they also move between those.
func driftWithin(pairs []Pair) float64 {
	const standardErrors = 3.5
	var sure, total, variance float64
	for _, p := range pairs {
		for _, point := range []*results.Point{p.Baseline, p.Candidate} {
			course := tenths(point)
			switch {
			case point.Overloaded || point.Arrival == "ramp" || point.Arrival == "trace": // the load itself changes
			case course != nil:
				rise, stdErr := trend(course)
				if total, variance = total+rise, variance+stdErr*stdErr; math.Abs(rise) > standardErrors*stdErr {
					sure += math.Abs(rise)
				}
			case point.Drifting && point.LatencyDrift != nil:
				sure += 2 * math.Abs(*point.LatencyDrift)
			}
		}
	}
	// A slow drift shows only over all the points.
	if math.Abs(total) > (standardErrors-1)*math.Sqrt(variance) {
		return 2 * max(sure, math.Abs(total))
	}
	return 2 * sure
}

// trend is how much a fitted line rises over the whole course.
func trend(course []float64) (rise, stdErr float64) {
	n := float64(len(course))
	times := make([]float64, len(course))
	for i := range times {
		times[i] = float64(i) / n
	}
	start, rise := stat.LinearRegression(times, course, nil, false)
	var squares float64
	for i, value := range course {
		residual := value - start - rise*times[i]
		squares += residual * residual
	}
	return rise, math.Sqrt(squares / (n - 2) / (stat.Variance(times, nil) * (n - 1)))
}
