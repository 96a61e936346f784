package history

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// leastNoise keeps rounded or identical values from making every difference certain.
	leastNoise = 0.001
	// outlierAt is in standard deviations.
	outlierAt  = 3.5
	neighbours = 11
)

// observation is a run's index in its series and the logarithm of its value.
type observation struct {
	run int
	y   float64
}

// roughNoise is a standard deviation that neither outliers nor steps move.
func roughNoise(all []observation) float64 {
	jumps := make([]float64, len(all)-1)
	for i := range jumps {
		jumps[i] = math.Abs(all[i+1].y - all[i].y)
	}
	// The median of few jumps may be far too small, so it is widened for them.
	return max(leastNoise, (1+4/float64(len(jumps)))*median(jumps)/(math.Sqrt2*distuv.UnitNormal.Quantile(0.75)))
}

// withoutOutliers drops a run far from its neighbours' median, unless it is one of a streak that agrees.
// An outlier's y is its distance from that median.
func withoutOutliers(all []observation) (kept, outliers []observation) {
	limit := outlierAt * roughNoise(all)
	ys := make([]float64, len(all))
	for i, o := range all {
		ys[i] = o.y
	}
	near := make([]float64, min(neighbours, len(all)))
	for i, o := range all {
		copy(near, ys[min(max(i-neighbours/2, 0), len(all)-len(near)):])
		usual := median(near)
		apart := math.Abs(o.y-usual) > limit
		for first := max(0, i-shortestLevel+1); apart && first <= min(i, len(all)-shortestLevel); first++ {
			low, high := slices.Min(ys[first:first+shortestLevel]), slices.Max(ys[first:first+shortestLevel])
			apart = high-low > limit || low < usual+limit/2 && high > usual-limit/2
		}
		if apart {
			outliers = append(outliers, observation{o.run, o.y - usual})
		} else {
			kept = append(kept, o)
		}
	}
	return kept, outliers
}

// noiseOf estimates the standard deviation from successive differences, steps aside.
func noiseOf(kept []observation) (sigma, degrees float64) {
	limit := outlierAt * math.Sqrt2 * roughNoise(kept)
	var squares, count float64
	for i := 1; i < len(kept); i++ {
		if jump := kept[i].y - kept[i-1].y; math.Abs(jump) <= limit {
			squares, count = squares+jump*jump, count+1
		}
	}
	// Neighbouring differences share a run, which costs a third of the degrees of freedom.
	return max(leastNoise, math.Sqrt(squares/(2*count))), 2 * count * count / (3*count - 1)
}

// median sorts its argument.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
