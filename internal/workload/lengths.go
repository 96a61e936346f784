package workload

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/internal/failure"
)

// quantiles is how many equally likely lengths stand for a distribution. That ends its tails at 3.3 standard deviations.
const quantiles = 1024

// lengths are what a prompt's or a reply's length is drawn from.
type lengths struct {
	shortest, longest int
	// table rises from the one to the other. Without it, all lengths between them are equally likely.
	table []float64
}

func (l lengths) draw(random *rand.Rand) int {
	if l.table != nil {
		return int(l.table[random.IntN(len(l.table))])
	}
	return l.shortest + random.IntN(l.longest-l.shortest+1)
}

// newLengths fits the distribution to the mean and the spread after its tails are cut. side is "input" or "output".
func newLengths(shape, side string, mean int, spread float64) (lengths, error) {
	if shape == "" || shape == "uniform" || spread == 0 {
		reach := max(0, min(mean-1, int(float64(mean)*spread+1e-9)))
		return lengths{shortest: mean - reach, longest: mean + reach}, nil
	}
	table, scores := make([]float64, quantiles), make([]float64, quantiles)
	for i := range scores {
		scores[i] = distuv.UnitNormal.Quantile((float64(i) + 0.5) / quantiles)
	}
	var middle, deviation float64
	for low, high := 0.0, 4.0; high-low > 1e-6; {
		sigma := (low + high) / 2
		for i, score := range scores {
			if table[i] = 1 + sigma*score; shape == "lognormal" {
				table[i] = math.Exp(sigma * score)
			}
		}
		if middle, deviation = stat.PopMeanStdDev(table, nil); deviation < spread*middle {
			low = sigma
		} else {
			high = sigma
		}
	}
	for i := range table {
		table[i] = max(1, math.Round(table[i]/middle*float64(mean)))
	}
	middle, deviation = stat.PopMeanStdDev(table, nil)
	if math.Abs(middle/float64(mean)-1) > 0.01 || math.Abs(deviation/(spread*float64(mean))-1) > 0.02 {
		return lengths{}, failure.Input("%s lengths in whole tokens from 1 up cannot have a mean of %d and a standard deviation of %.3g; "+
			"change --%s-spread (workload.%[4]s_spread), or use lognormal for a spread over 0.4", shape, mean, spread*float64(mean), side)
	}
	return lengths{shortest: int(table[0]), longest: int(table[quantiles-1]), table: table}, nil
}
