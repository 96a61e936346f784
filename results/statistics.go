package results

import (
	"slices"

	"github.com/servebench/servebench/internal/io/spill"
)

// statistics gives any percentile of some values, or for zero their mean; nil if there are none.
type statistics func(percentile float64) *float64

func statisticsOf(values []float64) statistics {
	return statisticsOfSorted(spill.Of(slices.Sorted(slices.Values(values))))
}

func statisticsOfSorted(sorted *numbers) statistics {
	return func(p float64) *float64 {
		switch {
		case sorted.Len() == 0:
			return nil
		case p == 0:
			return new(columnOf(sorted).mean())
		}
		return new(percentile(sorted, p))
	}
}

func percentile(sorted *numbers, p float64) float64 {
	return spill.Percentile(sorted.Len(), sorted.At, p)
}

func ratio(part, whole float64) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(part / whole)
}
