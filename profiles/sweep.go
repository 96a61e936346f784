package profiles

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// DefaultRequests sizes a listed point that has neither a count nor a duration.
const DefaultRequests = 200

// A search ends at the first of these, unless the sweep sets its own.
const (
	DefaultPrecision = 0.03
	DefaultMaxTime   = 10 * time.Minute
)

// Sweep measures a server under rising load: at listed batch sizes or rates, along a
// trace, or, with none of these, wherever a search for the limits leads.
type Sweep struct {
	BatchSizes []int
	// RequiredBatchSizes are measured in full by a search over batch sizes, wherever it leads. Other sweeps ignore them.
	RequiredBatchSizes []int
	// Arrival makes the sweep an open loop, over Rates or a search of rates. With
	// loadgen.Ramp each point rises from the rate before it, the first from zero.
	Arrival    loadgen.Arrival
	Rates      []float64
	Burstiness float64
	// Phases run in their order with no pause, and give one point for them all. Arrival is then the pattern of their rates.
	Phases results.LoadPhases
	// Slice is the length of each slice of a run over time: one with Phases, or with listed loads and a Duration or a Slice.
	// MaxOutage is how long such a run waits for a server that fails every request. Zero means the default for either.
	Slice, MaxOutage time.Duration
	// Bounded names the failures that do not make a run of Phases invalid.
	Bounded results.BoundedFailures
	// MaxInFlight and HangUp are those of each loadgen.Series.
	MaxInFlight int
	HangUp      results.HangUp
	// Trace holds the times of a replay's requests.
	Trace []time.Duration
	// TraceTurns holds the expected times of the turns that follow from them, in rising order.
	TraceTurns []time.Duration
	// MaxBatchSize bounds a search: its batch sizes, or the mean requests in flight at its rates.
	MaxBatchSize int
	// A search ends once its 95% interval is within Precision of the answer, as a share, or at MaxTime. Without a
	// Precision it also ends at a budget of requests. Zero means the default, which for sized points is no MaxTime.
	Precision float64
	MaxTime   time.Duration
	// Together starts a closed loop's workers at once, where they are otherwise spread over one request's duration.
	Together bool
	// Seed decides the gaps between random arrivals.
	Seed int64
	// WarmUp is the least warm-up of an open loop, which otherwise takes two requests' time.
	WarmUp time.Duration
	// GivenWarmUp, if set, is the warm-up of an open loop and the least one of a closed loop. A search takes it once.
	GivenWarmUp *time.Duration
	// Turns is the length of the conversations that the subject's source starts, if any.
	Turns int
	// ThinkTime is the mean pause between their turns.
	ThinkTime time.Duration
	// Sessions says that the source gives agent sessions, which a batch size then counts. ThinkTime precedes each of their requests.
	Sessions bool
	// Requests or Duration sizes each point. With neither, a search sizes its own.
	Requests int
	Duration time.Duration
	// Timeout bounds each request; zero means no bound.
	Timeout time.Duration
	// Repeats is how many times the whole sweep is run. A point pools its repeats and keeps each one's figures.
	Repeats  int
	Criteria results.Criteria
	// Expected is a guess at a lone request's duration; it saves some warm-up.
	Expected time.Duration
	// TelemetryWindow, if set, is how long a load must last for the cards' readings to show it. A search that sizes
	// its own points then holds the loads around its answer that long, within MaxTime. Zero asks for nothing.
	TelemetryWindow func() time.Duration
	// Earlier holds points to continue from, whose samples are in the subject's run.
	Earlier []results.Point
	// OnPoint, if set, gets all points so far and the one just measured. An error ends the sweep.
	OnPoint func(all []results.Point, latest results.Point) error
	// OnCourse, if set, hears of each slice of a run over time as it ends, one call at a time with OnPoint. An error ends the sweep.
	OnCourse func(results.Course) error
}

// Run returns the points by rising load, also those finished before an error. When a
// server fails a large share of the requests, or a worker is lost, the sweep ends there, with that point marked invalid.
// When the context ends, a subject with a Run keeps the window so far, marked as cut short.
func (s Sweep) Run(ctx context.Context, subject Subject) ([]results.Point, error) {
	if len(s.Rates)+len(s.Phases) > 0 && s.Arrival == "" {
		s.Arrival = loadgen.Poisson
	}
	loads := s.loads()
	if err := s.check(loads); err != nil {
		return nil, err
	}
	m, err := newMeter(s, subject)
	if err != nil {
		return nil, err
	}
	if len(loads) == 0 {
		if loads, err = newSearch(m).run(ctx); err == nil {
			loads, err = s.addRequired(ctx, m, loads)
		}
	} else {
		s.countFirstRepeats(m)
	}
	if err == nil {
		err = s.walk(ctx, m, loads)
	}
	if ctx.Err() != nil {
		err = errors.Join(err, m.keepCutShort())
	}
	for _, v := range m.running {
		v.recording.close()
	}
	if errors.Is(err, loadgen.ErrAllFailed) || errors.Is(err, errWorkerLost) {
		err = nil
	}
	return m.points(), err
}

// check refuses, before any load, what would be ignored or measured twice.
func (s Sweep) check(loads []float64) error {
	switch {
	case len(s.BatchSizes) > 0 && s.openLoop() || len(s.Rates) > 0 && len(s.Trace) > 0 || len(s.Phases) > 0 && len(s.BatchSizes)+len(s.Rates)+len(s.Trace) > 0:
		return errors.New("a sweep takes only one of batch sizes, rates, phases and a trace")
	case len(s.Phases) > 0 && s.Repeats > 1:
		return errors.New("phases cannot be repeated; list them again")
	case len(loads) == 0 && (len(s.Criteria.Limits) == 0 || s.MaxBatchSize < 1 || s.Arrival == loadgen.Ramp):
		return errors.New("a sweep needs its loads listed, or limits and a largest batch size to search with")
	case len(slices.Compact(slices.Clone(loads))) < len(loads):
		return errors.New("a sweep lists a load twice; use Repeats to measure it again")
	}
	return nil
}

func (s Sweep) openLoop() bool { return s.Arrival != "" || len(s.Trace) > 0 }

// think is the mean pause before a request.
func (s Sweep) think() time.Duration {
	if s.Sessions {
		return s.ThinkTime
	}
	return s.ThinkTime * time.Duration(max(s.Turns-1, 0)) / time.Duration(max(s.Turns, 1))
}

func (s Sweep) replay() loadgen.Replay { return loadgen.Replay{Offsets: s.Trace, Later: s.TraceTurns} }

// loads are in rising order, and none for a search.
func (s Sweep) loads() []float64 {
	if len(s.Phases) > 0 {
		return []float64{0}
	}
	if len(s.Trace) > 0 {
		return []float64{s.replay().Rate()}
	}
	if s.openLoop() {
		return slices.Sorted(slices.Values(s.Rates))
	}
	var loads []float64
	for _, batchSize := range slices.Sorted(slices.Values(s.BatchSizes)) {
		loads = append(loads, float64(batchSize))
	}
	return loads
}

func (s Sweep) listedSize() windowSize {
	switch {
	case len(s.Phases) > 0:
		return windowSize{duration: s.Phases.Duration()}
	case len(s.Trace) > 0:
		return windowSize{requests: len(s.Trace) + len(s.TraceTurns)}
	case s.Requests == 0 && s.Duration == 0:
		return windowSize{requests: DefaultRequests}
	case s.Requests > 0:
		return windowSize{requests: s.Requests}
	}
	return windowSize{duration: s.Duration}
}

// addRequired tops the required batch sizes up to a listed point's size.
func (s Sweep) addRequired(ctx context.Context, m *meter, loads []float64) ([]float64, error) {
	if s.openLoop() {
		return loads, nil
	}
	for _, batchSize := range s.RequiredBatchSizes {
		load, size := float64(batchSize), s.listedSize()
		if !slices.Contains(loads, load) {
			loads = append(loads, load)
		}
		if level := m.levels[load]; level != nil {
			if size.requests -= level.point.Requests + level.point.Cancelled; size.requests <= 0 {
				continue
			}
		}
		if err := m.measure(ctx, step{load: load, size: size}); err != nil {
			return nil, err
		}
	}
	return loads, nil
}

// countFirstRepeats lets a sweep that was run once be continued with repeats.
func (s Sweep) countFirstRepeats(m *meter) {
	for _, level := range m.levels {
		if s.Repeats > 1 && len(level.point.Repeats) == 0 {
			level.point.Repeats = []results.Point{level.point}
		}
	}
}

// walk measures each load once for each repeat that it still lacks.
func (s Sweep) walk(ctx context.Context, m *meter, loads []float64) error {
	var plan []float64
	for repeat := range max(s.Repeats, 1) {
		for _, load := range loads {
			if level := m.levels[load]; level == nil || s.Repeats > 1 && len(level.point.Repeats) <= repeat {
				plan = append(plan, load)
			}
		}
	}
	for i, load := range plan {
		next := step{load: load, size: s.listedSize(), isRepeat: s.Repeats > 1, later: plan[i+1:], endsIfFlooded: i+1 < len(plan)}
		if err := m.measure(ctx, next); err != nil {
			return err
		}
		if !slices.Contains(plan[i+1:], load) {
			m.levels[load].tally = nil // it grows with the requests, and no window will be added
		}
	}
	return nil
}
