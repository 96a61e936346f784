package results

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// Prediction is what a predicted record says besides its points. Its slo.interval is the range of its answer.
type Prediction struct {
	// Fits is false where the cards cannot serve the model. Problem then says why, and there are no points.
	Fits    bool   `json:"fits"`
	Problem string `json:"problem,omitempty"`
	// WeightBytes is the size of the weights, KVTokens what the KV cache holds, and LargestBatch how many whole requests that is.
	WeightBytes  int64 `json:"weight_bytes"`
	KVTokens     int64 `json:"kv_tokens"`
	LargestBatch int   `json:"largest_batch"`
	// RunningBatch is the most requests that run at once, by the cache at their mean length or by the engine's cap. Further ones queue.
	RunningBatch int `json:"running_batch"`
	// Doubts are the ways in which the question lies beyond the measurements. Each widens the ranges.
	Doubts []string `json:"doubts,omitempty"`
	// CalibratedOn names the run that the constants were refitted on, and Distances how this question differs from it.
	CalibratedOn string   `json:"calibrated_on,omitempty"`
	Distances    []string `json:"distances,omitempty"`
}

// CheckMeasured refuses a prediction for a use that needs a measurement. use completes "cannot", as "be scored" does.
func (r *Record) CheckMeasured(use string) error {
	if !r.Predicted {
		return nil
	}
	return fmt.Errorf("%s is a prediction, which cannot %s; measure it with bench run", r.SubmissionID, use)
}

// A reading takes one value of a predicted figure: the figure itself, or an end of its range.
type reading func(*Point, Figure) *float64

// rangeEnd reads the slow or the fast end.
func rangeEnd(slow bool) reading {
	return func(p *Point, figure Figure) *float64 {
		ends, found := p.Ranges[figure]
		switch {
		case !found:
			return nil
		case slow == (figure.Metric().Better == Higher):
			return &ends[0]
		}
		return &ends[1]
	}
}

// reach is how far predicted points stay within limits. It has no binding where they all do and more load would serve more.
type reach struct {
	load, throughput float64
	binding          Figure
}

// derivePredictedAnswers reads between the points, which have no noise to fit a curve through.
func (r *Record) derivePredictedAnswers() {
	r.Throughput3p7s = nil
	if at := r.reach(Limits{MeanLatency: HeadlineLatency}, (*Point).Figure); len(r.Latencies) > 0 && at.load > 0 && at.binding != "" {
		r.Throughput3p7s = new(math.Round(100*at.throughput) / 100)
	}
	if r.SLO == nil || len(r.SLO.All()) == 0 {
		return
	}
	limits, points := r.SLO.All(), r.Points()
	answer := &SLO{Limit: r.SLO.Limit, Limits: r.SLO.Limits}
	r.SLO = answer
	at, slow, fast := r.reach(limits, (*Point).Figure), r.reach(limits, rangeEnd(true)), r.reach(limits, rangeEnd(false))
	switch {
	case len(points) == 0:
		answer.Reason = "it does not fit: " + orBlank(r.Prediction).Problem
	case at.load == 0:
		answer.Reason = whyNoPrediction(limits, &points[0], at.binding)
		if fast.load > 0 {
			answer.Reason += ", though its range reaches below that"
		}
	case at.binding == "":
		answer.AtLeast, answer.Interval = &at.throughput, &[2]float64{slow.throughput, fast.throughput}
		answer.Reason = fmt.Sprintf("every point, up to %s, is within %s", points[len(points)-1].Label(), limits)
	default:
		answer.Throughput, answer.Binding, answer.Interval = &at.throughput, at.binding, &[2]float64{slow.throughput, fast.throughput}
		answer.LoadAtLeast, answer.LoadAtMost = &slow.load, &fast.load
		if len(r.Latencies) > 0 {
			answer.BatchSize = &at.load
		} else {
			answer.Rate = &at.load
		}
	}
}

func whyNoPrediction(limits Limits, first *Point, binding Figure) string {
	value, label := first.Figure(binding), binding.Metric().Label
	switch {
	case first.Overloaded:
		return first.Label() + " already overloads it"
	case value == nil:
		return fmt.Sprintf("the %s was not predicted; give that limit to bench predict", label)
	}
	return fmt.Sprintf("at %s the %s is already %s, over its limit of %s", first.Label(), label, secondsText(*value), secondsText(limits[binding]))
}

func (r *Record) reach(limits Limits, read reading) (best reach) {
	points, running := r.Points(), orBlank(r.Prediction).RunningBatch
	for i := range points {
		point, share, binding := &points[i], 1.0, Figure("")
		for _, figure := range slices.Sorted(maps.Keys(limits)) {
			if value := read(point, figure); value != nil && *value <= limits[figure] {
				continue
			}
			if i == 0 {
				return reach{binding: figure}
			}
			if own := crossing(*read(&points[i-1], figure), read(point, figure), limits[figure], point.Rate > 0); own <= share {
				share, binding = own, figure
			}
		}
		served := read(point, Throughput)
		if served == nil || *served <= 0 {
			return best
		}
		if binding != "" {
			return best.towards(point, *served, share, binding)
		}
		best = reach{load: point.Load(), throughput: *served}
		if running > 0 && point.BatchSize >= running {
			best.binding = BoundByPeak
			return best
		}
	}
	return best
}

// crossing is how far a figure has gone from one point to the next when it meets its limit. In a closed loop a timing rises
// in a line. In an open one its inverse falls in a line, to zero where the server is overloaded and the timing is nil.
func crossing(from float64, to *float64, limit float64, openLoop bool) float64 {
	switch {
	case openLoop && to == nil:
		return 1 - from/limit
	case openLoop:
		return (1/from - 1/limit) / (1/from - 1 / *to)
	case to == nil:
		return 0
	}
	return (limit - from) / (*to - from)
}

// towards goes a share of the way to the next point, which served that much.
func (from reach) towards(next *Point, served, share float64, binding Figure) reach {
	between := func(a, b float64) float64 { return a + share*(b-a) }
	if next.Rate > 0 {
		rate := between(from.throughput, max(served, from.throughput))
		return reach{rate, rate, binding}
	}
	load := between(from.load, next.Load())
	return reach{load, load / between(from.load/from.throughput, next.Load()/served), binding}
}
