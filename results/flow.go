package results

import (
	"cmp"
	"math"
	"slices"

	"github.com/montanaflynn/stats"
)

// risingLatency is the drift from which an open loop's queue may be growing.
const risingLatency = 0.2

// flow counts what passed through a point's windows, which gives its rates.
type flow struct {
	// open holds the requests of the series being added, until its window is known.
	open    []span
	windows []Window

	seconds, completed, good, tokens float64
	tokensUnknown                    bool
	overloadedSeconds                float64
	scheduleSeconds, due, sent       float64
	wakeLag                          runningMean
}

type span struct {
	start, latency, sendLag float64
	tokens                  int32 // negative when unknown
	measured, ok, good      bool
}

func (f *flow) add(sample *Sample, good bool) {
	request := span{
		start: sample.Start, latency: sample.Latency, sendLag: sample.SendLag, tokens: -1,
		measured: sample.Phase == Measured, ok: sample.OK(), good: good,
	}
	if sample.OutputTokens != nil {
		request.tokens = int32(*sample.OutputTokens)
	}
	f.open = append(f.open, request)
}

// endWindow returns the latencies of the window's measured successes in order of start.
func (f *flow) endWindow(window Window) []float64 {
	requests := f.open
	f.open, f.windows = nil, append(f.windows, window)
	f.wakeLag.add(window.WakeLag)
	slices.SortFunc(requests, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var latencies []float64
	for _, request := range requests {
		if request.measured && request.ok {
			latencies = append(latencies, request.latency)
		}
	}
	weight := span.shareInside
	if window.OpenLoop {
		if f.countSchedule(requests, latencies, window) {
			f.overloadedSeconds += window.Close - window.Open
		}
		// Shares would count time spent in a growing queue as work done: 39% too much at twice the capacity.
		// That holds too where the window is too short to prove overload.
		if change, _ := drift(latencies); change != nil && *change >= risingLatency {
			weight = span.endsInside
		}
	}
	if window.Drains {
		for _, request := range requests {
			window.Close = max(window.Close, request.start+request.latency)
		}
		weight = func(span, Window) float64 { return 1 }
	}
	for _, request := range requests {
		if share := weight(request, window); request.ok && share > 0 {
			f.addSuccess(request, share)
		}
	}
	f.seconds += window.Close - window.Open
	return latencies
}

func (f *flow) addSuccess(request span, share float64) {
	f.completed += share
	if request.good {
		f.good += share
	}
	f.tokens += share * float64(request.tokens)
	f.tokensUnknown = f.tokensUnknown || request.tokens < 0
}

// countSchedule counts what was due and what was sent, and reports overload: latencies
// that rise, with a backlog that grew by more than chance would make it.
func (f *flow) countSchedule(requests []span, latencies []float64, window Window) (overloaded bool) {
	var due, ended float64
	for _, request := range requests {
		due += window.holds(request.start)
		f.sent += window.holds(request.start + request.sendLag)
		ended += request.endsInside(window)
	}
	length := window.Close - window.Open
	f.due, f.scheduleSeconds = f.due+due, f.scheduleSeconds+length
	change, beyondNoise := drift(latencies)
	if !beyondNoise || *change < risingLatency {
		return false
	}
	inFlight := due / length * *meanOf(latencies[:len(latencies)/2])
	// Uneven arrivals leave even a stable queue a backlog that grows as the root of their number.
	return due-ended > max(due/50, 1+math.Sqrt(inFlight)+unevenness(requests)*(2*math.Sqrt(inFlight)+math.Sqrt(due)))
}

// unevenness is the relative deviation of the gaps between starts: 0 if constant, 1 for Poisson.
func unevenness(requests []span) float64 {
	gaps := make([]float64, len(requests)-1)
	for i := range gaps {
		gaps[i] = requests[i+1].start - requests[i].start
	}
	deviation, _ := stats.StandardDeviation(gaps)
	return deviation / max(*meanOf(gaps), 1e-9)
}

// holds is 1 for a moment inside the window, and else 0.
func (w Window) holds(moment float64) float64 {
	if moment >= w.Open && moment < w.Close {
		return 1
	}
	return 0
}

func (s span) endsInside(window Window) float64 { return window.holds(s.start + s.latency) }

// shareInside counts a request that straddles an edge by its share of time inside.
func (s span) shareInside(window Window) float64 {
	if s.latency <= 0 {
		return window.holds(s.start)
	}
	return max(0, min(s.start+s.latency, window.Close)-max(s.start, window.Open)) / s.latency
}

func (f *flow) describe(point *Point) {
	point.Windows, point.Overloaded = slices.Clone(f.windows), f.overloadedSeconds > f.scheduleSeconds/2
	point.Throughput, point.Goodput = ratio(f.completed, f.seconds), ratio(f.good, f.seconds)
	point.OfferedRate, point.AchievedRate = ratio(f.due, f.scheduleSeconds), ratio(f.sent, f.scheduleSeconds)
	if !f.tokensUnknown {
		point.OutputTokensPerSecond = ratio(f.tokens, f.seconds)
	}
}
