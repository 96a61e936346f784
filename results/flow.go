package results

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/io/spill"
)

// flow counts what passed through a point's windows, which gives its rates.
type flow struct {
	// open holds the requests of the series being added, until its window is known.
	open    spill.List[span]
	windows []Window
	// successes counts the measured ones in those windows.
	successes int

	seconds float64
	// byShare counts a request across an edge by its share of time inside, and byEnd by where it ended.
	byShare, byEnd work
	// busy sums the time that successes spent inside the windows, and queued the part of it before they were sent.
	busy, queued float64
	backlog      backlog
	wakeLag      runningMean
}

type span struct {
	start, latency, sendLag, queued   float64
	tokens                            int32 // negative when unknown
	inputs                            int32
	measured, ok, good, timed, unsent bool
}

// work sums successes.
type work struct {
	completed, good, tokens, inputs float64
	generates, tokensUnknown        bool
}

func (w *work) add(request span, share float64) {
	if !request.ok || share <= 0 {
		return
	}
	w.completed += share
	if request.good {
		w.good += share
	}
	if w.inputs += share * float64(request.inputs); request.inputs > 0 {
		return
	}
	w.generates = true
	w.tokens += share * float64(request.tokens)
	w.tokensUnknown = w.tokensUnknown || request.tokens < 0
}

func (f *flow) add(sample *Sample, good bool) {
	request := span{
		start: sample.Start, latency: sample.Latency, sendLag: sample.SendLag, tokens: -1, inputs: int32(sample.Inputs),
		measured: sample.Phase == Measured, ok: sample.OK(), good: good,
		queued: sample.Queued, timed: sample.Timed(), unsent: sample.Unsent(),
	}
	if sample.OutputTokens != nil {
		request.tokens = int32(*sample.OutputTokens)
	}
	f.open.Append(request)
}

// endWindow takes the latencies of all measured successes, and puts those of this window in order of start.
func (f *flow) endWindow(window Window, all *numbers) {
	requests := f.open.SortedFunc(func(a, b span) int { return cmp.Compare(a.start, b.start) })
	defer requests.Clear()
	f.open.Clear()
	all.Truncate(f.successes)
	for request := range requests.All() {
		if request.measured && request.timed {
			all.Append(request.latency)
		}
	}
	latencies := columnOf(all).part(f.successes, all.Len())
	f.successes = all.Len()
	window.Successes = latencies.len()
	window.Typical, window.TypicalError = typical(latencies)
	f.windows = append(f.windows, window)
	weight := max(window.Close, 1e-9)
	f.wakeLag.sum, f.wakeLag.count = f.wakeLag.sum+weight*window.WakeLag, f.wakeLag.count+weight
	if window.OpenLoop {
		f.backlog.add(requests, latencies, window)
	}
	for request := range requests.All() {
		share, ended := request.shareInside(window), request.endsInside(window)
		if window.Drains {
			share, ended, window.Close = 1, 1, max(window.Close, request.start+request.latency)
		}
		f.byShare.add(request, share)
		f.byEnd.add(request, ended)
		if request.ok {
			f.busy += share * request.latency
			f.queued += span{start: request.start, latency: request.queued}.shareInside(window) * request.queued
		}
	}
	f.seconds += window.Close - window.Open
}

// Covers reports a moment from the window's opening to its close.
func (w Window) Covers(moment time.Time) bool { return w.holds(moment.Sub(w.Origin).Seconds()) == 1 }

// holds is 1 for a moment inside the window, and else 0.
func (w Window) holds(moment float64) float64 {
	if moment >= w.Open && moment < w.Close {
		return 1
	}
	return 0
}

// startsInside allows for rounding, and for a worker that sends a moment after the last phase admitted it.
func (w Window) startsInside(sample *Sample) bool {
	return sample.Start+1e-9 >= w.Open && (w.Last || sample.Start+1e-9 < w.Close)
}

func (s span) endsInside(window Window) float64 { return window.holds(s.start + s.latency) }

// shareInside counts a request that straddles an edge by its share of time inside.
func (s span) shareInside(window Window) float64 {
	if s.latency <= 0 {
		return window.holds(s.start)
	}
	return max(0, min(s.start+s.latency, window.Close)-max(s.start, window.Open)) / s.latency
}

// describe needs the point's mean latency and its error.
func (f *flow) describe(point *Point) {
	done := f.byShare
	if f.backlog.swamped() || len(f.windows) > 0 && f.windows[0].Part {
		done = f.byEnd
	}
	point.Windows, point.Overloaded = slices.Clone(f.windows), f.backlog.overloaded()
	point.Throughput, point.Goodput, point.InFlight = ratio(done.completed, f.seconds), ratio(done.good, f.seconds), ratio(max(f.busy-f.queued, 0), f.seconds)
	point.OfferedRate, point.AchievedRate = ratio(f.backlog.due, f.backlog.seconds), ratio(f.backlog.sent, f.backlog.seconds)
	if cleared := ratio(f.backlog.cleared, f.backlog.clearing); point.Overloaded && cleared != nil && point.Throughput != nil {
		point.Capacity = new(max(*cleared, *point.Throughput))
	}
	if done.inputs > 0 {
		point.InputsPerSecond = ratio(done.inputs, f.seconds)
	}
	if !done.tokensUnknown && (done.generates || done.inputs == 0) {
		point.OutputTokensPerSecond = ratio(done.tokens, f.seconds)
	}
	stdErr, known := point.StdErr[MeanLatency]
	if !known || done.completed == 0 || point.Throughput == nil || *point.LatencyMean == 0 {
		return
	}
	// A closed loop's throughput errs as its latency does. An open loop's is set by its schedule, but for the requests across the edges.
	relative := stdErr / *point.LatencyMean
	if point.OfferedRate != nil {
		relative = math.Sqrt(f.busy/f.seconds*float64(len(f.windows))) / done.completed
		point.StdErr[OfferedRate] = *point.OfferedRate * f.backlog.unevenness() / math.Sqrt(max(f.backlog.due, 1))
	}
	point.StdErr[Throughput] = relative * *point.Throughput
}
