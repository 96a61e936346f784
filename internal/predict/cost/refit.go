package cost

import (
	"math"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// usualError is where a miss begins to count for less than its square, so that one disturbed measurement bends nothing.
const usualError = 0.1

// Miss is the logarithm of a predicted figure over its measurement, and how much that counts.
type Miss struct{ Log, Weight float64 }

// Refit returns the constants with the least misses. spread gives the logarithm of the factor by which
// each may stray from its present value, which keeps those that the data do not show where they are.
func (c *Constants) Refit(spread Constants, misses func(*Constants) []Miss) *Constants {
	const rounds = 40
	spreads := spread.Values()
	at := func(x []float64) *Constants {
		moved := *c
		for i, value := range moved.Values() {
			*value *= math.Exp(x[i] * *spreads[i])
		}
		return &moved
	}
	residuals := func(y, x []float64) {
		for i, miss := range misses(at(x)) {
			y[i] = miss.Weight * math.Copysign(math.Sqrt(math.Log1p(miss.Log*miss.Log/(usualError*usualError))), miss.Log)
		}
		copy(y[len(y)-len(x):], x)
	}
	// Gauss-Newton, with a step that is halved until it helps.
	x, y := make([]float64, len(spreads)), make([]float64, len(misses(c))+len(spreads))
	jacobian, tried := mat.NewDense(len(y), len(x), nil), make([]float64, len(y))
	residuals(y, x)
	for range rounds {
		fd.Jacobian(jacobian, residuals, x, &fd.JacobianSettings{OriginValue: y, Step: 1e-5})
		var step mat.VecDense
		if step.SolveVec(jacobian, mat.NewVecDense(len(y), y)) != nil {
			break
		}
		before, next := floats.Norm(y, 2), make([]float64, len(x))
		for length := 1.0; length > 1e-3; length /= 2 {
			if residuals(tried, floats.AddScaledTo(next, x, -length, step.RawVector().Data)); floats.Norm(tried, 2) < before {
				x, y, tried = next, tried, y
				break
			}
		}
		if floats.Norm(y, 2) > before*(1-1e-5) {
			break
		}
	}
	return at(x)
}

// Observation is a measured load. TTFT and TPOT are zero where they are unknown.
type Observation struct {
	Load                Load
	Latency, TTFT, TPOT float64
}

// Calibrated refits the constants on one deployment's sweep.
func (c *Constants) Calibrated(d *Deployment, sweep []Observation) *Constants {
	// One sweep is far more exact than the constants are for a model that they have not seen.
	const weight = 2
	spread := Constants{
		Reading: 0.15, ExpertReading: 0.25, CacheReading: 0.2, Computing: 0.25, ExpertComputing: 0.35, AttentionComputing: 0.25, Exchanging: 0.25, Widening: 0.3,
		ActivationPasses: 0.3, Layer: 0.4, SharedExpert: 0.3, LatentLayer: 0.3, IndexedLayer: 0.3, LinearLayer: 0.3,
		PromptLayer: 0.5, PromptExpertLayer: 0.5, ExchangeHop: 0.4, Scheduling: 0.8, Sequence: 0.7, Request: 1,
	}
	return c.Refit(spread, func(trial *Constants) (misses []Miss) {
		for _, seen := range sweep {
			times := trial.Steady(d, seen.Load)
			if misses = append(misses, Miss{math.Log(times.Latency / seen.Latency), weight}); seen.TPOT > 0 {
				misses = append(misses, Miss{math.Log(times.TPOT / seen.TPOT), weight / 2})
			}
			if seen.TTFT > 0 {
				misses = append(misses, Miss{math.Log(times.TTFT / seen.TTFT), weight / 4.0})
			}
		}
		return misses
	})
}
