package profiles

import (
	"cmp"
	"slices"
	"time"

	"github.com/servebench/servebench/results"
)

// expected guesses a request's duration under a load, along the line through the two
// nearest points. It is zero when there is nothing to go by.
func (m *meter) expected(load float64) time.Duration {
	known := slices.DeleteFunc(m.points(), func(p results.Point) bool { return p.LatencyMean == nil || p.Overloaded })
	idle := results.Point{LatencyMean: new(m.sweep.Expected.Seconds())}
	if !m.sweep.openLoop() {
		idle.BatchSize = 1
	}
	if m.sweep.Expected > 0 && (len(known) == 0 || known[0].Load() > idle.Load()) {
		known = slices.Insert(known, 0, idle)
	}
	switch len(known) {
	case 0:
		return 0
	case 1:
		return seconds(*known[0].LatencyMean)
	}
	upper := 1
	for upper < len(known)-1 && known[upper].Load() < load {
		upper++
	}
	low, high := known[upper-1], known[upper]
	guess := *low.LatencyMean + (*high.LatencyMean-*low.LatencyMean)*(load-low.Load())/(high.Load()-low.Load())
	// Two near and noisy points may draw any slope; latency at most grows with the load itself.
	ceiling := max(*low.LatencyMean, *high.LatencyMean) * max(load/high.Load(), 1)
	return seconds(min(max(guess, min(*low.LatencyMean, *high.LatencyMean)), ceiling))
}

// forecast returns an estimator of the time left in a window and in those after it.
func (m *meter) forecast(next step) func(*recording) time.Duration {
	var after time.Duration
	for _, load := range next.later {
		after += m.takes(load, next.size, m.expected(load))
	}
	started, guess := time.Now(), m.expected(next.load)
	return func(r *recording) time.Duration {
		latency := r.meanLatency(guess)
		if latency == 0 || next.relay != nil {
			return 0
		}
		left := m.takes(next.load, next.size, latency) - m.subject.Clock.Of(time.Since(started))
		if done := r.progress.Done; done > 0 && next.size.requests > 0 && !m.sweep.openLoop() {
			left = seconds(latency.Seconds() * float64(next.size.requests-done) / next.load)
		}
		return max(left, 0) + after
	}
}

// takes is a window's length, with its warm-up of two requests' time and its cool-down of one.
func (m *meter) takes(load float64, size windowSize, latency time.Duration) time.Duration {
	if len(m.sweep.Phases) > 0 {
		return m.warmUp(load) + size.duration + latency
	}
	overhead, perSecond := 3*latency+*cmp.Or(m.sweep.GivenWarmUp, new(time.Duration)), load
	if !m.sweep.openLoop() {
		overhead += time.Duration(m.sweep.Turns) * m.sweep.think()
		perSecond = load / max((latency+m.sweep.think()).Seconds(), 1e-9)
	}
	if load == 1 && !m.sweep.openLoop() || len(m.sweep.Trace) > 0 {
		overhead = latency
	}
	return overhead + size.duration + seconds(float64(size.requests)/perSecond)
}
