package results

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// bending is the usual change of a curve's slope while the load grows e-fold, as a share of
// the slope of a line from the origin. Changes follow Cauchy's law: most are slight, and
// a sharp one, as where a server's slots run out, is believed as soon as the points show it.
const bending = 0.1

// observation is one point's figure on a curve.
type observation struct {
	load, value float64
	// noise gives its standard error from the curve's own value there. A sample that misses
	// the slow requests is both low and narrow, and its own error would give it too much weight.
	noise func(fitted float64) float64
}

// curve is a figure as straight pieces between the loads of a grid. It samples the curves that
// the observations allow (Gibbs' method), so that noise and unseen bends enter one interval.
type curve struct {
	grid         []float64
	observations []observation
	// height is the size by which bends are judged where the curve has this value.
	height func(value float64) float64

	random *rand.Rand
	// errs holds each observation's standard error, and weights what they add up to at each load.
	errs, weights []float64
	// usual is the scale of the bend at each load, and variance its present draw.
	usual, variance []float64
	// mean is the best curve given the present bends, and draw a curve around it.
	mean, draw []float64
	band       blas64.SymmetricBand
}

// settlingDraws pass before the draws no longer depend on where they began.
const settlingDraws = 40

// newCurve needs observations in order of load. All curves take the same random numbers, since
// the figures of one request err together. Below the load centre, bends are as large as at it.
func newCurve(grid []float64, centre float64, observations []observation, height func(float64) float64) *curve {
	column := func() []float64 { return make([]float64, len(grid)) }
	c := &curve{
		grid: grid, observations: observations, height: height, random: rand.New(rand.NewPCG(1, 2)),
		errs: make([]float64, len(observations)), weights: column(), usual: column(), variance: column(), mean: column(), draw: column(),
		band: blas64.SymmetricBand{Uplo: blas.Upper, N: len(grid), K: 2, Stride: 3, Data: make([]float64, 3*len(grid))},
	}
	loads, observed := make([]float64, len(observations)), make([]float64, len(observations))
	for i, o := range observations {
		loads[i], observed[i] = o.load, o.value
	}
	for i, load := range grid {
		c.draw[i] = interpolate(loads, observed, load)
		span := math.Log(grid[min(i+1, len(grid)-1)]/grid[max(i-1, 0)]) / 2
		c.usual[i] = bending * span * height(c.draw[i]) / max(load, centre)
	}
	fitted := slices.Clone(c.draw)
	for i := range settlingDraws {
		if i%10 == 0 {
			c.weigh(fitted)
			clear(fitted)
		}
		c.next(1)
		for k, value := range c.mean {
			fitted[k] += value / 10
		}
	}
	c.weigh(fitted)
	return c
}

func (c *curve) weigh(fitted []float64) {
	for i := range c.weights {
		c.weights[i] = 1e-6 / square(c.height(fitted[i]))
	}
	for i, o := range c.observations {
		value := interpolate(c.grid, fitted, o.load)
		c.errs[i] = max(o.noise(value), 2e-4*c.height(value))
		k, share := locate(c.grid, o.load)
		c.weights[k] += (1 - share) / square(c.errs[i])
		c.weights[k+1] += share / square(c.errs[i])
	}
}

// next draws the bends given the last curve, and then a curve given the bends. widen scales its scatter.
func (c *curve) next(widen float64) {
	grid := c.grid
	clear(c.band.Data)
	clear(c.mean)
	for i := 1; i < len(grid)-1; i++ {
		before, after := 1/(grid[i]-grid[i-1]), 1/(grid[i+1]-grid[i])
		bend := (c.draw[i+1]-c.draw[i])*after - (c.draw[i]-c.draw[i-1])*before
		c.variance[i] = min((square(c.usual[i])+square(bend))/(2*c.random.ExpFloat64()), 1e6*square(c.usual[i]))
		c.add(i-1, 0, c.variance[i], before, -before-after, after)
	}
	for i, o := range c.observations {
		k, share := locate(grid, o.load)
		c.add(k, o.value, square(c.errs[i]), 1-share, share)
	}
	// Points at one load alone say nothing of the slope, which this keeps finite.
	k, _ := locate(grid, c.observations[0].load)
	c.add(k, 0, square(30*c.height(c.observations[0].value)*(grid[k+1]-grid[k])/grid[k]), -1, 1)

	factor, ok := lapack64.Pbtrf(c.band)
	if !ok { // rounding spoilt this draw, so the last one stands
		copy(c.mean, c.draw)
		return
	}
	mean, draw := blas64.Vector{N: len(grid), Inc: 1, Data: c.mean}, blas64.Vector{N: len(grid), Inc: 1, Data: c.draw}
	blas64.Tbsv(blas.Trans, factor, mean)
	for i, value := range c.mean {
		c.draw[i] = value + widen*c.random.NormFloat64()
	}
	blas64.Tbsv(blas.NoTrans, factor, mean)
	blas64.Tbsv(blas.NoTrans, factor, draw)
}

// add enters into the normal equations that a sum over neighbouring loads is near a value.
func (c *curve) add(first int, value, variance float64, factors ...float64) {
	for i, one := range factors {
		c.mean[first+i] += one * value / variance
		for j, other := range factors[i:] {
			c.band.Data[3*(first+i)+j] += one * other / variance
		}
	}
}

// rising writes the nearest curve that never falls, by pooling neighbours that do.
func (c *curve) rising(into, values []float64) []float64 {
	type pool struct {
		sum, weight float64
		count       int
	}
	pools := make([]pool, 0, 64)
	for i, value := range values {
		p := pool{value * c.weights[i], c.weights[i], 1}
		for n := len(pools); n > 0 && pools[n-1].sum*p.weight > p.sum*pools[n-1].weight; n-- {
			p, pools = pool{p.sum + pools[n-1].sum, p.weight + pools[n-1].weight, p.count + pools[n-1].count}, pools[:n-1]
		}
		pools = append(pools, p)
	}
	into = into[:0]
	for _, p := range pools {
		for range p.count {
			into = append(into, p.sum/p.weight)
		}
	}
	return into
}

// locate finds the piece that holds x, and the share of the way along it. xs has two values or more.
func locate(xs []float64, x float64) (piece int, share float64) {
	above, _ := slices.BinarySearch(xs, x)
	piece = min(max(above-1, 0), len(xs)-2)
	if xs[piece+1] == xs[piece] {
		return piece, 0
	}
	return piece, min(max((x-xs[piece])/(xs[piece+1]-xs[piece]), 0), 1)
}

// interpolate stays level beyond the ends.
func interpolate(xs, ys []float64, x float64) float64 {
	if len(xs) == 1 {
		return ys[0]
	}
	piece, share := locate(xs, x)
	return ys[piece] + share*(ys[piece+1]-ys[piece])
}

func square(x float64) float64 { return x * x }
