package results

import (
	"cmp"
	"maps"
	"slices"
)

// SLO is the throughput at the chosen limits.
type SLO struct {
	// Limit is the mean latency allowed; zero if only Limits apply.
	Limit float64 `json:"limit,omitempty"`
	// Limits holds those on other figures. Binding names the one that was reached first, or is failure_rate
	// where more load makes requests fail, or peak where it lowers the throughput.
	Limits  Limits `json:"limits,omitempty"`
	Binding Figure `json:"binding,omitempty"`
	// BindingClass is the class of a mix whose limit that is, or whose requests fail.
	BindingClass string `json:"binding_class,omitempty"`
	// Throughput is the most that is served within the limits, at BatchSize or Rate. They are read off a
	// curve through the points, and not rounded. Where they are nil, Reason says why.
	Throughput *float64 `json:"throughput"`
	BatchSize  *float64 `json:"batch_size"`
	Rate       *float64 `json:"rate,omitempty"`
	// Interval holds the ends of a 95% interval for Throughput. It covers the noise of the requests,
	// the server's changes during the run, and bends between the points.
	Interval *[2]float64 `json:"interval,omitempty"`
	// LoadAtLeast and LoadAtMost are the same for BatchSize or Rate.
	LoadAtLeast *float64 `json:"load_at_least,omitempty"`
	LoadAtMost  *float64 `json:"load_at_most,omitempty"`
	// Requests counts the successes near the answer. A kind of request rarer than 3 in that many may have been missed.
	Requests int `json:"requests,omitempty"`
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

// These end the rise of the throughput before any limit does.
const (
	BoundByFailures Figure = "failure_rate"
	BoundByPeak     Figure = "peak"
)

// SureRequests near the answer show any kind of request that makes up 1% of them, 95 times in 100.
const SureRequests = 300

// Load is BatchSize or Rate; zero without an answer.
func (s *SLO) Load() float64 { return *cmp.Or(s.BatchSize, s.Rate, new(0.0)) }

func (r *Record) deriveAnswers() {
	for _, points := range [][]Point{r.Latencies, r.Rates} {
		slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.Load(), b.Load()) })
	}
	if r.Predicted {
		r.derivePredictedAnswers()
		return
	}
	r.Throughput3p7s = r.headline()
	if r.SLO != nil && len(r.SLO.All()) > 0 {
		if r.SLO = new(r.SLO.All().Answer(r.Points())); r.AimedElsewhere() {
			r.SLO.widenForOtherAim(r.Points())
		}
	}
}
