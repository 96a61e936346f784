package rating

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// rowsAtOnce is how many rows of an inverse share a pass over the matrix, and still fit a core's cache.
const rowsAtOnce = 16

// standardErrors are the roots of the diagonal of the information's inverse. With the
// information as UᵀU, those are the lengths of the rows of U's inverse.
func (f *fit) standardErrors(ctx context.Context) ([]float64, error) {
	n := len(f.strength) - 1
	cells := make([]float64, n*n)
	for i, information := range f.diagonal[1:] {
		cells[i*n+i] = information
	}
	for i, p := range f.pairs {
		if low, high := min(p.a, p.b)-1, max(p.a, p.b)-1; low >= 0 {
			cells[low*n+high] = -f.weight[i]
		}
	}
	upper, ok := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Upper, N: n, Stride: n, Data: cells})
	if !ok {
		return nil, errUnsettled
	}
	lengths := make([]float64, n+1)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for first := 0; first < n && ctx.Err() == nil; first += rowsAtOnce {
		group.Go(func() error {
			inverseRowLengths(upper, first, lengths[1+first:1+min(first+rowsAtOnce, n)])
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return lengths, ctx.Err()
}

// inverseRowLengths solves xU = e for the unit rows e from the first on. Unlike
// lapack64.Trtri, that can be shared among cores and stopped.
func inverseRowLengths(u blas64.Triangular, first int, lengths []float64) {
	rows := make([][]float64, len(lengths))
	for i := range rows {
		rows[i] = make([]float64, u.N)
		rows[i][first+i] = 1
	}
	for k := first; k < u.N; k++ {
		factors := u.Data[k*u.Stride+k : k*u.Stride+u.N]
		for _, x := range rows {
			x[k] /= factors[0]
			floats.AddScaled(x[k+1:], -x[k], factors[1:])
		}
	}
	for i, x := range rows {
		lengths[i] = floats.Norm(x, 2)
	}
}
