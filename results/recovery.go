package results

const (
	// A recovery is final once the limits have held for settledSeconds, as long as it took, and through settledRequests.
	// A later breach is another event.
	settledSeconds, settledRequests = 30, 20
	// fewestRecovered is how many requests must follow it, lest the last ones were only lucky.
	fewestRecovered = 3
)

// recovery finds the first request from which the limits hold, however far one looks on. For each limit it sums what
// the requests take beyond their allowance. That sum peaks at the last request of the breach, whatever the slices' length.
type recovery struct {
	from    float64
	budgets []budget
	// back is the start of the first request after the latest peak, and since counts from that one.
	back              float64
	requests, since   int
	breached, settled bool
	// lulls holds the result as it stood each time that the limits had held, and when they broke again.
	lulls []lull
}

type lull struct {
	seconds, until float64
}

// budget is one limit's running excess. A failure has no timings, so failures have a budget of their own.
type budget struct {
	excess    func(*Sample) float64
	sum, peak float64
}

func newRecovery(criteria Criteria, from float64) *recovery {
	r := &recovery{from: from, budgets: []budget{{excess: func(s *Sample) float64 { return onlyIf(s.Failed(), 1) - criteria.MaxFailureRate }}}}
	for figure, limit := range criteria.Limits {
		m := figure.Metric()
		r.budgets = append(r.budgets, budget{excess: func(s *Sample) (sum float64) {
			if !s.OK() || m.Class != "" && m.Class != s.Class {
				return 0
			}
			for _, value := range s.timings(m.Timing) {
				if m.Percentile == 0 {
					sum += value - limit
				} else {
					sum += onlyIf(value > limit, 1) - (1 - m.Percentile/100)
				}
			}
			return sum
		}})
	}
	return r
}

func (r *recovery) add(sample *Sample) {
	if r.settled || sample.Impatient && !sample.Failed() {
		return
	}
	peaked := false
	for i := range r.budgets {
		b := &r.budgets[i]
		if b.sum += b.excess(sample); b.sum > b.peak {
			b.peak, peaked = b.sum, true
		}
	}
	if r.requests++; peaked {
		if r.since >= fewestRecovered {
			r.lulls = append(r.lulls, lull{onlyIf(r.breached, r.back-r.from), sample.Start + sample.Latency})
		}
		r.breached, r.since = true, 0
		return
	}
	if r.since++; r.since == 1 {
		r.back = max(sample.Start, r.from)
	}
	r.settled = r.since >= settledRequests && sample.Start-r.back >= max(settledSeconds, r.back-r.from)
}

// result has no seconds if the limits did not hold again, or if nothing was sent to show it. A closed loop sends
// only when a reply ends, so the wait for its first request belongs to the recovery.
func (r *recovery) result(closedLoop bool) (seconds *float64, unrecovered bool) {
	switch {
	case r.requests == 0:
		return nil, true
	case !r.breached && !closedLoop:
		return new(0.0), false
	case r.breached && !r.settled && r.since < max(fewestRecovered, r.requests/20):
		return nil, true
	}
	return new(r.back - r.from), false
}

// before is the result as it stood when an outage began, whose requests are no part of this recovery. It is nil if
// the limits did not hold then, or have held ever since.
func (r *recovery) before(outage float64) *float64 {
	for _, lull := range r.lulls {
		if r.from+lull.seconds <= outage && lull.until >= outage-edge {
			return &lull.seconds
		}
	}
	return nil
}

// timings gives the sample's values of one, in seconds.
func (s *Sample) timings(timing *Timing) (values []float64) {
	switch {
	case timing == latency:
		return []float64{s.Latency}
	case timing == ttft && s.TTFT != nil:
		return []float64{*s.TTFT}
	case timing == tpot:
		return s.TPOT
	case timing == itl:
		for _, gap := range s.GapsMicros {
			values = append(values, float64(gap)/1e6)
		}
	}
	return values
}
