package profiles

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// meter measures windows at given loads, and pools the windows of each load into one point.
type meter struct {
	sweep   Sweep
	subject Subject
	levels  map[int]*level
}

type level struct {
	tally *results.Tally
	point results.Point
}

// windowSize is a number of measured requests, or else a duration.
type windowSize struct {
	requests int
	duration time.Duration
}

func newMeter(sweep Sweep, subject Subject) (*meter, error) {
	m := &meter{sweep: sweep, subject: subject, levels: map[int]*level{}}
	for _, point := range sweep.Earlier {
		if subject.Run == nil {
			return nil, errors.New("continuing from earlier points needs their run")
		}
		tally := results.NewTally(sweep.Criteria)
		for _, window := range point.Windows {
			for sample, err := range subject.Run.Samples(window.Series) {
				if err != nil {
					return nil, fmt.Errorf("cannot continue from the earlier points: %w", err)
				}
				tally.Add(sample)
			}
			tally.EndWindow(window)
		}
		m.levels[point.BatchSize] = &level{tally: tally, point: point}
	}
	return m, nil
}

func (m *meter) points() []results.Point {
	var points []results.Point
	for _, batchSize := range slices.Sorted(maps.Keys(m.levels)) {
		points = append(points, m.levels[batchSize].point)
	}
	return points
}

func (m *meter) windowsAt(batchSize int) int {
	if level := m.levels[batchSize]; level != nil {
		return len(level.point.Windows)
	}
	return 0
}

// measure adds one window. later lists the loads that will follow, for the estimate of time.
func (m *meter) measure(ctx context.Context, batchSize int, size windowSize, later []int) error {
	name := fmt.Sprintf("batch-%d", batchSize)
	if earlier := m.windowsAt(batchSize); earlier > 0 {
		name += fmt.Sprintf("-%d", earlier+1)
	}
	progress := Progress{Label: fmt.Sprintf("batch size %d", batchSize), Total: size.requests}
	recording, err := m.subject.record(name, progress, m.forecast(batchSize, size, later))
	if err != nil {
		return err
	}
	defer recording.discard()

	current := m.levels[batchSize]
	if current == nil {
		current = &level{tally: results.NewTally(m.sweep.Criteria)}
	}
	tallies := []*results.Tally{current.tally}
	if m.sweep.Repeats > 1 {
		tallies = append(tallies, results.NewTally(m.sweep.Criteria))
	}
	loop := loadgen.ClosedLoop{Workers: batchSize, Requests: size.requests, Duration: size.duration, Expected: m.expected(batchSize)}
	window, loopErr := loop.Run(ctx, recording.series(m.sweep.Timeout, func(sample *results.Sample) error {
		for _, tally := range tallies {
			tally.Add(sample)
		}
		return nil
	}))
	if loopErr != nil && !errors.Is(loopErr, loadgen.ErrAllFailed) {
		return loopErr
	}
	if err := recording.commit(); err != nil {
		return err
	}
	points := make([]results.Point, len(tallies))
	for i, tally := range tallies {
		tally.EndWindow(window)
		points[i] = tally.Point()
		points[i].BatchSize = batchSize
		if loopErr != nil {
			markHopeless(&points[i])
		}
	}
	points[0].Repeats = slices.Concat(current.point.Repeats, points[1:])
	current.point, m.levels[batchSize] = points[0], current
	if m.sweep.OnPoint != nil {
		if err := m.sweep.OnPoint(m.points(), current.point); err != nil {
			return err
		}
	}
	return loopErr
}

// markHopeless makes a point invalid even if its share of failures is still small.
func markHopeless(point *results.Point) {
	const reason = "the server was failing every request, so the sweep ended early"
	if point.Valid {
		point.Valid, point.InvalidReason = false, reason
	} else if point.Errors[results.ClassClient] == 0 {
		point.InvalidReason = reason + ": " + point.InvalidReason
	}
}
