package virtual

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Truth finds a server's throughput within a limit on latency by long runs at fixed loads.
// It shares no code with the load generator or the statistics that it is there to check.
type Truth struct {
	Server Server
	// Percentile is that of the limit, or zero for the mean.
	Percentile, Limit float64
	// Requests is the length of each run.
	Requests int
}

// At most this share of the requests may be refused.
const mostRefused = 0.01

// OverBatchSizes is the best throughput within the limit, along straight lines between whole batch sizes.
func (t Truth) OverBatchSizes() (best float64) {
	var lastFigure, lastCycle float64
	for size := 1; size <= 64 && (t.Server.RefusePast == 0 || size <= t.Server.RefusePast); size++ {
		e := t.Server.engine(1)
		for range size {
			e.admit()
		}
		latencies := make([]float64, t.Requests)
		for i := range latencies {
			ended := e.advance(math.Inf(1))
			latencies[i] = e.now - ended.arrived
			e.admit()
		}
		figure, cycle := t.figure(latencies), float64(size)*e.now/float64(t.Requests)
		if figure > t.Limit {
			share := (t.Limit - lastFigure) / (figure - lastFigure)
			return max(best, (float64(size-1)+share)/(lastCycle+share*(cycle-lastCycle)))
		}
		best, lastFigure, lastCycle = max(best, float64(size)/cycle), figure, cycle
	}
	return best
}

// OverRates is the throughput at the highest rate of Poisson arrivals that stays within the limit.
func (t Truth) OverRates() (best float64) {
	low, high := 0.0, 32/t.Server.IdleLatency
	for range 13 {
		rate := (low + high) / 2
		if served, within := t.atRate(rate); within {
			low, best = rate, served
		} else {
			high = rate
		}
	}
	return best
}

func (t Truth) atRate(rate float64) (served float64, within bool) {
	const flooded = 2000
	e, arrivals := t.Server.engine(1), rand.New(rand.NewPCG(2, 3))
	latencies := make([]float64, 0, t.Requests)
	refused, due := 0.0, 0.0
	for range t.Requests {
		due += arrivals.ExpFloat64() / rate
		for ended := e.advance(due); ended != nil; ended = e.advance(due) {
			latencies = append(latencies, e.now-ended.arrived)
		}
		if e.admit() == nil {
			refused++
		}
		if len(e.running)+len(e.waiting) > flooded {
			return 0, false
		}
	}
	return float64(len(latencies)) / due, t.figure(latencies) <= t.Limit && refused <= mostRefused*float64(t.Requests)
}

func (t Truth) figure(latencies []float64) (figure float64) {
	if t.Percentile > 0 {
		slices.Sort(latencies)
		return latencies[int(t.Percentile/100*float64(len(latencies)))]
	}
	for _, latency := range latencies {
		figure += latency / float64(len(latencies))
	}
	return figure
}
