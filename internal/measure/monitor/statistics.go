package monitor

import (
	"iter"
	"slices"
	"time"

	"github.com/servebench/servebench/results"
)

const (
	// A window gives a figure from at least minReadings readings that span minCoverage of it.
	minReadings = 3
	minCoverage = 0.5
	// minSlowReadings of a source that seldom refreshes give the energy between them exactly.
	minSlowReadings = 2
	// Among several windows of a point, one of up to briefSeconds needs a single reading.
	briefSeconds = 10
	// A gap longer than maxGap seconds, beyond the source's own refresh, covers nothing.
	maxGap = 5
	// minWindowShare is how much of a point's time must be in windows that give the figure.
	minWindowShare = 0.8
)

// track is the readings of one card or replica around a window, in order of time.
type track struct {
	source source
	// They are a range of a journal.
	journal  *journal
	from, to int
	window   span
	// seconds is the window's length.
	seconds float64
	// pooled is set where other windows make up for the few readings of a brief one.
	pooled bool
	// lag is how many seconds before the window a reading that was taken inside it may reach back.
	lag float64
}

// series yields them all. As from a journal, no pointer of theirs may be kept.
func (t track) series() iter.Seq[results.Reading] {
	if t.journal == nil {
		return func(func(results.Reading) bool) {}
	}
	return t.journal.read(t.from, t.to)
}

// inside yields those that reflect nothing outside the window, but for its lag.
func (t track) inside(yield func(results.Reading) bool) {
	for r := range t.series() {
		if r.Time.Sub(t.window.from).Seconds() >= max(r.Age-t.lag, 0) && !r.Time.After(t.window.to) && !yield(r) {
			return
		}
	}
}

// field picks one quantity out of a reading.
type field func(results.Reading) *float64

// statistic reduces some values to one, and none to nil.
type statistic func([]float64) *float64

func sum(values []float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	total := 0.0
	for _, value := range values {
		total += value
	}
	return &total
}

func mean(values []float64) *float64 { return quotient(sum(values), new(float64(len(values)))) }

func highest(values []float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	return new(slices.Max(values))
}

func quotient(dividend, divisor *float64) *float64 {
	if dividend == nil || divisor == nil || *divisor <= 0 {
		return nil
	}
	return new(*dividend / *divisor)
}

// summary folds a quantity's values, in order of time.
type summary struct {
	count, falls           int
	sum, most, first, last float64
}

func (s *summary) add(value float64) {
	if s.count == 0 {
		s.most, s.first, s.last = value, value, value
	}
	s.count++
	s.sum += value
	s.most = max(s.most, value)
	if value < s.last {
		s.falls++
	}
	s.last = value
}

// values sums up a quantity, and gives the seconds from its first value to its last. It counts none if they cannot speak for the window.
func (t track) values(of field) (values summary, span float64) {
	var last time.Time
	covered := 0.0
	for reading := range t.inside {
		value := of(reading)
		if value == nil {
			continue
		}
		if values.count > 0 {
			gap := reading.Time.Sub(last).Seconds()
			if span += gap; gap <= maxGap+reading.Age {
				covered += gap
			}
		}
		values.add(*value)
		last = reading.Time
	}
	least, coverable := minReadings, t.seconds
	if slow := t.slowRefresh(); slow > 0 {
		least, coverable = minSlowReadings, t.seconds-2*slow
	}
	if !t.pooled && (values.count < least || covered < minCoverage*coverable) {
		return summary{}, 0
	}
	return values, span
}

// slowRefresh is the age of a card's readings, if they come so seldom that a window loses much at its ends; else zero.
func (t track) slowRefresh() float64 {
	for first := range t.inside {
		if first.Source == sourceDCGM && first.Age > maxGap {
			return first.Age
		}
		break
	}
	return 0
}

// gaugeMean measures a track by the mean of one quantity.
func gaugeMean(of field) func(track) *float64 {
	return func(t track) *float64 {
		values, _ := t.values(of)
		return quotient(&values.sum, new(float64(values.count)))
	}
}

// gaugeMax measures a track by the highest value of one quantity.
func gaugeMax(of field) func(track) *float64 {
	return func(t track) *float64 {
		if values, _ := t.values(of); values.count > 0 {
			return &values.most
		}
		return nil
	}
}

// increase is nil for a counter that fell: what it had counted before its reset is unknown.
func (t track) increase(of field) (amount *float64, span float64) {
	values, span := t.values(of)
	if values.count == 0 || values.falls > 0 {
		return nil, 0
	}
	return new(values.last - values.first), span
}

// stretch is a window's tracks.
type stretch struct {
	seconds float64
	tracks  []track
	// series runs from the first request to the last reply, around the window.
	window, series span
	traffic        traffic
}

func (s stretch) orWindow(during span) span {
	if during.from.IsZero() {
		return s.window
	}
	return during
}

// stretches are a point's windows.
type stretches []stretch

func (all stretches) seconds() (total float64) {
	for _, s := range all {
		total += s.seconds
	}
	return total
}

// each measures every track, and joins those of a window. It leaves out a window in which any track gives
// nothing, and gives nothing if too much is left out. Windows too short for the source do not count against that.
func (all stretches) each(join statistic, measure func(track) *float64) (values, weights []float64) {
	tooShort, lost := 0.0, 0.0
	for _, s := range all {
		for _, t := range s.tracks {
			tooShort = max(tooShort, (minSlowReadings+1)*t.slowRefresh())
		}
	}
	for _, s := range all {
		var parts []float64
		for _, t := range s.tracks {
			if part := measure(t); part != nil {
				parts = append(parts, *part)
			}
		}
		if len(parts) > 0 && len(parts) == len(s.tracks) {
			values, weights = append(values, *join(parts)), append(weights, s.seconds)
		} else if s.seconds >= tooShort {
			lost += s.seconds
		}
	}
	if len(values) == 0 || *sum(weights) < minWindowShare*(*sum(weights)+lost) {
		return nil, nil
	}
	return values, weights
}

// average weighs the windows by their lengths.
func (all stretches) average(join statistic, measure func(track) *float64) *float64 {
	values, weights := all.each(join, measure)
	for i := range values {
		values[i] *= weights[i]
	}
	return quotient(sum(values), sum(weights))
}

func (all stretches) peak(join statistic, measure func(track) *float64) *float64 {
	values, _ := all.each(join, measure)
	return highest(values)
}

// pool returns the windows with the brief ones marked, if there are enough for the least number of readings.
func (all stretches) pool() stretches {
	for i, s := range all {
		all[i].tracks = slices.Clone(s.tracks)
		for j := range s.tracks {
			all[i].tracks[j].pooled = len(all) >= minReadings && s.seconds <= briefSeconds
		}
	}
	return all
}
