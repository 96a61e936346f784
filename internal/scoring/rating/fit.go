package rating

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	maxSteps = 500
	// settled bounds the square of the distance left to go, in standard errors.
	settled = 1e-13
	// leastWeight keeps the information invertible where an upset joins models thousands of points apart.
	leastWeight = 1e-9
)

var errUnsettled = errors.New("the ratings do not settle, because the battles are too one-sided; add battles between models of like strength")

// fit is the Bradley-Terry model of one strongly connected group: a beats b with the
// chance logistic(strength[a] - strength[b]). Model 0 is the anchor, and stays at 0.
type fit struct {
	pairs    []pair
	strength []float64
	// The observed information is the Laplacian of the pairs with these weights, less the anchor's row and column.
	weight, diagonal []float64
}

// maximize finds the log strengths by Newton's method.
func maximize(ctx context.Context, models int, pairs []pair) (*fit, error) {
	f := &fit{pairs, make([]float64, models), make([]float64, len(pairs)), make([]float64, models)}
	for range maxSteps {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		gradient := f.gradient()
		step := f.solve(slices.Clone(gradient))
		if math.Abs(floats.Dot(gradient, step)) < settled {
			return f, nil
		}
		var widest float64
		for _, p := range pairs {
			widest = max(widest, math.Abs(step[p.a]-step[p.b]))
		}
		// This share of a step always raises a logistic likelihood. More is taken while that still rises.
		share := math.Log1p(widest) / widest
		for share <= 0.5 && f.slope(step, 2*share) > 0 {
			share *= 2
		}
		floats.AddScaled(f.strength, share, step)
	}
	return nil, errUnsettled
}

// surplus is a's wins less those expected at a lead in log strength, and the variance of its wins.
func (p pair) surplus(lead float64) (wins, variance float64) {
	odds := math.Exp(-math.Abs(lead))
	win, loss := 1/(1+odds), odds/(1+odds)
	if lead < 0 {
		win, loss = loss, win
	}
	return p.winsA*loss - p.winsB*win, (p.winsA + p.winsB) * win * loss
}

// gradient also renews the information.
func (f *fit) gradient() []float64 {
	gradient := make([]float64, len(f.strength))
	clear(f.diagonal)
	for i, p := range f.pairs {
		wins, variance := p.surplus(f.strength[p.a] - f.strength[p.b])
		gradient[p.a] += wins
		gradient[p.b] -= wins
		f.weight[i] = max(variance, leastWeight)
		f.diagonal[p.a] += f.weight[i]
		f.diagonal[p.b] += f.weight[i]
	}
	gradient[0] = 0
	return gradient
}

// slope is that of the log likelihood along a step, at a share of it.
func (f *fit) slope(step []float64, share float64) (sum float64) {
	for _, p := range f.pairs {
		change := step[p.a] - step[p.b]
		wins, _ := p.surplus(f.strength[p.a] - f.strength[p.b] + share*change)
		sum += wins * change
	}
	return sum
}

// solve divides by the information with preconditioned conjugate gradients, whose
// cost follows the pairs rather than the cube of the models. It uses up its argument.
func (f *fit) solve(residual []float64) []float64 {
	n := len(residual)
	x, product := make([]float64, n), make([]float64, n)
	scaled := floats.DivTo(make([]float64, n), residual, f.diagonal)
	direction, size := slices.Clone(scaled), floats.Dot(residual, scaled)
	enough := size * 1e-16
	for round := 0; size > enough && round < 10*n; round++ {
		clear(product)
		for i, p := range f.pairs {
			flow := f.weight[i] * (direction[p.a] - direction[p.b])
			product[p.a] += flow
			product[p.b] -= flow
		}
		product[0] = 0
		length := size / floats.Dot(direction, product)
		floats.AddScaled(x, length, direction)
		floats.AddScaled(residual, -length, product)
		next := floats.Dot(residual, floats.DivTo(scaled, residual, f.diagonal))
		floats.AddScaledTo(direction, scaled, next/size, direction)
		size = next
	}
	if math.IsNaN(size) {
		floats.AddConst(size, x) // a step that was not found must not pass for one of no length
	}
	return x
}
