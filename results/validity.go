package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

func (t *Tally) invalidReason(point *Point) string {
	switch {
	case point.CutShort:
		return fmt.Sprintf("it was cut short after %.1f s", t.flow.seconds)
	case point.lostWorker() != "":
		return "part of the load is missing: " + point.lostWorker()
	case point.Errors[ClassClient] > 0:
		return "this machine, not the server, could not send every request: " + point.ErrorExamples[ClassClient]
	case point.ClientTooSlow:
		return "this machine, not the server, was short of CPU: " + t.tooSlow(point)
	case point.impatient() && point.Timed()+point.Failed == 0:
		return "no request was timed, since all were chosen to hang up; measure more, or lower the share of --cancel (sweep.cancel)"
	case point.Requests == 0 || len(point.Windows) > 0 && point.Throughput == nil && point.Failed == 0:
		return "no request was measured"
	case point.failingClass() != nil && (point.failingClass().Failed == point.Failed || !t.failsTooOften(point.Failed, point.Requests)):
		return point.describeClassFailures()
	case t.failsTooOften(point.Failed, point.Requests):
		return describeFailures(point.Failed, point.Requests, point.Errors, point.ErrorExamples)
	}
	return ""
}

// ClientAtFault reports that the machines that sent the load, or stopping them, made the point invalid, and not the server.
func (p *Point) ClientAtFault() bool {
	return p.Errors[ClassClient] > 0 || p.ClientTooSlow || p.CutShort || p.lostWorker() != "" || p.lostItsNumbers()
}

func (p *Point) lostWorker() string {
	for _, window := range p.Windows {
		if window.LostWorker != "" {
			return window.LostWorker
		}
	}
	return ""
}

// tooSlow says how this machine's lag keeps the point from speaking for the server, or "" if it does not.
// A figure that it moved without deciding anything is only marked.
func (t *Tally) tooSlow(p *Point) string {
	if p.ClientLag == nil {
		return ""
	}
	c, longest := &t.client, *cmp.Or(p.SendLagP99, new(0.0))
	for _, window := range p.Windows {
		longest = max(longest, window.LongestStall)
	}
	if allowed := t.criteria.MaxClientLag; allowed > 0 && *p.ClientLag <= allowed {
		return ""
	}
	taken := c.busy/float64(p.Requests+p.Cancelled) - p.ThinkMean
	// A request that timed out during a stall may have been answered.
	ours := c.lateFailures + int(onlyIf(2*longest >= c.timeouts.orZero(), c.timeouts.count))
	low, _ := p.ServerRange(MeanLatency)
	lost := max(*cmp.Or(p.LatencyMean, &low)-low, c.idle/float64(p.Requests))
	switch {
	case t.failsTooOften(p.Failed, p.Requests) && (!t.failsTooOften(p.Failed-ours, p.Requests) || *p.ClientLag > tolerance*max(taken, HeadlineLatency)):
		return fmt.Sprintf("bench ran up to %s late, which may be why %d of %d requests failed", secondsText(max(longest, *p.ClientLag)), p.Failed, p.Requests)
	case p.Overloaded && longest >= max(LeastStall.Seconds(), 2*tolerance*taken):
		return fmt.Sprintf("bench sent requests up to %s late and then all at once, which may be why the backlog grew", secondsText(longest))
	case lost > tolerance*max(taken, HeadlineLatency):
		return fmt.Sprintf("bench held each request up by %s on average", secondsText(lost))
	}
	for _, name := range slices.Sorted(maps.Keys(t.criteria.Limits)) {
		if p.ClientHid(name) {
			return "bench read the tokens too late to measure the " + name.Metric().Label
		}
		limit := t.criteria.Limits[name]
		if low, high := p.ServerRange(name); p.ClientMoved(name) && low <= limit && limit < high {
			return fmt.Sprintf("the server's own %s lies between %s and %s, on either side of its limit", name.Metric().Label, secondsText(low), secondsText(high))
		}
	}
	return ""
}

func (t *Tally) failsTooOften(failed, requests int) bool {
	return failed == requests-t.untimed && failed > 0 || failed == requests || float64(failed)/float64(requests) > t.criteria.MaxFailureRate
}

// stall is the longest stop of this process, unless the user allows it or it is too short to move a timing.
// Whatever was in flight is charged up to all of it, so the mean lag of a long window says nothing of the percentiles.
func (t *Tally) stall(p *Point) (longest float64) {
	for _, window := range p.Windows {
		longest = max(longest, window.LongestStall)
	}
	if shortest := cmp.Or(p.TTFTMean, p.LatencyMean); shortest == nil || longest <= max(t.criteria.MaxClientLag, tolerance**shortest) {
		return 0
	}
	return longest
}
