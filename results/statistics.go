package results

import (
	"slices"

	"github.com/montanaflynn/stats"
)

// statistics gives any percentile of some values, or for zero their mean; nil if there are none.
type statistics func(percentile float64) *float64

func statisticsOf(values []float64) statistics {
	values = sortedCopy(values)
	return func(p float64) *float64 {
		if p == 0 {
			return meanOf(values)
		}
		return percentile(values, p)
	}
}

func sortedCopy(values []float64) []float64 {
	values = slices.Clone(values)
	slices.Sort(values)
	return values
}

// percentile interpolates linearly at (n-1)p, as NumPy does by default.
func percentile(values []float64, p float64) *float64 {
	return orNil(stats.Percentile(values, p))
}

func meanOf(values []float64) *float64 { return orNil(stats.Mean(values)) }

// orNil turns the only error that stats gives here, that of no input, into "not measured".
func orNil(value float64, err error) *float64 {
	if err != nil {
		return nil
	}
	return &value
}

func ratio(part, whole float64) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(part / whole)
}
