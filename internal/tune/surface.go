package tune

// What the trials say of the candidates that were not tried: a mixture of Gaussian processes over the log of the
// objective. A dozen trials cannot fit one, so many are drawn, and weighted by how well each explains the trials.

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/stat/distuv"
)

const drawnProcesses, keptProcesses = 400, 32

// place is a candidate's levels, with the cost model's log value of it.
type place struct {
	levels   []int
	forecast float64
}

// observation is a trial's log value, with its standard deviation.
type observation struct {
	place
	value, noise float64
}

// process is one guess at how the settings act.
type process struct {
	// sizes are those of each setting's effect, and alike is the correlation between two of its levels.
	sizes []float64
	alike [][][]float64
	// interaction is the strength of pairs of settings, against that of single ones.
	interaction float64
	// trust is how much of the cost model's differences is real, and doubt its standard deviation.
	trust, doubt float64

	seen []observation
	// factor is Cholesky's of the observations' covariance, and residuals are whitened by it.
	factor     blas64.Triangular
	residuals  []float64
	likelihood float64
}

func drawProcess(axes []axis, random *rand.Rand) *process {
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	p, scale := &process{interaction: between(0.02, 0.5)}, between(0.04, 0.4)
	if random.Float64() < 0.6 {
		p.trust, p.doubt = 0.8, 0.3
	}
	for _, a := range axes {
		reach, alike := between(0.25, 0.7), make([][]float64, len(a.ranks))
		for i, one := range a.ranks {
			for j, other := range a.ranks {
				distance := (one - other) / reach
				if i == j {
					distance = 0
				} else if math.IsNaN(distance) {
					distance = math.Inf(1)
				}
				alike[i] = append(alike[i], math.Exp(-distance*distance/2))
			}
		}
		// Usually a few settings matter, and the rest hardly do.
		p.sizes, p.alike = append(p.sizes, scale*math.Exp(0.8*random.NormFloat64())), append(p.alike, alike)
	}
	return p
}

func (p *process) covariance(a, b place) float64 {
	var singles, sum, squares float64
	for i, size := range p.sizes {
		alike := p.alike[i][a.levels[i]][b.levels[i]]
		singles, sum, squares = singles+size*size*alike, sum+size*alike, squares+size*size*alike*alike
	}
	// The 1 leaves the overall level open.
	return 1 + singles + p.interaction*(sum*sum-squares)/2 + p.doubt*p.doubt*a.forecast*b.forecast
}

func (p *process) fit(seen []observation) {
	n := len(seen)
	covariances := blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: make([]float64, n*n)}
	p.seen, p.residuals = seen, make([]float64, n)
	for i, o := range seen {
		for j := range i + 1 {
			covariances.Data[i*n+j] = p.covariance(o.place, seen[j].place)
		}
		covariances.Data[i*n+i] += o.noise * o.noise
		p.residuals[i] = o.value - seen[0].value - p.trust*o.forecast
	}
	p.factor, _ = lapack64.Potrf(covariances) // the noise makes it positive definite
	p.whiten(p.residuals)
	p.likelihood = -floats.Dot(p.residuals, p.residuals) / 2
	for i := range n {
		p.likelihood -= math.Log(p.factor.Data[i*n+i])
	}
}

func (p *process) whiten(values []float64) {
	blas64.Trsv(blas.NoTrans, p.factor, blas64.Vector{N: len(values), Inc: 1, Data: values})
}

// lead is the distribution of one place's log value less another's.
func (p *process) lead(a, b place) distuv.Normal {
	towards := make([]float64, len(p.seen))
	for i, o := range p.seen {
		towards[i] = p.covariance(a, o.place) - p.covariance(b, o.place)
	}
	p.whiten(towards)
	variance := p.covariance(a, a) + p.covariance(b, b) - 2*p.covariance(a, b) - floats.Dot(towards, towards)
	return distuv.Normal{Mu: p.trust*(a.forecast-b.forecast) + floats.Dot(towards, p.residuals), Sigma: math.Sqrt(max(variance, 1e-12))}
}

// surface holds equally likely processes.
type surface []*process

// fitSurface needs an observation.
func fitSurface(axes []axis, seen []observation, random *rand.Rand) (s surface) {
	drawn, likelihoods := make([]*process, drawnProcesses), make([]float64, drawnProcesses)
	for i := range drawn {
		drawn[i] = drawProcess(axes, random)
		drawn[i].fit(seen)
		likelihoods[i] = drawn[i].likelihood
	}
	total, reached := floats.LogSumExp(likelihoods), 0.0
	for _, p := range drawn {
		for reached += math.Exp(p.likelihood - total); (float64(len(s))+0.5)/keptProcesses < reached; {
			s = append(s, p)
		}
	}
	return s
}

// lead gives the mean and the standard deviation over the mixture.
func (s surface) lead(a, b place) (mean, deviation float64) {
	var square float64
	for _, p := range s {
		lead := p.lead(a, b)
		mean, square = mean+lead.Mu/float64(len(s)), square+(lead.Mu*lead.Mu+lead.Sigma*lead.Sigma)/float64(len(s))
	}
	return mean, math.Sqrt(max(square-mean*mean, 0))
}

// improvement is how much a place is expected to gain over the leader, if it is thought better by shift.
func (s surface) improvement(candidate, leader place, shift float64) (expected float64) {
	var last float64
	for i, p := range s {
		if i == 0 || p != s[i-1] {
			lead := p.lead(candidate, leader)
			z := (lead.Mu + shift) / lead.Sigma
			last = lead.Sigma * (z*distuv.UnitNormal.CDF(z) + distuv.UnitNormal.Prob(z))
		}
		expected += last / float64(len(s))
	}
	return expected
}

// best is the index of the place with the highest mean.
func (s surface) best(places []place) int {
	means := make([]float64, len(places))
	for i, p := range places {
		means[i], _ = s.lead(p, places[0])
	}
	return slices.Index(means, slices.Max(means))
}
