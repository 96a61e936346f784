package profiles

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// visit is one window while it is being measured. Under a relay it lasts until its slowest request ends, beside later visits.
type visit struct {
	step
	recording *recording
	level     *level
	// own tallies a repeat apart.
	own *results.Tally
	// held keeps a relayed visit's samples, since a point takes one window at a time.
	held []*results.Sample
	// timeline is set in a run over time.
	timeline *results.Timeline

	closed, cooled, done chan struct{}
	// window and err are set once it is done.
	window results.Window
	err    error
}

// begin starts a visit, and returns at once.
func (m *meter) begin(ctx context.Context, next step) (*visit, error) {
	v := &visit{
		step: next, level: cmp.Or(m.levels[next.load], &level{tally: results.NewTally(m.sweep.Criteria)}),
		closed: make(chan struct{}), cooled: make(chan struct{}), done: make(chan struct{}),
	}
	if next.isRepeat {
		v.own = results.NewTally(m.sweep.Criteria)
	}
	progress, earlier := Progress{Label: new(m.at(next.load, results.Point{})).Label()}, len(v.level.point.Windows)
	if next.relay == nil {
		progress.Total = next.size.requests
	}
	loop, forecast := m.loop(next), m.forecast(next)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.running {
		if other.recording.outdated = true; other.load == next.load {
			earlier++
		}
	}
	var err error
	if v.recording, err = m.subject.record(m.seriesName(next.load, earlier), progress, forecast); err != nil {
		return nil, err
	}
	m.running = append(m.running, v)
	series := v.recording.series(m.sweep.Timeout, v.keep)
	series.MaxInFlight, series.HangUp = m.sweep.MaxInFlight, m.sweep.HangUp
	if m.sweep.overTime() {
		m.followOverTime(v, loop, &series)
	}
	observe := series.Observe
	series.Observe = func(sample *results.Sample) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		return observe(sample)
	}
	if series.Relay = next.relay; next.relay != nil {
		series.Reached = func(milestone loadgen.Milestone) {
			close(map[loadgen.Milestone]chan struct{}{loadgen.Closed: v.closed, loadgen.Cooled: v.cooled}[milestone])
		}
	}
	go func() {
		defer close(v.done)
		v.window, v.err = m.subject.drive(ctx, loop, series)
	}()
	return v, nil
}

func (v *visit) keep(sample *results.Sample) error {
	if v.own != nil {
		v.own.Add(sample)
	}
	if v.relay == nil {
		v.level.tally.Add(sample)
	} else {
		v.held = append(v.held, sample)
	}
	return nil
}

// await returns at one of the visit's milestones, or at its end.
func (v *visit) await(milestone chan struct{}) {
	select {
	case <-milestone:
	case <-v.done:
	}
}

func (v *visit) reached(milestone chan struct{}) bool {
	select {
	case <-milestone:
		return true
	default:
		return false
	}
}

// judgeAllFailed takes the point of a visit that gave up because every request failed.
func (v *visit) judgeAllFailed(point *results.Point) {
	if v.timeline != nil && point.Failed < point.Requests {
		endSweep(point, "the server failed every request for longer than --max-outage (sweep.max_outage) allows")
	} else if !v.probing || point.Valid {
		endSweep(point, "the server was failing every request")
	}
}

// sketch is the visit's point without the requests that are still in flight. It is fit only to steer by.
func (m *meter) sketch(v *visit) (point results.Point, found bool) {
	m.mu.Lock()
	held := slices.Clone(v.held)
	m.mu.Unlock()
	tally, window := results.NewTally(m.sweep.Criteria), results.Window{Open: math.Inf(1), OpenLoop: m.sweep.openLoop()}
	measured := 0.0
	for _, sample := range held {
		if tally.Add(sample); sample.Phase == results.Measured {
			window.Open, window.Close, measured = min(window.Open, sample.Start), max(window.Close, sample.Start), measured+1
		}
	}
	if measured < 2 || window.Close == window.Open {
		return point, false
	}
	window.Close += (window.Close - window.Open) / (measured - 1)
	tally.EndWindow(window)
	return m.at(v.load, tally.Point()), true
}
