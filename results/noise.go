package results

import (
	"math"
	"slices"

	"github.com/montanaflynn/stats"
)

// slowWaves is how many of a series' slowest swings tell the error of its mean.
const slowWaves = 8

// standardError estimates the error of the mean of values, which are in order of time. Requests that share a
// server are correlated, and servers drift, so it takes the larger of the usual estimate and the one from the
// series' slowest swings. Of those it leaves out what follows the gaps between arrivals, if there are any:
// the rate that a point really had is known, and so is no error.
func standardError(values, gaps []float64) *float64 {
	if len(values) < 2 {
		return nil
	}
	estimate := independentError(values)
	if len(values) >= 2*slowWaves {
		waves, freedom := swings(values), float64(slowWaves)
		if len(gaps) >= 2*slowWaves {
			if arrivals := swings(gaps); math.Sqrt(dot(arrivals, arrivals)) > 1e-6**meanOf(gaps) {
				waves, freedom = without(waves, arrivals), freedom-1
				// Near its capacity a queue swings so slowly that only the slowest waves show it.
				estimate = max(estimate, math.Sqrt(dot(waves[:3], waves[:3])/3*slowWaves/freedom))
			}
		}
		estimate = max(estimate, math.Sqrt(dot(waves, waves)/freedom))
	}
	return &estimate
}

// swings are a series' slowest cosine components, each of which has the variance of its mean.
func swings(values []float64) []float64 {
	const mostBlocks = 128
	blocks, mean := min(len(values), mostBlocks), *meanOf(values)
	waves := make([]float64, slowWaves)
	for block := range blocks {
		from, to := block*len(values)/blocks, (block+1)*len(values)/blocks
		share := (*meanOf(values[from:to]) - mean) * float64(to-from) / float64(len(values))
		for k := range waves {
			waves[k] += math.Sqrt2 * share * math.Cos(math.Pi*float64(k+1)*float64(from+to)/float64(2*len(values)))
		}
	}
	return waves
}

// percentileError finds the error of the share of values beyond the percentile, and then how far the percentile moves with that share.
func percentileError(values, gaps []float64, p, limit float64) *float64 {
	if len(values) < 2 {
		return nil
	}
	sorted := sortedCopy(values)
	level, beyond := *percentile(sorted, p), make([]float64, len(values))
	for i, value := range values {
		if value > level {
			beyond[i] = 100
		}
	}
	independent := math.Sqrt(p * (100 - p) / float64(len(values)))
	ranks := max(*standardError(beyond, gaps), independent)
	// A swing of the server moves all values alike, and so brings no far cliff among them any nearer.
	low, high := max(p-2*independent, 1e-9), min(p+2*independent, 100)
	slope := (*percentile(sorted, high) - *percentile(sorted, low)) / (high - low)
	// A cliff that holds the limit does count, as when a pause hits about that share of the requests.
	within, _ := slices.BinarySearch(sorted, limit)
	if distance := math.Abs(100*float64(within)/float64(len(values)) - p); distance < 2.5*ranks && 0 < within && within < len(values) {
		slope = max(slope, math.Abs(limit-level)/max(distance, independent))
	}
	return new(ranks * slope)
}

func independentError(values []float64) float64 {
	variance, _ := stats.SampleVariance(values)
	return math.Sqrt(variance / float64(len(values)))
}

// typical is the geometric mean with its relative error. A few slow requests move it little, so it shows a change of speed soonest.
func typical(latencies []float64) (mean, relativeError float64) {
	if len(latencies) < 2 {
		return 0, 0
	}
	logs := make([]float64, len(latencies))
	for i, latency := range latencies {
		logs[i] = math.Log(max(latency, 1e-9))
	}
	return math.Exp(*meanOf(logs)), *standardError(logs, nil)
}

// drift compares the halves of latencies, which are in order of time. A few noisy
// requests differ by 5% by chance, so the difference must also pass three times its error.
func drift(latencies []float64) (change *float64, beyondNoise bool) {
	if len(latencies) < 4 {
		return nil, false
	}
	first, second := latencies[:len(latencies)/2], latencies[len(latencies)/2:]
	difference := *meanOf(second) - *meanOf(first)
	change = ratio(difference, *meanOf(first))
	noise := math.Hypot(independentError(first), independentError(second))
	return change, change != nil && math.Abs(*change) > tolerance && math.Abs(difference) > 3*noise
}
