package results

import (
	"cmp"
	"math"
	"slices"
)

// ServerRange is where a figure would lie had the client always been prompt. Both ends are zero if it was not measured.
func (p *Point) ServerRange(name Figure) (low, high float64) {
	alone := p.BatchSize == 1
	p, name = p.Holder(name)
	value, e, m := p.Figure(name), p.ClientError, name.Metric()
	switch {
	case value == nil:
		return 0, 0
	case e == nil:
		return *value, *value
	case m.Timing != nil:
		shift := e.Delays[m.Timing.Key].at(m.Percentile)
		if m.Timing != tpot && shift <= usualDelay {
			shift = 0
		}
		// The time between two chunks also falls when the first is late.
		high = *value + onlyIf(m.Timing.PerToken, shift)
		// Waiting workers lighten the load on the others. A time is taken to grow no faster than the load does.
		return max(*value-shift, 0), high * (1 + onlyIf(!alone, e.Idle))
	case name == TokensPerUser:
		low, high = p.ServerRange(tpot.Figure(0))
		return 1 / high, 1 / max(low, math.SmallestNonzeroFloat32)
	case name == "ranking_mean":
		return max(*value-e.Delays[latency.Key].Mean, 0), *value
	case name == "attainment":
		return *value, *value + e.Missed
	case name == "goodput":
		return *value, (*value + e.Missed**cmp.Or(p.Throughput, value)) * (1 + e.Idle)
	case m.Better == Higher && m.Unit != Share || name == "in_flight":
		return *value, *value * (1 + e.Idle)
	}
	return *value, *value
}

// clientShare is how far the client may have moved a figure, as a share of it.
func (p *Point) clientShare(name Figure) float64 {
	value := p.Figure(name)
	low, high := p.ServerRange(name)
	if value == nil || *value <= 0 {
		// Late reads can bring the median gap to zero, and late sends the goodput.
		return onlyIf(high > 0, 1)
	}
	return max(*value-low, high-*value) / *value
}

// ClientMoved reports a figure that must not be shown as the server's without a mark.
func (p *Point) ClientMoved(name Figure) bool { return p.clientShare(name) > tolerance }

// ClientHid reports a time between tokens that is missing because they came in bursts, which late reads may have made.
func (p *Point) ClientHid(name Figure) bool {
	p, name = p.Holder(name)
	timing := name.Metric().Timing
	perToken := timing != nil && timing.PerToken || name == TokensPerUser
	return perToken && p.Figure(name) == nil && p.Marks[MarkHeld] > 0 && p.ClientMoved(ttft.Figure(0))
}

// movedFigures lists those that the client moved: the throughput, then means, then percentiles.
func (p *Point) movedFigures() []Figure {
	names := []Figure{Throughput}
	for _, percentile := range storedStatistics {
		for _, timing := range Timings() {
			names = append(names, timing.Figure(percentile))
		}
	}
	return slices.DeleteFunc(names, func(name Figure) bool { return !p.ClientMoved(name) })
}

// AnswerRange is Point.ServerRange for a throughput that is read off the points at these limits.
func (r *Record) AnswerRange(limits Limits, value float64) (low, high float64) {
	points := usablePoints(r.Points())
	if !slices.ContainsFunc(points, func(p Point) bool { return p.ClientError != nil }) {
		return value, value
	}
	answer := limits.Answer(points)
	var share float64
	for i := range points {
		switch p := &points[i]; {
		case answer.AtLeast != nil && p.Served() == *answer.AtLeast:
			return value, value * (1 + p.clientShare(Throughput))
		case answer.Load() > 0 && isNear(points, i, answer.Load()):
			for name := range limits {
				share = max(share, p.clientShare(name), p.clientShare(Throughput))
			}
		}
	}
	return value / (1 + share), value * (1 + share)
}

// ClientMovedAnswer is Point.ClientMoved for the throughput within the limits.
func (r *Record) ClientMovedAnswer() bool {
	if r.SLO == nil {
		return false
	}
	_, high := r.AnswerRange(r.SLO.All(), 1)
	return high > 1+tolerance
}
