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
	values = sortedCopy(values)
	return spread{meanOf(values), percentile(values, 50), percentile(values, 90), percentile(values, 99)}
}

func sortedCopy(values []float64) []float64 {
	values = slices.Clone(values)
	slices.Sort(values)
	return values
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
