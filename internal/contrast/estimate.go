package contrast

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is how much worse the candidate is, as a log ratio. Without freedom it has no error.
type Estimate struct {
	Worse, StdErr, Freedom float64
	// stdErrUp is the error towards a worse candidate, and StdErr that towards a better one. Either may be infinite.
	stdErrUp float64
	// Drift is how far the servers' speeds moved while they were measured, which may be all of the difference.
	Drift float64
	// ClientWorse and ClientBetter are how much worse, and better, the client's lag may have made the candidate look.
	ClientWorse, ClientBetter float64
	rounds                    int
}

// noise is one independent part of an estimate's variance.
type noise struct{ variance, freedom float64 }

func noiseOfMean(values []float64) noise {
	n := float64(len(values))
	return noise{stat.Variance(values, nil) / n, n - 1}
}

// sum has Satterthwaite's degrees of freedom.
func sum(parts ...noise) (total noise) {
	var spread float64
	for _, part := range parts {
		total.variance, spread = total.variance+part.variance, spread+part.variance*part.variance/part.freedom
	}
	if total.freedom = parts[0].freedom; spread > 0 {
		total.freedom = total.variance * total.variance / spread
	}
	return total
}

func (n noise) around(worse float64, rounds int) Estimate {
	return Estimate{Worse: worse, StdErr: math.Sqrt(n.variance), stdErrUp: math.Sqrt(n.variance), Freedom: n.freedom, rounds: rounds}
}

// paired takes each round's difference as the sample, which cancels what drifts on both sides.
func paired(baseline, candidate []float64) Estimate {
	differences := make([]float64, len(baseline))
	for i := range differences {
		differences[i] = candidate[i] - baseline[i]
	}
	return noiseOfMean(differences).around(stat.Mean(differences, nil), len(differences))
}

// unpaired is Welch's.
func unpaired(baseline, candidate []float64) Estimate {
	return sum(noiseOfMean(baseline), noiseOfMean(candidate)).around(stat.Mean(candidate, nil)-stat.Mean(baseline, nil), min(len(baseline), len(candidate)))
}

func (e Estimate) quantile(chance float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: e.Freedom}.Quantile(1 - chance)
}

// Margin is the distance to the lower one-sided bound that fails with that chance.
func (e Estimate) Margin(chance float64) float64 { return e.StdErr * e.quantile(chance) }

// MarginUp is that to the upper one.
func (e Estimate) MarginUp(chance float64) float64 { return e.stdErrUp * e.quantile(chance) }

// After is the estimate that more rounds would give, if they showed the same mean and spread.
func (e Estimate) After(rounds int) Estimate {
	if e.Freedom > 0 {
		growth := float64(rounds) / float64(e.rounds)
		e.StdErr, e.stdErrUp, e.Freedom, e.rounds = e.StdErr/math.Sqrt(growth), e.stdErrUp/math.Sqrt(growth), (e.Freedom+1)*growth-1, rounds
	}
	return e
}

// Interval is the change's 95% interval, widened by all that a gate allows for: drift, and a late client. It is nil without an error.
func (e Estimate) Interval(higherIsBetter bool) *[2]float64 {
	if e.Freedom == 0 || math.IsInf(e.StdErr+e.stdErrUp+e.ClientWorse+e.ClientBetter, 0) {
		return nil
	}
	const chance = 0.025
	least := e.Worse - e.Margin(chance) - e.Drift - e.ClientWorse
	most := e.Worse + e.MarginUp(chance) + e.Drift + e.ClientBetter
	if higherIsBetter {
		least, most = -most, -least
	}
	return &[2]float64{math.Expm1(least), math.Expm1(most)}
}
