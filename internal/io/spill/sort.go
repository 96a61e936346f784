package spill

import (
	"cmp"
	"math"
	"slices"
)

// mergedAtOnce bounds the read buffers of a sort.
const mergedAtOnce = 32

// Sorted returns a sorted copy.
func Sorted(l *List[float64]) *List[float64] {
	return l.sorted(slices.Sort[[]float64], cmp.Compare[float64])
}

// SortedFunc returns a sorted copy, with equal values in any order.
func (l *List[T]) SortedFunc(compare func(a, b T) int) *List[T] {
	return l.sorted(func(run []T) { slices.SortFunc(run, compare) }, compare)
}

// sorted sorts runs that fit in memory, and merges them into ever longer ones.
func (l *List[T]) sorted(sort func([]T), compare func(a, b T) int) *List[T] {
	length, width := l.Len(), fitting[T](4*HeldBytes)
	runs, run := new(List[T]), make([]T, 0, min(length, width))
	for from := 0; from < length; from += width {
		run = slices.AppendSeq(run[:0], l.Range(from, min(from+width, length)))
		sort(run)
		if length <= width {
			return Of(run)
		}
		for _, value := range run {
			runs.Append(value)
		}
	}
	for ; width < length; width *= mergedAtOnce {
		longer := new(List[T])
		for from := 0; from < length; {
			var cursors []*cursor[T]
			for ; from < length && len(cursors) < mergedAtOnce; from += width {
				cursors = append(cursors, runs.cursor(from, min(from+width, length)))
			}
			longer.merge(cursors, compare)
		}
		runs.Clear()
		runs = longer
	}
	return runs
}

// merge appends sorted runs, none of them empty. It keeps them in order of their next values.
func (l *List[T]) merge(runs []*cursor[T], compare func(a, b T) int) {
	byNext := func(a, b *cursor[T]) int { return compare(a.ready[0], b.ready[0]) }
	for _, run := range runs {
		run.refill()
	}
	slices.SortFunc(runs, byNext)
	for len(runs) > 0 {
		first := runs[0]
		l.Append(first.ready[0])
		first.ready = first.ready[1:]
		if len(first.ready) == 0 && !first.refill() {
			runs = runs[1:]
			continue
		}
		place, _ := slices.BinarySearchFunc(runs[1:], first, byNext)
		copy(runs, runs[1:place+1])
		runs[place] = first
	}
}

// Percentile interpolates linearly at (n-1)p, as NumPy does by default. ranked gives each of at least one value, in rising order.
func Percentile(count int, ranked func(int) float64, p float64) float64 {
	rank, share := math.Modf(p / 100 * float64(count-1))
	low, high := ranked(int(rank)), ranked(min(int(rank)+1, count-1))
	if share == 0 || low == high {
		return low
	}
	return low + share*(high-low)
}
