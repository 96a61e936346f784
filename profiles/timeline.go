package profiles

import (
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// DefaultMaxOutage leaves a large model the time to load again.
const DefaultMaxOutage = 5 * time.Minute

// overTime reports a sweep whose windows get a timeline, and live through an outage.
func (s Sweep) overTime() bool {
	return len(s.loads()) > 0 && (len(s.Phases) > 0 || s.Slice > 0 || s.Duration > 0)
}

// SliceLength is the given one, or one that suits the whole sweep. It is zero for a sweep that has no slices.
func (s Sweep) SliceLength() time.Duration {
	if !s.overTime() {
		return 0
	}
	if s.Slice > 0 {
		return s.Slice
	}
	limit := results.SliceLimit(len(s.Criteria.Mix))
	if len(s.Phases) > 0 {
		return s.Phases.DefaultSlice(limit)
	}
	var windows results.LoadPhases
	for range len(s.loads()) * max(s.Repeats, 1) {
		windows = append(windows, results.LoadPhase{Duration: s.Duration})
	}
	return windows.DefaultSlice(limit)
}

func (m *meter) phases() loadgen.Phases {
	s := m.sweep
	return loadgen.Phases{
		Phases: s.Phases, WarmUp: m.warmUp(0), Arrival: s.Arrival, Burstiness: s.Burstiness, Seed: s.Seed,
		Expected: s.Expected, Turns: s.Turns, Together: s.Together, Sessions: s.Sessions,
	}
}

// followOverTime gives a visit its timeline, and its series the patience for an outage.
func (m *meter) followOverTime(v *visit, loop loadgen.Loop, series *loadgen.Series) {
	plan := results.TimelinePlan{Criteria: m.sweep.Criteria, Slice: m.sweep.SliceLength(), Load: m.at(v.load, results.Point{})}
	if phases, ok := loop.(loadgen.Phases); ok {
		plan.Phases, plan.WarmUp = phases.Phases, phases.WarmUp
		plan.Load = results.Point{Arrival: string(phases.Arrival), Sessions: phases.Sessions}
	}
	v.timeline = results.NewTimeline(plan)
	v.timeline.Series = series.Name
	series.MaxOutage = m.sweep.maxOutage()
	begun, clock, file := new(atomic.Int64), m.subject.Clock, v.recording.file
	tick := func() error { return nil }
	series.Begun = begun
	series.Began = func(origin time.Time) {
		if v.timeline.Origin = origin; file == nil {
			return
		}
		stored := plan.Stored(origin, m.sweep.Bounded)
		// The origin has lost its monotonic clock.
		began, since := time.Now(), clock.At(time.Now()).Sub(origin)
		tick = func() error {
			return file.Tick(&stored, func() results.Tick {
				return results.Tick{At: (since + clock.Of(time.Since(began))).Seconds(), Begun: int(begun.Load())}
			})
		}
		go v.keepTicking(max(clock.Wall(min(plan.Slice, time.Second)/2), shortestTick), tick)
	}
	observe := series.Observe
	series.Observe = func(sample *results.Sample) error {
		if err := observe(sample); err != nil {
			return err
		}
		// The first tick stores the timeline, and no slice is stored before its samples.
		advanced := v.timeline.Add(sample)
		if !advanced && sample.Index > 0 {
			return nil
		}
		if err := tick(); err != nil || !advanced {
			return err
		}
		return m.announceCourse(v.timeline.Course())
	}
}

// shortestTick bounds the writes of a simulator that runs faster than the clock.
const shortestTick = 50 * time.Millisecond

// keepTicking leaves a full disk for the next sample to report.
func (v *visit) keepTicking(period time.Duration, tick func() error) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = tick()
		case <-v.done:
			return
		}
	}
}

func (s Sweep) maxOutage() time.Duration {
	if s.MaxOutage > 0 {
		return s.MaxOutage
	}
	return DefaultMaxOutage
}

// endTimeline announces the rest of a visit's course, and tells its point of it.
func (m *meter) endTimeline(v *visit, window results.Window, point *results.Point) error {
	if v.timeline == nil {
		return nil
	}
	v.timeline.End(window)
	course := v.timeline.Course()
	if course.Describe(point); len(m.sweep.Phases) > 0 {
		point.Overloaded, point.Capacity = false, nil // only a phase can be
		course.Excuse(point, m.sweep.Bounded)
	}
	return m.announceCourse(course)
}

func (m *meter) announceCourse(course results.Course) error {
	if m.sweep.OnCourse == nil || course.Origin.IsZero() {
		return nil
	}
	return m.sweep.OnCourse(course)
}
