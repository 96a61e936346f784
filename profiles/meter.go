package profiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// meter measures windows at given loads, and pools the windows of each load into one point.
type meter struct {
	sweep   Sweep
	subject Subject
	levels  map[float64]*level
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
	m := &meter{sweep: sweep, subject: subject, levels: map[float64]*level{}}
	for _, point := range sweep.Earlier {
		if subject.Run == nil {
			return nil, errors.New("continuing from earlier points needs their run")
		}
		if slices.ContainsFunc(point.Windows, lostWorker) {
			continue // it says nothing of the server, so it is measured again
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
		m.levels[point.Load()] = &level{tally: tally, point: point}
	}
	return m, nil
}

func (m *meter) points() []results.Point {
	var points []results.Point
	for _, load := range slices.Sorted(maps.Keys(m.levels)) {
		points = append(points, m.levels[load].point)
	}
	return points
}

// step is one window to measure.
type step struct {
	load float64
	size windowSize
	// enough, if set, sees the point as it grows, and may end a closed loop's window early.
	enough func(*results.Point) bool
	// isRepeat keeps the window's own figures beside the pooled ones.
	isRepeat bool
	// later lists the loads that will follow, for the estimate of time.
	later []float64
}

// at names a point's load.
func (m *meter) at(load float64, point results.Point) results.Point {
	switch {
	case len(m.sweep.Trace) > 0:
		point.Rate, point.Arrival = load, "trace"
	case m.sweep.openLoop():
		point.Rate, point.Arrival = load, string(m.sweep.Arrival)
	default:
		point.BatchSize = int(load)
	}
	return point
}

func (m *meter) seriesName(load float64, earlierWindows int) string {
	name := fmt.Sprintf("batch-%d", int(load))
	if len(m.sweep.Trace) > 0 {
		name = "trace"
	} else if m.sweep.openLoop() {
		name = fmt.Sprintf("rate-%g", load)
	}
	if earlierWindows > 0 {
		name += fmt.Sprintf("-%d", earlierWindows+1)
	}
	return name
}

func (m *meter) loop(next step, enough func() bool) loadgen.Loop {
	sweep := m.sweep
	switch {
	case len(sweep.Trace) > 0:
		return loadgen.Replay{Offsets: sweep.Trace}
	case !sweep.openLoop():
		return loadgen.ClosedLoop{
			Workers: int(next.load), Requests: next.size.requests, Duration: next.size.duration,
			Expected: m.expected(next.load), Enough: enough, Turns: sweep.Turns,
		}
	}
	return loadgen.OpenLoop{
		Rate: next.load, Arrival: sweep.Arrival, Burstiness: sweep.Burstiness, From: m.rampStart(next.load), Seed: sweep.Seed,
		Requests: next.size.requests, Duration: next.size.duration, WarmUp: m.warmUp(next.load),
	}
}

func (m *meter) rampStart(rate float64) float64 {
	start := 0.0
	for _, other := range m.sweep.Rates {
		if other < rate {
			start = max(start, other)
		}
	}
	return start
}

func (m *meter) warmUp(rate float64) time.Duration { return max(2*m.expected(rate), m.sweep.WarmUp) }

func (m *meter) measure(ctx context.Context, next step) error {
	current := m.levels[next.load]
	if current == nil {
		current = &level{tally: results.NewTally(m.sweep.Criteria)}
	}
	tallies := []*results.Tally{current.tally}
	if next.isRepeat {
		tallies = append(tallies, results.NewTally(m.sweep.Criteria))
	}
	window, loopErr := m.runWindow(ctx, next, m.seriesName(next.load, len(current.point.Windows)), tallies)
	if loopErr != nil && !errors.Is(loopErr, loadgen.ErrAllFailed) {
		return loopErr
	}
	points := make([]results.Point, len(tallies))
	for i, tally := range tallies {
		tally.EndWindow(window)
		if points[i] = m.at(next.load, tally.Point()); loopErr != nil {
			markHopeless(&points[i])
		}
	}
	points[0].Repeats = slices.Concat(current.point.Repeats, points[1:])
	current.point, m.levels[next.load] = points[0], current
	if m.sweep.OnPoint != nil {
		if err := m.sweep.OnPoint(m.points(), current.point); err != nil {
			return err
		}
	}
	if lostWorker(window) {
		return errWorkerLost
	}
	return loopErr
}

// errWorkerLost ends a sweep whose load can no longer be sent in full.
var errWorkerLost = errors.New("a worker was lost")

func lostWorker(window results.Window) bool { return window.LostWorker != "" }

// runWindow sends the load, and saves and tallies its samples.
func (m *meter) runWindow(ctx context.Context, next step, name string, tallies []*results.Tally) (results.Window, error) {
	progress := Progress{Label: new(m.at(next.load, results.Point{})).Label()}
	if next.enough == nil {
		progress.Total = next.size.requests
	}
	recording, err := m.subject.record(name, progress, m.forecast(next))
	if err != nil {
		return results.Window{}, err
	}
	defer recording.discard()
	var enough atomic.Bool
	measured, lookAt := 0, 0
	window, err := m.subject.drive(ctx, m.loop(next, enough.Load), recording.series(m.sweep.Timeout, func(sample *results.Sample) error {
		for _, tally := range tallies {
			tally.Add(sample)
		}
		if sample.Phase != results.Measured || next.enough == nil {
			return nil
		}
		// Each look sorts all the timings, so looks grow rarer as they grow dearer.
		if measured++; measured >= lookAt && !enough.Load() {
			lookAt = measured + measured/16
			enough.Store(next.enough(new(tallies[0].Point())))
		}
		return nil
	}))
	if err == nil || errors.Is(err, loadgen.ErrAllFailed) {
		err = cmp.Or(recording.commit(), err)
	}
	return window, err
}

// markHopeless makes a point invalid even if its share of failures is still small.
func markHopeless(point *results.Point) {
	const reason = "the server was failing every request, so the sweep ended early"
	if point.Valid {
		point.Valid, point.InvalidReason = false, reason
	} else if !point.ClientAtFault() {
		point.InvalidReason = reason + ": " + point.InvalidReason
	}
}
