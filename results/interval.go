package results

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// interval gives the 95% interval of the throughput at a crossing; nil where noise hides the curve's slope.
func (c crossing) interval(usable []Point) *[2]float64 {
	lowErr, lowKnown := c.low.StdErr[c.figure]
	highErr, highKnown := c.high.StdErr[c.figure]
	if !lowKnown || !highKnown {
		return nil
	}
	t := c.quantile(lowErr, highErr)
	from, to, bounded := c.fieller(t*lowErr, t*highErr)
	if low, high, found := c.clearSlope(usable); found && (low != c.low || high != c.high) {
		slope := (*high.Figure(c.figure) - *low.Figure(c.figure)) * (c.high.Load() - c.low.Load()) / (high.Load() - low.Load())
		reach := t * math.Hypot((1-c.share)*lowErr, c.share*highErr) / slope
		from, to, bounded = c.share-reach, c.share+reach, true
	}
	if !bounded {
		return nil
	}
	one, other, estimate := c.throughputAt(from), c.throughputAt(to), c.throughputAt(c.share)
	margin := 0.0
	if c.low.BatchSize > 0 && c.figure != MeanLatency {
		// The mean latency that Little's law divides by is then measured too.
		margin = t * estimate * c.between(c.share, func(p *Point) float64 { return p.StdErr[MeanLatency] / *p.LatencyMean })
	}
	return &[2]float64{
		max(estimate-math.Hypot(estimate-min(one, other), margin), 0),
		estimate + math.Hypot(max(one, other)-estimate, margin),
	}
}

// fieller gives the shares at which the line could meet the limit, given the margins of its two ends.
func (c crossing) fieller(lowMargin, highMargin float64) (from, to float64, bounded bool) {
	lowVar, highVar := lowMargin*lowMargin, highMargin*highMargin
	offset := *c.low.Figure(c.figure) - c.limit
	slope := *c.high.Figure(c.figure) - *c.low.Figure(c.figure)
	// (offset + slope s)² = lowVar (1-s)² + highVar s², as a s² + 2 b s + k = 0.
	a, b, k := slope*slope-lowVar-highVar, offset*slope+lowVar, offset*offset-lowVar
	root := math.Sqrt(max(b*b-a*k, 0))
	return (-b - root) / a, (-b + root) / a, a > 0
}

// clearSlope finds the nearest pair of points, from the crossing downwards, whose figures
// differ well beyond their noise. Two close points place the crossing but cannot show the
// slope. Latency curves bend upwards, so a slope from below errs towards a wider interval.
func (c crossing) clearSlope(usable []Point) (low, high *Point, found bool) {
	const standardErrors = 3
	for i := slices.IndexFunc(usable, func(p Point) bool { return p.Load() == c.low.Load() }); i >= 0; i-- {
		low = &usable[i]
		for _, high := range []*Point{c.high, c.low} {
			if *high.Figure(c.figure)-*low.Figure(c.figure) > standardErrors*math.Hypot(low.StdErr[c.figure], high.StdErr[c.figure]) {
				return low, high, true
			}
		}
	}
	return nil, nil, false
}

// allowForBend widens the answer's interval. Latency curves bend upwards, as where a server's
// slots run out, so the limit may be met later than on the straight line: as late as the
// line from the points below says, unless the throughput would then pass the upper point's.
func (c crossing) allowForBend(answer *SLO, usable []Point) {
	from, to := c.low.Load(), c.high.Load()
	if to-from <= 1 && c.low.BatchSize > 0 || c.low == c.high || *c.high.Figure(c.figure) < c.limit {
		return
	}
	share := 1.0
	if i := slices.IndexFunc(usable, func(p Point) bool { return p.Load() == from }); i > 0 {
		below := &usable[i-1]
		// The steepest slope that the noise allows, so that noise alone shows no bend.
		rise := *c.low.Figure(c.figure) - *below.Figure(c.figure) + math.Hypot(c.low.StdErr[c.figure], below.StdErr[c.figure])
		if rise > 0 {
			share = min((c.limit-*c.low.Figure(c.figure))/rise*(from-below.Load())/(to-from), 1)
		}
	}
	most := c.throughputAt(share)
	if c.low.BatchSize > 0 {
		if c.figure == MeanLatency {
			share = min(share, (to*c.limit / *c.high.LatencyMean - from)/(to-from))
		} else {
			most = c.between(share, (*Point).Load) / (*c.low.LatencyMean + c.low.ThinkMean)
		}
		most = min(most, *c.high.Throughput)
	}
	if share <= c.share {
		return
	}
	if answer.LoadAtMost = new(c.between(share, (*Point).Load)); answer.Interval != nil {
		answer.Interval[1] = max(answer.Interval[1], most)
	}
}

// quantile is Student's t for 95%, with Welch's degrees of freedom.
func (c crossing) quantile(lowErr, highErr float64) float64 {
	var sum, spread float64
	for point, weighted := range map[*Point]float64{c.low: (1 - c.share) * lowErr, c.high: c.share * highErr} {
		variance := weighted * weighted
		sum += variance
		spread += variance * variance / float64(max(point.Requests-point.Failed-1, 1))
	}
	if spread == 0 {
		return 0
	}
	return distuv.StudentsT{Sigma: 1, Nu: sum * sum / spread}.Quantile(0.975)
}
