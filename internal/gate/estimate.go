package gate

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// estimate is how much worse the candidate is, as a log ratio. Without freedom it has no error.
type estimate struct {
	worse, stdErr, freedom float64
	// stdErrUp is the error towards a worse candidate, and stdErr that towards a better one. Either may be infinite.
	stdErrUp float64
	// drift is how far the servers' speeds moved while they were measured, which may be all of the difference.
	drift float64
	// clientWorse and clientBetter are how much worse, and better, the client's lag may have made the candidate look.
	clientWorse, clientBetter float64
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

func (n noise) around(worse float64, rounds int) estimate {
	return estimate{worse: worse, stdErr: math.Sqrt(n.variance), stdErrUp: math.Sqrt(n.variance), freedom: n.freedom, rounds: rounds}
}

// paired takes each round's difference as the sample, which cancels what drifts on both sides.
func paired(baseline, candidate []float64) estimate {
	differences := make([]float64, len(baseline))
	for i := range differences {
		differences[i] = candidate[i] - baseline[i]
	}
	return noiseOfMean(differences).around(stat.Mean(differences, nil), len(differences))
}

// unpaired is Welch's.
func unpaired(baseline, candidate []float64) estimate {
	return sum(noiseOfMean(baseline), noiseOfMean(candidate)).around(stat.Mean(candidate, nil)-stat.Mean(baseline, nil), min(len(baseline), len(candidate)))
}

func (e estimate) quantile(chance float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: e.freedom}.Quantile(1 - chance)
}

// margin and marginUp are the distances to the lower and the upper one-sided bound that fails with that chance.
func (e estimate) margin(chance float64) float64   { return e.stdErr * e.quantile(chance) }
func (e estimate) marginUp(chance float64) float64 { return e.stdErrUp * e.quantile(chance) }

// after is the estimate that more rounds would give, if they showed the same mean and spread.
func (e estimate) after(rounds int) estimate {
	if e.freedom > 0 {
		growth := float64(rounds) / float64(e.rounds)
		e.stdErr, e.stdErrUp, e.freedom, e.rounds = e.stdErr/math.Sqrt(growth), e.stdErrUp/math.Sqrt(growth), (e.freedom+1)*growth-1, rounds
	}
	return e
}

// chanceOfFailures is the chance of so many of all the failures falling on the candidate, were both sides alike.
func chanceOfFailures(baselineFailed, baselineSent, candidateFailed, candidateSent int) float64 {
	failures := distuv.Binomial{N: float64(baselineFailed + candidateFailed), P: float64(candidateSent) / float64(baselineSent+candidateSent)}
	return failures.Survival(float64(candidateFailed - 1))
}
