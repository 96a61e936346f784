package results

import (
	"math"

	"github.com/servebench/servebench/internal/io/spill"
)

// backlog holds an open loop's arrivals against its completions, over all its windows.
type backlog struct {
	seconds, due, sent, ended float64
	// paused counts those due during each window's longest wait for a completion.
	paused float64
	// found sums the requests that each window found in flight.
	found float64
	// rise sums the seconds by which latencies grew through each window, and latency is their mean.
	rise    float64
	latency runningMean
	// gaps are those between the measured starts.
	gaps numbers
	// cleared counts the successes that ended in so many seconds from each window's opening, up to the last few.
	cleared, clearing float64
}

// add takes a window's requests and the latencies of its measured successes, both in order of start.
func (b *backlog) add(requests *spill.List[span], latencies column, window Window) {
	b.seconds += window.Close - window.Open
	var ends numbers
	defer ends.Clear()
	var previous span
	for request := range requests.All() {
		if end := request.start + request.latency - window.Open; request.ok && end > 0 {
			ends.Append(end)
		}
		b.due += window.holds(request.start)
		b.sent += onlyIf(!request.unsent, window.holds(request.start+request.queued+request.sendLag))
		b.ended += request.endsInside(window)
		if request.start < window.Open && request.start+request.latency >= window.Open {
			b.found++
		}
		if previous.measured {
			b.gaps.Append(request.start - previous.start)
		}
		previous = request
	}
	sortedEnds := spill.Sorted(&ends)
	defer sortedEnds.Clear()
	pause := longestPause(sortedEnds, window)
	for request := range requests.All() {
		b.paused += pause.holds(request.start)
	}
	if ends.Len() > 0 {
		b.cleared += 0.9 * float64(ends.Len())
		b.clearing += percentile(sortedEnds, 90)
	}
	for latency := range latencies.all() {
		b.latency.add(latency)
	}
	if first, second := latencies.halves(); first.len() > 1 {
		b.rise += 2 * (second.mean() - first.mean())
	}
}

// longestPause is the longest stretch of a window without an end, up to half of it. Ends count from its opening, and are sorted.
func longestPause(ends *numbers, window Window) (pause Window) {
	length, last := window.Close-window.Open, 0.0
	reach := func(end float64) {
		if end = min(end, length); end-last > pause.Close-pause.Open {
			pause = Window{Open: window.Open + last, Close: window.Open + end}
		}
		last = end
	}
	for end := range ends.All() {
		reach(end)
	}
	reach(length)
	pause.Close = min(pause.Close, pause.Open+length/2)
	return pause
}

// grew reports that fewer requests ended than came, and that the later ones waited for it. A server
// that is only filling up after a short warm-up does the first alone.
func (b *backlog) grew() bool {
	excess := b.due - b.ended
	return excess > b.due/50 && 3*b.rise*b.ended > excess*b.seconds || b.ended == 0 && b.rise > b.seconds/3
}

// overloaded reports a backlog that grew by more than chance, or a pause of the server, would make it.
func (b *backlog) overloaded() bool {
	if !b.grew() {
		return false
	}
	// The number in flight scatters by its root. Uneven arrivals leave even a stable queue a backlog that grows as the root of their number.
	scatter := math.Sqrt(min(b.found, b.due/2))
	return b.due-b.ended-b.paused > 1+scatter+b.unevenness()*(2*scatter+math.Sqrt(b.due))
}

// unevenness is the relative deviation of the gaps: 0 for constant arrivals, and 1 for Poisson's.
func (b *backlog) unevenness() float64 {
	gaps := columnOf(&b.gaps)
	if gaps.len() < 2 {
		return 0
	}
	return math.Sqrt(gaps.squares()/float64(gaps.len())) / max(gaps.mean(), 1e-9)
}

// swamped says that shares of time would count waiting in a growing queue as work done: 39% too much at twice
// the capacity. That holds too where the windows are too short to prove overload.
func (b *backlog) swamped() bool {
	return b.overloaded() || b.grew() && b.due-b.ended > b.due/20 && b.rise > 0.3*b.latency.orZero()
}
