package results

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
)

// SLO is the throughput at the chosen limits.
type SLO struct {
	// Limit is the mean latency allowed; zero if only Limits apply.
	Limit float64 `json:"limit,omitempty"`
	// Limits holds those on other figures, and Binding names the one that was reached first.
	Limits  Limits `json:"limits,omitempty"`
	Binding Figure `json:"binding,omitempty"`
	// Throughput, and BatchSize or Rate, are interpolated and not rounded. Where they are nil, Reason says why.
	Throughput *float64 `json:"throughput"`
	BatchSize  *float64 `json:"batch_size"`
	Rate       *float64 `json:"rate,omitempty"`
	// Interval holds the ends of a 95% interval for Throughput. It covers the noise of the two
	// points around the limit, and LoadAtMost. Next to an overloaded point it runs from the
	// last rate that held to the server's capacity.
	Interval *[2]float64 `json:"interval,omitempty"`
	// LoadAtMost is how far the load at the limit could be, where the curve may bend between those points.
	LoadAtMost *float64 `json:"load_at_most,omitempty"`
	// Steady is false when the server's speed changed during the run by more than chance; nil if the run cannot tell.
	Steady *bool `json:"steady,omitempty"`
	// Goodput is the part of Throughput whose requests each met every limit.
	Goodput *float64 `json:"goodput,omitempty"`
	// AtLeast is the best throughput within the limits, when no measured figure passed one.
	AtLeast *float64 `json:"at_least,omitempty"`
	Reason  string   `json:"reason,omitempty"`
}

// All returns Limits together with the one on mean latency.
func (s *SLO) All() Limits {
	all := Limits{}
	if maps.Copy(all, s.Limits); s.Limit > 0 {
		all[MeanLatency] = s.Limit
	}
	return all
}

// HeadlineLatency is the mean latency, in seconds, at which throughput_3p7s is read. It is also the default limit.
const HeadlineLatency = 3.7

var headlineLimits = Limits{MeanLatency: HeadlineLatency}

func (r *Record) deriveAnswers() {
	for _, points := range [][]Point{r.Latencies, r.Rates} {
		slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.Load(), b.Load()) })
	}
	r.Throughput3p7s = nil
	if exact := headlineLimits.Answer(r.Latencies).Throughput; exact != nil {
		r.Throughput3p7s = new(math.Round(*exact*100) / 100)
	}
	if r.SLO != nil && len(r.SLO.All()) > 0 {
		r.SLO = new(r.SLO.All().Answer(r.Points()))
	}
}

// Answer finds the throughput at the limits from points in order of rising load. It
// interpolates the load at which the first limit is reached. In a closed loop Little's law
// then gives the throughput; interpolating throughputs would cut the corner of a concave curve.
func (l Limits) Answer(points []Point) SLO {
	answer := SLO{Limit: l[MeanLatency]}
	if len(l) > 1 || answer.Limit == 0 {
		answer.Limits = maps.Clone(l)
		delete(answer.Limits, MeanLatency)
	}
	usable := usablePoints(points)
	if found := crossings(usable, l); len(found) > 0 {
		found[0].describe(&answer, usable)
		return answer
	}
	within := slices.DeleteFunc(slices.Clone(usable), func(p Point) bool {
		usage, _, ok := l.Usage(&p)
		return !ok || usage > 1 || p.Overloaded
	})
	if len(within) == 0 {
		answer.Reason = l.whyNone(points, usable)
		return answer
	}
	best := slices.MaxFunc(within, func(a, b Point) int { return cmp.Compare(a.served(), b.served()) })
	answer.AtLeast = new(best.served())
	answer.Reason = fmt.Sprintf("every valid point, up to %s, is within %s", within[len(within)-1].Label(), l)
	return answer
}

// served is the throughput, which by chance at the window's edges may pass what was offered.
func (p *Point) served() float64 {
	if p.OfferedRate == nil {
		return *p.Throughput
	}
	return min(*p.Throughput, *p.OfferedRate)
}

// productive is the share of a closed loop's time that failed requests did not take.
func (p *Point) productive() float64 {
	if p.Failed == 0 {
		return 1
	}
	return min(*p.Throughput*(*p.LatencyMean+p.ThinkMean)/p.Load(), 1)
}

func (l Limits) whyNone(points, usable []Point) string {
	switch {
	case len(points) == 0:
		return "no point was measured"
	case len(usable) == 0 && !points[0].steady():
		return "a " + points[0].Arrival + " holds no rate steady"
	case len(usable) == 0:
		return "no point was valid"
	}
	first := &usable[0]
	for _, figure := range slices.Sorted(maps.Keys(l)) {
		name := string(figure)
		if figure == MeanLatency {
			name = "the mean latency"
		}
		if value := first.Figure(figure); value == nil {
			return name + " was not measured"
		} else if *value > l[figure] {
			return fmt.Sprintf("%s is already %.3g s at %s, over the limit of %g s", name, *value, first.Label(), l[figure])
		}
	}
	return "the server is already overloaded at " + first.Label()
}

func usablePoints(points []Point) []Point {
	return slices.DeleteFunc(slices.Clone(points), func(p Point) bool {
		return !p.Valid || p.LatencyMean == nil || p.Throughput == nil || !p.steady()
	})
}

func (p *Point) steady() bool { return p.Arrival != "ramp" && p.Arrival != "trace" }

// crossing is a place on the line between two points where a figure meets its limit.
type crossing struct {
	low, high *Point
	figure    Figure
	limit     float64
	// share runs from 0 at low to 1 at high.
	share float64
}

// crossings lists every place where the points pass from within all limits to beyond one, or back.
func crossings(usable []Point, limits Limits) []crossing {
	var found []crossing
	var before float64
	for i := range usable {
		point := &usable[i]
		usage, _, ok := limits.Usage(point)
		switch {
		case !ok:
			return found
		case point.Overloaded:
			// At a rate that the server cannot keep up with, a longer run would break every limit.
			if i > 0 && before < 1 {
				found = append(found, crossing{low: &usable[i-1], high: point})
			}
			return found
		case usage == 1:
			found = append(found, crossing{low: point, high: point})
		case i > 0 && (before-1)*(usage-1) < 0:
			found = append(found, crossingBetween(&usable[i-1], point, limits))
		}
		before = usage
	}
	return found
}

func crossingBetween(low, high *Point, limits Limits) crossing {
	var nearest crossing
	for _, figure := range slices.Sorted(maps.Keys(limits)) {
		from, to, limit := *low.Figure(figure), *high.Figure(figure), limits[figure]
		if max(from, to) <= limit {
			continue
		}
		// Of several limits, the one that counts is met nearest to the point that is within them.
		share := (limit - from) / (to - from)
		if nearest.low == nil || (share < nearest.share) == (to > from) {
			nearest = crossing{low, high, figure, limit, share}
		}
	}
	return nearest
}

func (c crossing) between(share float64, value func(*Point) float64) float64 {
	return value(c.low) + share*(value(c.high)-value(c.low))
}

// throughputAt gives the throughput at a share of the way, if the limit were met there.
func (c crossing) throughputAt(share float64) float64 {
	if c.low.BatchSize == 0 {
		return c.between(share, func(p *Point) float64 {
			if p.OfferedRate == nil || p.Overloaded { // it served less than it was offered
				return *p.Throughput
			}
			return *p.OfferedRate * (1 - float64(p.Failed)/float64(max(p.Requests, 1)))
		})
	}
	latency := c.limit
	if c.figure != MeanLatency {
		latency = c.between(share, func(p *Point) float64 { return *p.LatencyMean })
	}
	think := c.between(c.share, func(p *Point) float64 { return p.ThinkMean })
	return c.between(c.share, (*Point).productive) * c.between(share, (*Point).Load) / (latency + think)
}

func (c crossing) describe(answer *SLO, usable []Point) {
	if c.high.Overloaded {
		// Its latencies depend on how long it ran, so no line leads to it. The answer lies
		// between the last rate that held and what the server finished when overloaded.
		held, capacity := c.throughputAt(0), c.throughputAt(1)
		answer.Interval = &[2]float64{min(held, capacity), max(held, capacity)}
	} else {
		answer.Interval = c.interval(usable)
		c.allowForBend(answer, usable)
	}
	answer.Throughput = new(c.throughputAt(c.share))
	if load := c.between(c.share, (*Point).Load); c.low.BatchSize > 0 {
		answer.BatchSize = &load
	} else {
		answer.Rate = &load
	}
	if len(answer.Limits) > 0 {
		answer.Binding = c.figure
	}
	if c.low.Attainment != nil && c.high.Attainment != nil {
		answer.Goodput = new(*answer.Throughput * c.between(c.share, func(p *Point) float64 { return *p.Attainment }))
	}
}
