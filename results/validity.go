package results

import (
	"cmp"
	"fmt"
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
		return fmt.Sprintf("this machine, not the server, was short of CPU: bench ran %.0f ms late on average", *point.ClientLag*1000)
	case point.Requests == 0 || len(point.Windows) > 0 && point.Throughput == nil && point.Failed == 0:
		return "no request was measured"
	case point.Failed == point.Requests || float64(point.Failed)/float64(point.Requests) > t.criteria.MaxFailureRate:
		return describeFailures(point.Failed, point.Requests, point.Errors, point.ErrorExamples)
	}
	return ""
}

// ClientAtFault reports that the machines that sent the load, or stopping them, made the point invalid, and not the server.
func (p *Point) ClientAtFault() bool {
	return p.Errors[ClassClient] > 0 || p.ClientTooSlow || p.CutShort || p.lostWorker() != ""
}

func (p *Point) lostWorker() string {
	for _, window := range p.Windows {
		if window.LostWorker != "" {
			return window.LostWorker
		}
	}
	return ""
}

// tooSlow is true for a lag that is both beyond what is allowed and large enough to move the latency.
func (t *Tally) tooSlow(p *Point) bool {
	const usualJitter = 0.010
	return p.ClientLag != nil && p.LatencyMean != nil && *p.ClientLag > max(cmp.Or(t.criteria.MaxClientLag, usualJitter), tolerance**p.LatencyMean)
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
