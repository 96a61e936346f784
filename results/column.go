package results

import (
	"iter"
	"math"

	"github.com/servebench/servebench/internal/io/spill"
)

// numbers keeps a number for each request, in a fixed amount of memory.
type numbers = spill.List[float64]

// column is a view of numbers in their order. It copies none of them.
type column struct {
	list     *numbers
	from, to int
	// change, if set, is applied to each value.
	change func(float64) float64
}

func columnOf(list *numbers) column { return column{list: list, to: list.Len()} }

func (c column) len() int { return c.to - c.from }

func (c column) part(from, to int) column {
	c.from, c.to = c.from+from, c.from+to
	return c
}

func (c column) halves() (first, second column) {
	return c.part(0, c.len()/2), c.part(c.len()/2, c.len())
}

func (c column) all() iter.Seq[float64] {
	return func(yield func(float64) bool) {
		for value := range c.list.Range(c.from, c.to) {
			if c.change != nil {
				value = c.change(value)
			}
			if !yield(value) {
				return
			}
		}
	}
}

func (c column) mean() float64 {
	sum := 0.0
	for value := range c.all() {
		sum += value
	}
	return sum / float64(c.len())
}

// squares sums the squared distances from the mean.
func (c column) squares() (sum float64) {
	mean := c.mean()
	for value := range c.all() {
		sum += (value - mean) * (value - mean)
	}
	return sum
}

// independentError is the error of the mean, were the values independent.
func (c column) independentError() float64 {
	return math.Sqrt(c.squares() / float64(c.len()-1) / float64(c.len()))
}
