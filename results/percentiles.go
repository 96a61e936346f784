package results

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
)

// FurtherPercentiles lists the percentiles that the records' points hold beside those that every point has.
func FurtherPercentiles(records ...*Record) []Figure {
	found := map[Figure]*float64{}
	for _, r := range records {
		for _, point := range slices.Concat(r.Points(), r.Phases, r.Slices[:min(len(r.Slices), 1)]) {
			maps.Copy(found, point.Percentiles)
			for _, class := range point.Classes {
				maps.Copy(found, class.Percentiles)
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// AllPercentiles names every percentile that a point has or that one of the records holds, so that runs can be shown alike.
func AllPercentiles(records ...*Record) (names []Figure) {
	for _, timing := range Timings() {
		names = append(names, timing.Figures()[1:]...)
	}
	return append(names, FurtherPercentiles(records...)...)
}

// AddPercentiles computes from the run's samples each of the figures that is a percentile and that a point lacks.
// It changes no file, nor any copy of the record. Its error names what a valid point still lacks.
func (r *Run) AddPercentiles(figures ...Figure) error {
	var first error
	if r.Record.Overall != nil {
		r.Record.Overall = new(*r.Record.Overall)
		first = r.addPercentiles(r.Record.Overall, figures)
	}
	for _, points := range []*[]Point{&r.Record.Latencies, &r.Record.Rates, &r.Record.Phases} {
		*points = slices.Clone(*points)
		for i := range *points {
			if err := r.addPercentiles(&(*points)[i], figures); (*points)[i].Valid {
				first = cmp.Or(first, err)
			}
		}
	}
	return first
}

func (r *Run) addPercentiles(point *Point, figures []Figure) (err error) {
	// A timing without a mean was not measured, as TTFT without streaming.
	missing := slices.DeleteFunc(slices.Clone(figures), func(f Figure) bool {
		m := f.Metric()
		return m.Percentile == 0 || point.Figure(f) != nil || point.Figure(m.sibling(0)) == nil
	})
	if len(missing) > 0 {
		if cause := r.computePercentiles(point, missing); cause != nil {
			return fmt.Errorf("the record of %s has no %s, and %w", r.Record.SubmissionID, missing[0], cause)
		}
	}
	point.Repeats = slices.Clone(point.Repeats)
	for i := range point.Repeats {
		err = cmp.Or(err, r.addPercentiles(&point.Repeats[i], figures))
	}
	return err
}

func (r *Run) computePercentiles(point *Point, figures []Figure) error {
	if len(point.Windows) == 0 {
		return errors.New("the run kept no samples to compute it from; measure it again")
	}
	tally, err := r.Tally(Criteria{Mix: r.Record.Mix, Percentiles: figures}, point.Windows)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the samples to compute it from are not beside it; name the run's whole folder, or measure it again")
	} else if err != nil {
		return fmt.Errorf("its samples cannot be read: %w", err)
	}
	again := tally.Point()
	for _, figure := range figures {
		if mean := figure.Metric().sibling(0); !r.gives(&again, point, mean) {
			err = fmt.Errorf("the samples beside it do not give its %s %s; restore the run's folder, or measure it again", mean, point.Place())
			continue
		}
		point.SetFigure(figure, again.Figure(figure))
	}
	return err
}

// gives reports that a fold of the samples has a stored point's requests, and its mean if it has one.
// Another run's samples may lie beside a copied record, and another tool may define a timing otherwise.
func (r *Run) gives(again, point *Point, mean Figure) bool {
	stored, computed, slack := point.Figure(mean), again.Figure(mean), 1e-6
	if r.Record.Imported != nil {
		slack = 1e-3 // tools round
	}
	return again.Requests == point.Requests && (stored == nil || computed != nil && math.Abs(*computed-*stored) <= slack**stored)
}

// Tally reads stored windows back.
func (r *Run) Tally(criteria Criteria, windows []Window) (*Tally, error) {
	tally := NewTally(criteria)
	for _, window := range windows {
		for sample, err := range r.Samples(window.Series) {
			if err != nil {
				return nil, err
			}
			tally.addWithin(window, sample)
		}
		tally.EndWindow(window)
	}
	return tally, nil
}

// addWithin allows for the series of a phase, which holds the other phases too.
func (t *Tally) addWithin(window Window, sample *Sample) {
	if window.Part && sample.Phase == Measured && !window.startsInside(sample) {
		sample.Phase = Carried
	}
	t.Add(sample)
}
