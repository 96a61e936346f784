package profiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// meter measures windows at given loads, and pools the windows of each load into one point.
type meter struct {
	sweep   Sweep
	subject Subject
	levels  map[float64]*level
	// running holds the visits that have yet to be pooled, oldest first.
	running []*visit
	// mu guards them and their recordings, whose samples come from several loops at once.
	mu sync.Mutex
}

type level struct {
	tally *results.Tally
	point results.Point
}

// windowSize is a number of measured requests or a duration. With both, a closed loop ends at the first.
type windowSize struct {
	requests int
	duration time.Duration
	// unscaled is for an open loop's window that will be pooled with others; see loadgen.OpenLoop.
	unscaled bool
}

func newMeter(sweep Sweep, subject Subject) (*meter, error) {
	m := &meter{sweep: sweep, subject: subject, levels: map[float64]*level{}}
	for _, point := range sweep.Earlier {
		if subject.Run == nil {
			return nil, errors.New("continuing from earlier points needs their run")
		}
		if point.CutShort || slices.ContainsFunc(point.Windows, lostWorker) {
			continue // it is measured again
		}
		tally, err := subject.Run.Tally(sweep.Criteria, point.Windows)
		if err != nil {
			return nil, fmt.Errorf("cannot continue from the earlier points: %w", err)
		}
		point.Unfinished = nil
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
	// relay, if set, passes the load on from window to window.
	relay *loadgen.Relay
	// isRepeat keeps the window's own figures beside the pooled ones.
	isRepeat bool
	// endsIfFlooded ends the sweep if a large share of the point fails. probing lets it go on even if all of it does.
	endsIfFlooded, probing bool
	// later lists the loads that will follow, for the estimate of time.
	later []float64
}

// at names a point's load.
func (m *meter) at(load float64, point results.Point) results.Point {
	switch {
	case len(m.sweep.Phases) > 0:
		point.Arrival = results.ArrivalPhases
	case len(m.sweep.Trace) > 0:
		point.Rate, point.Arrival = load, "trace"
	case m.sweep.openLoop():
		point.Rate, point.Arrival = load, string(m.sweep.Arrival)
	default:
		point.BatchSize, point.Sessions = int(load), m.sweep.Sessions
	}
	return point
}

func (m *meter) seriesName(load float64, earlierWindows int) string {
	name := fmt.Sprintf("batch-%d", int(load))
	switch {
	case len(m.sweep.Phases) > 0:
		name = "phases"
	case len(m.sweep.Trace) > 0:
		name = "trace"
	case m.sweep.openLoop():
		name = fmt.Sprintf("rate-%g", load)
	}
	if earlierWindows > 0 {
		name += fmt.Sprintf("-%d", earlierWindows+1)
	}
	return name
}

func (m *meter) loop(next step) loadgen.Loop {
	sweep := m.sweep
	switch {
	case len(sweep.Phases) > 0:
		return m.phases()
	case len(sweep.Trace) > 0:
		return sweep.replay()
	case !sweep.openLoop():
		return loadgen.ClosedLoop{
			Workers: int(next.load), Requests: next.size.requests, Duration: next.size.duration, WarmUp: *cmp.Or(m.givenWarmUp(), new(time.Duration)),
			Expected: m.expected(next.load), Turns: sweep.Turns, Together: sweep.Together, Sessions: sweep.Sessions,
		}
	}
	return loadgen.OpenLoop{
		Rate: next.load, Arrival: sweep.Arrival, Burstiness: sweep.Burstiness, From: m.rampStart(next.load), Seed: sweep.Seed,
		Requests: next.size.requests, Duration: next.size.duration, WarmUp: m.warmUp(next.load), Unscaled: next.size.unscaled,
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

func (m *meter) warmUp(rate float64) time.Duration {
	return *cmp.Or(m.givenWarmUp(), new(max(2*m.expected(rate), m.sweep.WarmUp)))
}

// givenWarmUp is nil for a search's later visits, which take over a load that is already on.
func (m *meter) givenWarmUp() *time.Duration {
	if len(m.sweep.loads()) == 0 && len(m.levels)+len(m.running) > 0 {
		return nil
	}
	return m.sweep.GivenWarmUp
}

// measure runs one window from its warm-up to its last reply.
func (m *meter) measure(ctx context.Context, next step) error {
	v, err := m.begin(ctx, next)
	if err != nil {
		return err
	}
	<-v.done
	return m.poolFinished()
}

// poolFinished adds the visits that have ended to their points, in order, up to the first error.
func (m *meter) poolFinished() error {
	for len(m.running) > 0 && m.running[0].reached(m.running[0].done) {
		v := m.running[0]
		if v.err != nil && !errors.Is(v.err, loadgen.ErrAllFailed) {
			return v.err // the visit stays for keepCutShort
		}
		m.mu.Lock()
		m.running = m.running[1:]
		m.mu.Unlock()
		if err := m.pool(v); err != nil {
			return err
		}
	}
	return nil
}

func (m *meter) pool(v *visit) error {
	defer v.recording.close()
	if err := v.recording.commit(); err != nil {
		return err
	}
	current := cmp.Or(m.levels[v.load], v.level)
	for _, sample := range v.held {
		current.tally.Add(sample)
	}
	pointOf := func(tally *results.Tally) results.Point {
		tally.EndWindow(v.window)
		point := m.at(v.load, tally.Point())
		if v.err != nil {
			v.judgeAllFailed(&point)
		}
		return point
	}
	repeats := current.point.Repeats
	if v.own != nil {
		repeats = append(slices.Clone(repeats), pointOf(v.own))
	}
	earlier := current.point
	current.point, m.levels[v.load] = pointOf(current.tally), current
	current.point.Repeats = repeats
	current.point.LongestOutage, current.point.RecoverySeconds, current.point.Unrecovered = earlier.LongestOutage, earlier.RecoverySeconds, earlier.Unrecovered
	if err := m.endTimeline(v, v.window, &current.point); err != nil {
		return err
	}
	floods := v.endsIfFlooded && flooded(&current.point)
	if floods && !current.point.EndedSweep {
		endSweep(&current.point, "too many requests failed")
	}
	if err := m.announce(current.point); err != nil {
		return err
	}
	switch {
	case lostWorker(v.window):
		return errWorkerLost
	case current.point.EndedSweep:
		return loadgen.ErrAllFailed
	}
	return nil
}

func (m *meter) announce(latest results.Point) error {
	if m.sweep.OnPoint == nil {
		return nil
	}
	return m.sweep.OnPoint(m.points(), latest)
}

// flooded reports failures so far past the allowed share that a higher load or a further repeat is not worth its time.
func flooded(p *results.Point) bool {
	return p.SurelyFails() && float64(p.Failed) > max(0.1, 2*p.MaxFailureRate)*float64(p.Requests)
}

// errWorkerLost ends a sweep whose load can no longer be sent in full.
var errWorkerLost = errors.New("a worker was lost")

func lostWorker(window results.Window) bool { return window.LostWorker != "" }

// endSweep makes a point invalid even if its share of failures is still small.
func endSweep(point *results.Point, cause string) {
	reason := cause + ", so the sweep ended early"
	if point.EndedSweep = true; point.Valid {
		point.Valid, point.InvalidReason = false, reason
	} else if !point.ClientAtFault() {
		point.InvalidReason = reason + ": " + point.InvalidReason
	}
}
