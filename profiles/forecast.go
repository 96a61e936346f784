package profiles

import (
	"slices"
	"time"

	"github.com/servebench/servebench/results"
)

// expected guesses a request's duration at a batch size, along the line through the
// two nearest points. It is zero when there is nothing to go by.
func (m *meter) expected(batchSize int) time.Duration {
	known := slices.DeleteFunc(m.points(), func(p results.Point) bool { return p.LatencyMean == nil })
	if m.sweep.Expected > 0 && (len(known) == 0 || known[0].BatchSize > 1) {
		known = slices.Insert(known, 0, results.Point{BatchSize: 1, LatencyMean: new(m.sweep.Expected.Seconds())})
	}
	switch len(known) {
	case 0:
		return 0
	case 1:
		return seconds(*known[0].LatencyMean)
	}
	upper := 1
	for upper < len(known)-1 && known[upper].BatchSize < batchSize {
		upper++
	}
	low, high := known[upper-1], known[upper]
	slope := (*high.LatencyMean - *low.LatencyMean) / float64(high.BatchSize-low.BatchSize)
	guess := *low.LatencyMean + slope*float64(batchSize-low.BatchSize)
	return seconds(max(guess, min(*low.LatencyMean, *high.LatencyMean)))
}

// forecast returns an estimator of the time left in a window and in those after it.
func (m *meter) forecast(batchSize int, size windowSize, later []int) func(*recording) time.Duration {
	var after time.Duration
	for _, next := range later {
		after += size.takes(next, m.expected(next))
	}
	started, guess := time.Now(), m.expected(batchSize)
	return func(r *recording) time.Duration {
		latency := r.meanLatency(guess)
		if latency == 0 {
			return 0
		}
		left := size.takes(batchSize, latency) - time.Since(started)
		if done := r.progress.Done; done > 0 && size.requests > 0 {
			left = latency * time.Duration(size.requests-done) / time.Duration(batchSize)
		}
		return max(left, 0) + after
	}
}

// takes is a window's length with its warm-up (the stagger, then one request) and its cool-down.
func (w windowSize) takes(batchSize int, latency time.Duration) time.Duration {
	overhead := 3 * latency
	if batchSize == 1 {
		overhead = latency
	}
	return overhead + w.duration + latency*time.Duration(w.requests)/time.Duration(batchSize)
}
