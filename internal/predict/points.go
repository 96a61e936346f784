package predict

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/internal/predict/cost"
	"github.com/servebench/servebench/results"
)

// addPoints predicts the listed loads, or else enough of them to read any answer off. The doubts are those of the loads that were asked about.
func (s *setUp) addPoints(r *results.Record) {
	sweep := s.plan.Scenario.Sweep
	loads, points, at := slices.Clone(sweep.Rates), &r.Rates, s.atRate
	if !sweep.OpenLoop() {
		points, at = &r.Latencies, s.atBatchSize
	}
	for _, size := range sweep.BatchSizes {
		loads = append(loads, float64(size))
	}
	asked, searches := slices.Sorted(slices.Values(loads)), len(loads) == 0
	if searches {
		loads = s.ladder()
	}
	for _, load := range loads {
		*points = append(*points, at(load))
	}
	if r.Derive(); searches {
		// The table shows the last load within the limits.
		best := roundDown(r.SLO.Load())
		if !sweep.OpenLoop() {
			best = math.Floor(r.SLO.Load())
		}
		if best > 0 && !slices.Contains(loads, best) {
			*points = append(*points, at(best))
		}
		if asked = []float64{cmp.Or(best, loads[0])}; r.SLO.AtLeast != nil {
			asked[0] = loads[len(loads)-1]
		}
	}
	var inFlight []float64
	for _, load := range asked {
		if sweep.OpenLoop() {
			_, load = s.open(load, 1)
		}
		inFlight = append(inFlight, load)
	}
	s.explain(r.Prediction, inFlight)
}

// ladder doubles the requests in flight up to the most that run at once, and goes one step into the queue.
func (s *setUp) ladder() (loads []float64) {
	if !s.plan.Scenario.Sweep.OpenLoop() {
		end := cmp.Or(float64(s.searchEnd()), 2*s.load.Running)
		for size := 1.0; size < end; size *= 2 {
			loads = append(loads, size)
		}
		return slices.Compact(slices.Sorted(slices.Values(append(loads, min(s.load.Running, end), min(end, max(s.load.Running, float64(s.searchEnd())))))))
	}
	for busy := 1.0 / 16; busy < 16*s.load.Running; busy *= 2 {
		loads = append(loads, roundDown(busy/s.times(s.found(busy)).Latency))
	}
	below, _ := s.factors(s.load.Running)
	return slices.Compact(append(loads, roundDown(1.02*s.capacity()/below)))
}

// roundDown keeps three digits.
func roundDown(rate float64) float64 {
	if rate <= 0 {
		return 0
	}
	unit := math.Pow(10, math.Floor(math.Log10(rate))-2)
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(math.Floor(rate/unit)*unit, 'g', 3, 64), 64) // it was just written
	return rounded
}

func (s *setUp) at(requests float64) cost.Load {
	l := s.load
	l.Requests = requests
	return l
}

func (s *setUp) times(requests float64) cost.Times {
	if s.calibration != nil {
		return s.calibration.constants.Steady(&s.deployment, s.at(requests))
	}
	return fitted.Constants.Steady(&s.deployment, s.at(requests))
}

func scaled(t cost.Times, factor float64) cost.Times {
	return cost.Times{Latency: t.Latency * factor, TTFT: t.TTFT * factor, TPOT: t.TPOT * factor, Throughput: t.Throughput / factor}
}

func (s *setUp) atBatchSize(size float64) results.Point {
	t := s.times(size)
	below, above := s.factors(size)
	point := s.point(size, t, scaled(t, below), scaled(t, above))
	point.BatchSize, point.InFlight = int(size), &size
	return point
}

// found is the requests that share the server with one that arrives, itself included, when that many are in flight on average.
// A random arrival finds the average there already.
func found(busy float64, arrival string) float64 {
	if arrival == "constant" {
		return max(busy, 1)
	}
	return busy + 1
}

func (s *setUp) found(busy float64) float64 { return found(busy, s.plan.Scenario.Sweep.Arrival) }

// capacity is the most requests a second, with a queue that never empties.
func (s *setUp) capacity() float64 { return s.times(longQueue).Throughput }

// longQueue is more requests than any server runs at once.
const longQueue = 1e7

// open finds by Little's law the closed loop that a rate amounts to, on a server that takes factor times as long.
// Past its capacity there is only a throughput.
func (s *setUp) open(rate, factor float64) (t cost.Times, requests float64) {
	if most := s.capacity() / factor; rate >= most {
		return cost.Times{Throughput: most}, s.load.Running
	}
	low, high := 1e-9, longQueue
	for high > low*(1+1e-6) {
		if busy := math.Sqrt(low * high); busy < rate*factor*s.times(s.found(busy)).Latency {
			low = busy
		} else {
			high = busy
		}
	}
	t = scaled(s.times(s.found(high)), factor)
	t.Throughput = rate
	return t, s.found(high)
}

func (s *setUp) atRate(rate float64) results.Point {
	t, requests := s.open(rate, 1)
	below, above := s.factors(requests)
	fast, _ := s.open(rate, below)
	slow, _ := s.open(rate, above)
	// An overloaded server's queue grows until requests time out.
	if slow.Latency == 0 {
		slow.Latency = max(s.plan.Scenario.Sweep.Timeout.Seconds(), t.Latency*above, fast.Latency)
		slow.TTFT, slow.TPOT = slow.Latency, s.times(s.load.Running).TPOT*above
	}
	point := s.point(requests, t, fast, slow)
	point.Rate, point.Arrival, point.Overloaded = rate, s.plan.Scenario.Sweep.Arrival, t.Latency == 0
	if point.Overloaded {
		point.Capacity = &t.Throughput
	} else {
		point.InFlight = new(rate * t.Latency)
	}
	return point
}

// point takes the times and the two ends of their range.
func (s *setUp) point(requests float64, t, fast, slow cost.Times) results.Point {
	tokens := s.load.Output * s.load.BestOf
	p := results.Point{
		Valid: true, Errors: map[results.ErrorClass]int{}, InputTokensMean: new(s.load.Input), OutputTokensMean: &tokens,
		Throughput: &t.Throughput, OutputTokensPerSecond: new(t.Throughput * tokens),
		Ranges: map[results.Figure][2]float64{
			results.Throughput: {slow.Throughput, fast.Throughput}, "output_tokens_per_second": {slow.Throughput * tokens, fast.Throughput * tokens},
		},
	}
	set := func(figure results.Figure, value, low, high float64) {
		if value > 0 {
			p.SetFigure(figure, &value)
		}
		if low > 0 {
			p.Ranges[figure] = [2]float64{low, high}
		}
	}
	// A first token is harder to time than a whole request, except for its wait in the queue.
	further := math.Exp(s.ttftError() * min(s.load.Running/requests, 1))
	means := map[string][3]float64{"latency": {t.Latency, fast.Latency, slow.Latency}, "ttft": {t.TTFT, fast.TTFT / further, min(slow.TTFT*further, slow.Latency)}}
	if s.load.Output > 1 {
		means["tpot"] = [3]float64{t.TPOT, fast.TPOT, slow.TPOT}
	}
	for timing, mean := range means {
		set(results.Figure(timing+"_mean"), mean[0], mean[1], mean[2])
	}
	means["itl"] = means["tpot"]
	for figure := range s.limits {
		mean, tail := means[figure.Metric().Timing.Key], s.tail(figure.Metric())
		set(figure, mean[0]*tail, mean[1], mean[2]*tail)
	}
	return p
}

// tail is the factor by which a percentile is taken to exceed its mean, since the model gives only means. It is that of a gamma
// distribution, with a deviation that is meant to be too wide: the mean itself for TTFT, and a quarter or, in an open loop, half of it otherwise.
func (s *setUp) tail(m results.Metric) float64 {
	if m.Percentile == 0 {
		return 1
	}
	w, deviation := s.plan.Scenario.Workload, 0.25
	if s.plan.Scenario.Sweep.OpenLoop() {
		deviation = 0.5
	}
	switch m.Timing.Key {
	case "ttft":
		deviation = math.Hypot(1, s.deviation(w.InputSpread))
	case "latency":
		deviation = math.Hypot(deviation, max(s.deviation(w.InputSpread), s.deviation(w.OutputSpread)))
	}
	shape := 1 / (deviation * deviation)
	return max(distuv.Gamma{Alpha: shape, Beta: shape}.Quantile(m.Percentile/100), 1)
}

// deviation is the standard deviation of lengths with that spread, over their mean.
func (s *setUp) deviation(spread float64) float64 {
	if cmp.Or(s.plan.Scenario.Workload.Lengths, "uniform") == "uniform" {
		return spread / math.Sqrt(3)
	}
	return spread
}

func (s *setUp) assumedTails() (reasons []string) {
	for _, figure := range slices.Sorted(maps.Keys(s.limits)) {
		if m := figure.Metric(); m.Percentile > 0 {
			reasons = append(reasons, fmt.Sprintf("only means are modelled, so the %s is cautiously taken as %.1f times the mean", m.Label, s.tail(m)))
		}
	}
	return reasons
}
