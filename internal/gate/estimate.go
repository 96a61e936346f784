package gate

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// estimate is how much worse the candidate is, as a log ratio. Without freedom it has no error.
type estimate struct {
	worse, stdErr, freedom float64
	rounds                 int
}

// paired takes each round's difference as the sample, which cancels what drifts on both sides.
func paired(baseline, candidate []float64) estimate {
	differences := make([]float64, len(baseline))
	for i := range differences {
		differences[i] = candidate[i] - baseline[i]
	}
	n := float64(len(differences))
	mean, deviation := stat.MeanStdDev(differences, nil)
	return estimate{mean, deviation / math.Sqrt(n), n - 1, len(differences)}
}

// unpaired is Welch's.
func unpaired(baseline, candidate []float64) estimate {
	var e estimate
	var spread float64
	for sign, side := range map[float64][]float64{-1: baseline, 1: candidate} {
		n := float64(len(side))
		mean, variance := stat.MeanVariance(side, nil)
		e.worse, e.stdErr, spread = e.worse+sign*mean, e.stdErr+variance/n, spread+variance*variance/(n*n*(n-1))
	}
	if e.rounds = min(len(baseline), len(candidate)); spread > 0 {
		e.freedom = e.stdErr * e.stdErr / spread
	} else {
		e.freedom = float64(e.rounds - 1)
	}
	e.stdErr = math.Sqrt(e.stdErr)
	return e
}

// margin is the distance to a one-sided bound that fails with that chance.
func (e estimate) margin(chance float64) float64 {
	return e.stdErr * distuv.StudentsT{Sigma: 1, Nu: e.freedom}.Quantile(1-chance)
}

// after is the estimate that more rounds would give, if they showed the same mean and spread.
func (e estimate) after(rounds int) estimate {
	growth := float64(rounds) / float64(e.rounds)
	return estimate{e.worse, e.stdErr / math.Sqrt(growth), (e.freedom+1)*growth - 1, rounds}
}

// chanceOfFailures is the chance of so many of all the failures falling on the candidate, were both sides alike.
func chanceOfFailures(baselineFailed, baselineSent, candidateFailed, candidateSent int) float64 {
	failures := distuv.Binomial{N: float64(baselineFailed + candidateFailed), P: float64(candidateSent) / float64(baselineSent+candidateSent)}
	return failures.Survival(float64(candidateFailed - 1))
}
