package results

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/stat"
)

// alikeLoads is the distance, in e-folds of the load, at which a point says a third as much about another's slow requests.
// A queue's noise climbs so steeply with its load that only alikeRates have the same.
const alikeLoads, alikeRates = 0.7, 0.2

// pooled gives a point's figure and its relative error, as they look beside the other points.
// A small point may have missed the slow requests that a large one beside it has seen.
func (f *fit) pooled(i int, figure Figure) (value, relativeError float64) {
	p := &f.points[i]
	value, relativeError = *p.Figure(figure), f.relativeError(i, figure)
	// Which point happened to get the slow requests must not tilt the curve, so a noisy figure
	// moves, within its noise, to where its own median and the neighbours' skew put it.
	if own := p.skew(figure); own > 0 && relativeError > tolerance/2 {
		usual := value / own * f.among(i, alikeLoads, stat.Mean, func(other *Point) float64 { return other.skew(figure) })
		most := 2 * relativeError * max(usual, value)
		value = min(max(usual, value-most), value+most)
		if f.places[i] < f.centre()/2 {
			// It then errs as a median does, and as skews differ between distant loads.
			relativeError = min(relativeError, max(0.3, 1.25/math.Sqrt(p.successesBehind(figure))))
		}
	}
	if p.OfferedRate != nil {
		// Where a backlog came or went within the windows, the times belong to no one rate.
		relativeError = math.Hypot(relativeError, 6*(*p.OfferedRate/p.place()-1))
	}
	return value, relativeError
}

func (f *fit) relativeError(i int, figure Figure) float64 {
	percentile := figure.Metric().Percentile
	own := func(p *Point) float64 {
		if value := *p.Figure(figure); value > 0 && !p.Overloaded {
			return p.StdErr[figure] / value
		}
		return 0
	}
	eachRequest := func(p *Point) float64 {
		if own(p) == 0 {
			return 0
		}
		holder, _ := p.Holder(figure)
		return max(holder.successes()*square(own(p)), holder.queueVariance(percentile))
	}
	p, reach := &f.points[i], map[bool]float64{false: alikeLoads, true: alikeRates}[f.open]
	successes := p.successesBehind(figure)
	if percentile == 0 {
		return math.Sqrt(f.among(i, reach, stat.Mean, eachRequest) / successes)
	}
	// A percentile that the sample cannot bound may be far higher than it shows. One slow
	// request makes a small point's wildly unsure, but not a larger neighbour's.
	thin := max(float64(Limits{figure: 1}.LeastRequests())/successes, 1)
	return max(math.Sqrt(f.among(i, reach, stat.GeometricMean, eachRequest)/successes*thin), own(p))
}

// among averages a value over the points that have it, by their size and their nearness to the point i.
func (f *fit) among(i int, reach float64, average func(values, weights []float64) float64, of func(*Point) float64) float64 {
	var values, weights []float64
	for k := range f.points {
		if value := of(&f.points[k]); value > 0 {
			values = append(values, value)
			weights = append(weights, f.points[k].successes()*math.Exp(-math.Abs(math.Log(f.places[k]/f.places[i]))/reach))
		}
	}
	if len(values) == 0 {
		return 0
	}
	return average(values, weights)
}

// skew is a figure over its timing's median; zero if that says nothing.
func (p *Point) skew(figure Figure) float64 {
	m := figure.Metric()
	if m.Timing == nil {
		return 0
	}
	if median := p.median(m); median != nil && *median > 0 && !p.Overloaded {
		return *p.Figure(figure) / *median
	}
	return 0
}

// queueVariance is the least relative variance that each request of an open loop brings: those in flight
// together share one state of the queue, and count as one. A calm stretch would otherwise look precise.
func (p *Point) queueVariance(percentile float64) float64 {
	if p.StdErr[OfferedRate] == 0 || p.InFlight == nil {
		return 0
	}
	// Of a log-normal, p90 is 1.28 deviations above the median, and errs 1.7 times as much as the mean.
	deviation := math.Log(*p.LatencyP90 / *p.LatencyP50) / 1.28
	if percentile > 50 {
		deviation *= 1.7
	}
	waiting := *p.Throughput * *cmp.Or(p.QueuedMean, new(0.0))
	return (*p.InFlight + waiting) * square(deviation)
}
