package results

import (
	"math"
	"sort"
)

// slowWaves is how many of a series' slowest swings tell the error of its mean.
const slowWaves = 8

// standardError estimates the error of the mean of two or more values, which are in order of time. Requests that share a
// server are correlated, and servers drift, so it takes the larger of the usual estimate and the one from the
// series' slowest swings. Of those it leaves out what follows the gaps between arrivals, if there are any:
// the rate that a point really had is known, and so is no error.
func standardError(values, gaps column) float64 {
	return max(values.independentError(), swingError(values, gaps))
}

// swingError is zero for too few values.
func swingError(values, gaps column) (estimate float64) {
	if values.len() >= 2*slowWaves {
		waves, freedom := swings(values), float64(slowWaves)
		if gaps.len() >= 2*slowWaves {
			if arrivals := swings(gaps); math.Sqrt(dot(arrivals, arrivals)) > 1e-6*gaps.mean() {
				waves, freedom = without(waves, arrivals), freedom-1
				// Near its capacity a queue swings so slowly that only the slowest waves show it.
				estimate = max(estimate, math.Sqrt(dot(waves[:3], waves[:3])/3*slowWaves/freedom))
			}
		}
		estimate = max(estimate, math.Sqrt(dot(waves, waves)/freedom))
	}
	return estimate
}

// swings are a series' slowest cosine components, each of which has the variance of its mean.
func swings(values column) []float64 {
	const mostBlocks = 128
	blocks, mean := min(values.len(), mostBlocks), values.mean()
	waves := make([]float64, slowWaves)
	for block := range blocks {
		from, to := block*values.len()/blocks, (block+1)*values.len()/blocks
		share := (values.part(from, to).mean() - mean) * float64(to-from) / float64(values.len())
		for k := range waves {
			waves[k] += math.Sqrt2 * share * math.Cos(math.Pi*float64(k+1)*float64(from+to)/float64(2*values.len()))
		}
	}
	return waves
}

// percentileError finds the error of the share of values beyond the percentile, and then how far the percentile moves with that share.
func percentileError(values, gaps column, sorted *numbers, p, limit float64) float64 {
	level, beyond := percentile(sorted, p), values
	beyond.change = func(value float64) float64 {
		if value > level {
			return 100
		}
		return 0
	}
	independent := math.Sqrt(p * (100 - p) / float64(values.len()))
	ranks := max(standardError(beyond, gaps), independent)
	// A swing of the server moves all values alike, and so brings no far cliff among them any nearer.
	low, high := max(p-2*independent, 1e-9), min(p+2*independent, 100)
	slope := (percentile(sorted, high) - percentile(sorted, low)) / (high - low)
	// A cliff that holds the limit does count, as when a pause hits about that share of the requests.
	within := sort.Search(sorted.Len(), func(rank int) bool { return sorted.At(rank) >= limit })
	if distance := math.Abs(100*float64(within)/float64(values.len()) - p); distance < 2.5*ranks && 0 < within && within < values.len() {
		slope = max(slope, math.Abs(limit-level)/max(distance, independent))
	}
	return ranks * slope
}

// typical is the geometric mean with its relative error. A few slow requests move it little, so it shows a change of speed soonest.
func typical(latencies column) (mean, relativeError float64) {
	if latencies.len() < 2 {
		return 0, 0
	}
	logs := latencies
	logs.change = func(latency float64) float64 { return math.Log(max(latency, 1e-9)) }
	return math.Exp(logs.mean()), standardError(logs, column{})
}

// drift compares the halves of latencies, which are in order of time. A few noisy
// requests differ by 5% by chance, so the difference must also pass three times its error.
func drift(latencies column) (change *float64, beyondNoise bool) {
	if latencies.len() < 4 {
		return nil, false
	}
	first, second := latencies.halves()
	difference := second.mean() - first.mean()
	change = ratio(difference, first.mean())
	noise := math.Hypot(first.independentError(), second.independentError())
	return change, change != nil && math.Abs(*change) > tolerance && math.Abs(difference) > 3*noise
}
