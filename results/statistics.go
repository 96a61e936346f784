package results

import (
	"math"
	"slices"

	"github.com/HdrHistogram/hdrhistogram-go"
	"github.com/montanaflynn/stats"
)

// spread holds the four figures that a Point gives for each timing.
type spread struct{ mean, p50, p90, p99 *float64 }

func (s spread) figures() (mean, p50, p90, p99 *float64) { return s.mean, s.p50, s.p90, s.p99 }

func spreadOf(values []float64) spread {
	values = slices.Clone(values)
	slices.Sort(values)
	return spread{meanOf(values), percentile(values, 50), percentile(values, 90), percentile(values, 99)}
}

// percentile interpolates linearly at (n-1)p, as NumPy does by default.
func percentile(values []float64, p float64) *float64 {
	return orNil(stats.Percentile(values, p))
}

func meanOf(values []float64) *float64 { return orNil(stats.Mean(values)) }

// orNil turns the only error that stats gives here, that of no input, into "not measured".
func orNil(value float64, err error) *float64 {
	if err != nil {
		return nil
	}
	return &value
}

func ratio(part, whole float64) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(part / whole)
}

// standardError estimates the error of the mean of values, which are in order of time.
// Requests that share a server are correlated, so it takes the larger of the usual
// estimate and the one from the means of consecutive groups.
func standardError(values []float64) *float64 {
	const groups, leastPerGroup = 10, 2
	if len(values) < 2 {
		return nil
	}
	estimate := independentError(values)
	if len(values) >= groups*leastPerGroup {
		means := make([]float64, groups)
		for g := range means {
			means[g] = *meanOf(values[g*len(values)/groups : (g+1)*len(values)/groups])
		}
		estimate = max(estimate, independentError(means))
	}
	return &estimate
}

// percentileError is half the distance between the order statistics one standard error
// of rank to either side, widened as much as correlation widens the error of the mean.
func percentileError(values []float64, p float64) *float64 {
	ofMean := standardError(values)
	if ofMean == nil {
		return nil
	}
	ranks := math.Sqrt(p * (100 - p) / float64(len(values)))
	low, high := max(p-ranks, 1e-9), min(p+ranks, 100)
	estimate := (*percentile(values, high) - *percentile(values, low)) * ranks / (high - low)
	if independent := independentError(values); independent > 0 {
		estimate *= *ofMean / independent
	}
	return &estimate
}

func independentError(values []float64) float64 {
	variance, _ := stats.SampleVariance(values)
	return math.Sqrt(variance / float64(len(values)))
}

// maxGapMicros is an hour; a longer gap is counted as that.
const maxGapMicros = 3600e6

// gapPool holds any number of gaps between chunks in constant memory, to three digits.
type gapPool struct {
	histogram *hdrhistogram.Histogram
	sumMicros float64
}

func (g *gapPool) add(gapsMicros []int64) {
	if g.histogram == nil && len(gapsMicros) > 0 {
		g.histogram = hdrhistogram.New(1, maxGapMicros, 3)
	}
	for _, gap := range gapsMicros {
		gap = min(max(gap, 0), maxGapMicros)
		_ = g.histogram.RecordValue(gap) // in range, so it cannot fail
		g.sumMicros += float64(gap)
	}
}

func (g *gapPool) spread() spread {
	if g.histogram == nil {
		return spread{}
	}
	count := float64(g.histogram.TotalCount())
	ranked := func(rank float64) float64 {
		return float64(g.histogram.ValueAtQuantile(100*min(rank+1, count)/count)) / 1e6
	}
	at := func(p float64) *float64 {
		rank, share := math.Modf((count - 1) * p)
		return new(ranked(rank)*(1-share) + ranked(rank+1)*share)
	}
	return spread{new(g.sumMicros / count / 1e6), at(0.5), at(0.9), at(0.99)}
}
