package fidelity

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// cluster sums a figure over one prompt's positions, which are not independent of each other.
type cluster struct{ sum, count float64 }

type clusters []cluster

// ratio gives the mean over all positions, and its variance between prompts without a correction for their number.
func (all clusters) ratio() (mean, variance, positions float64) {
	for _, c := range all {
		mean, positions = mean+c.sum, positions+c.count
	}
	mean /= positions
	for _, c := range all {
		residual := (c.sum - mean*c.count) / positions
		variance += residual * residual
	}
	return mean, variance, positions
}

// mean gives Student's 95% interval, cut off below at floor. One prompt gives none.
func (all clusters) mean(floor float64) (*float64, *[2]float64) {
	mean, variance, _ := all.ratio()
	n := float64(len(all))
	if n < 2 {
		return &mean, nil
	}
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * math.Sqrt(variance*n/(n-1))
	return &mean, &[2]float64{max(mean-margin, floor), mean + margin}
}

// share gives a 95% interval that allows for a kind of prompt that was not drawn. Each end adds one prompt
// of mean length that is all misses, or all hits, and takes the quantile of the beta distribution with the
// moments of the Bayesian bootstrap. With one position a prompt this is the Clopper-Pearson interval.
func (all clusters) share() (*float64, *[2]float64) {
	share, _, positions := all.ratio()
	n := float64(len(all))
	end := func(extreme, quantile float64) float64 {
		if share == extreme {
			return extreme
		}
		mean, variance, _ := append(slices.Clone(all), cluster{extreme * positions / n, positions / n}).ratio()
		// Very unequal lengths could otherwise ask for more variance than a share can have.
		weight := max(mean*(1-mean)/(variance*(n+1)/(n+2))-1, 1)
		return distuv.Beta{Alpha: mean * weight, Beta: (1 - mean) * weight}.Quantile(quantile)
	}
	return &share, &[2]float64{min(end(0, 0.025), share), max(end(1, 0.975), share)}
}
