package results

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/runpath"
)

// StoredTimeline lies beside the samples of a series over time. With the record's limits and classes, it is all that it takes to fold them again.
type StoredTimeline struct {
	Origin time.Time `json:"origin"`
	// Slice and WarmUp are in nanoseconds. Phases are spelled as ParsePhase reads them.
	Slice          time.Duration   `json:"slice_ns"`
	WarmUp         time.Duration   `json:"warm_up_ns,omitempty"`
	Phases         []string        `json:"phases,omitempty"`
	BatchSize      int             `json:"batch_size,omitempty"`
	Sessions       bool            `json:"sessions,omitempty"`
	Rate           float64         `json:"rate,omitempty"`
	Arrival        string          `json:"arrival,omitempty"`
	MaxFailureRate float64         `json:"max_failure_rate"`
	Percentiles    []Figure        `json:"percentiles,omitempty"`
	Bounded        BoundedFailures `json:"bounded,omitzero"`
}

// Stored is the plan as it is kept.
func (p TimelinePlan) Stored(origin time.Time, bounded BoundedFailures) StoredTimeline {
	stored := StoredTimeline{
		Origin: origin, Slice: p.Slice, WarmUp: p.WarmUp, BatchSize: p.Load.BatchSize, Sessions: p.Load.Sessions, Rate: p.Load.Rate, Arrival: p.Load.Arrival,
		MaxFailureRate: p.Criteria.MaxFailureRate, Percentiles: p.Criteria.Percentiles, Bounded: bounded,
	}
	for _, phase := range p.Phases {
		stored.Phases = append(stored.Phases, phase.String())
	}
	return stored
}

// Tick says that a series was still on At a moment, with so many requests begun. Those that had ended by then are on disk.
// Without it, a pause before a kill would look like a server that hung.
type Tick struct {
	At    float64 `json:"at"`
	Begun int     `json:"begun"`
}

func (r *Record) criteria(limits Limits) Criteria {
	return Criteria{Limits: limits, Mix: r.Mix, MaxClientLag: r.Environment.MaxClientLag}
}

// timeline is empty, and cuts a series as the run did.
func (r *Run) timeline(series string, limits Limits) (*Timeline, BoundedFailures, error) {
	for stored, err := range decodeSeries[StoredTimeline](runpath.Samples(r.Dir, series+runpath.TimelineSuffix)) {
		if err != nil {
			return nil, BoundedFailures{}, err
		}
		plan := TimelinePlan{
			Criteria: r.Record.criteria(limits), Slice: stored.Slice, WarmUp: stored.WarmUp,
			Load: Point{BatchSize: stored.BatchSize, Sessions: stored.Sessions, Rate: stored.Rate, Arrival: stored.Arrival},
		}
		plan.Criteria.MaxFailureRate, plan.Criteria.Percentiles = stored.MaxFailureRate, stored.Percentiles
		for _, text := range stored.Phases {
			phase, parseErr := ParsePhase(text)
			plan.Phases, err = append(plan.Phases, phase), cmp.Or(err, parseErr)
		}
		if err != nil || plan.Slice <= 0 {
			break
		}
		timeline := NewTimeline(plan)
		timeline.Series, timeline.Origin = series, stored.Origin
		return timeline, stored.Bounded, nil
	}
	return nil, BoundedFailures{}, fmt.Errorf("the timeline of the series %s is damaged", series)
}

// refolded is the course of one window.
type refolded struct {
	Course
	bounded BoundedFailures
}

func (r *Run) refold(window Window, limits Limits) (refolded, error) {
	timeline, bounded, err := r.timeline(window.Series, limits)
	if err != nil {
		return refolded{}, err
	}
	for sample, err := range r.Samples(window.Series) {
		if err != nil {
			return refolded{}, err
		}
		timeline.Add(sample)
	}
	timeline.End(window)
	return refolded{timeline.Course(), bounded}, nil
}

// replaceCourses takes the slices, phases and outages from the first course on. Those that the record had keep their telemetry.
func (r *Record) replaceCourses(courses ...Course) {
	stored := r.OverTime
	r.Slices, r.Outages = nil, slices.Clone(r.Outages)
	for _, course := range courses {
		if !course.Origin.IsZero() {
			r.AddCourse(course)
		}
	}
	if len(r.Slices) == 0 {
		r.OverTime = stored
		return
	}
	const rounding = 2e-3
	startOf := func(p Point) float64 { return *orBlank(p.Start) }
	earlier := 0
	for earlier < len(stored.Slices) && startOf(stored.Slices[earlier]) < startOf(r.Slices[0])-rounding {
		earlier++
	}
	r.Slices = slices.Concat(stored.Slices[:earlier], r.Slices)
	for _, lists := range [][2][]Point{{stored.Slices, r.Slices}, {stored.Phases, r.Phases}} {
		was, now := lists[0], lists[1]
		for i := range min(len(was), len(now)) {
			if math.Abs(startOf(was[i])-startOf(now[i])) < rounding {
				now[i].GPU, now[i].Server = was[i].GPU, was[i].Server
			}
		}
	}
}

// RecoverCourse gives the record of a killed run over time the slices and phases that only its samples have: those that
// waited for a hung request, or for the end of a pause. It changes no file, nor any copy of the record.
func (r *Run) RecoverCourse() error {
	if r.Record.SLO == nil {
		return nil
	}
	course, err := r.killedCourse(r.Record.SLO.All())
	if err != nil {
		return fmt.Errorf("the last slices of %s cannot be recovered: %w", r.Record.SubmissionID, err)
	}
	if len(course.Slices) > 0 {
		r.Record.replaceCourses(course)
		r.Record.Creep = r.Record.creep()
	}
	return nil
}

// killedCourse is that of the series which has ticks, and so never ended. It is empty without one.
func (r *Run) killedCourse(limits Limits) (Course, error) {
	if r.Record.Outcome != "" {
		return Course{}, nil
	}
	entries, _ := os.ReadDir(filepath.Join(r.Dir, runpath.SamplesFolder)) // a lone record has none
	for _, entry := range entries {
		series, found := strings.CutSuffix(entry.Name(), runpath.TicksSuffix+".jsonl"+runpath.PartialSuffix)
		if !found || slices.ContainsFunc(r.Record.windows(), func(w Window) bool { return w.Series == series }) {
			continue
		}
		timeline, _, err := r.timeline(series, limits)
		if err != nil {
			return Course{}, err
		}
		path, _ := runpath.Samples(r.Dir, series)
		if _, err := os.Stat(path + runpath.PartialSuffix); err != nil {
			return Course{}, err
		}
		var ticks []Tick
		for tick := range wholeLines[Tick](r.Dir, series+runpath.TicksSuffix) {
			ticks = append(ticks, *tick)
		}
		if len(ticks) > 0 {
			return timeline.foldKilled(wholeLines[Sample](r.Dir, series), ticks), nil
		}
	}
	return Course{}, nil
}

// wholeLines reads a file that was never committed, up to the line that the kill cut.
func wholeLines[T any](dir, series string) iter.Seq[*T] {
	path, err := runpath.Samples(dir, series)
	return func(yield func(*T) bool) {
		for value, err := range decodeSeries[T](path+runpath.PartialSuffix, err) {
			if err != nil || !yield(value) {
				return
			}
		}
	}
}

// foldKilled folds what had begun by the last tick.
func (t *Timeline) foldKilled(samples iter.Seq[*Sample], ticks []Tick) Course {
	until := ticks[len(ticks)-1].At
	window := Window{Close: min(t.close, until)}
	for sample := range samples {
		if sample.Start >= until || sample.Phase == CoolDown {
			sample.Phase, window.Close = CoolDown, min(window.Close, sample.Start)
		}
		t.Add(sample)
	}
	unfinished := t.unfinished(ticks)
	t.End(window)
	course := t.Course()
	// firstUnfinished is where in a stretch the oldest unfinished request may have begun.
	firstUnfinished := func(p *Point) (at float64, found bool) {
		from := t.open + *p.Start
		i := slices.IndexFunc(unfinished, func(u period) bool { return u.to > from && u.from < from+p.Seconds-1e-9 })
		if i < 0 {
			return 0, false
		}
		return max(unfinished[i].from, from), true
	}
	for i := range course.Slices {
		if _, found := firstUnfinished(&course.Slices[i]); found {
			course.Slices[i] = course.Slices[i].withoutTimings()
		}
	}
	for i := range course.Phases {
		phase := &course.Phases[i]
		if at, found := firstUnfinished(phase); found {
			*phase = t.phaseUpTo(*phase, at, samples)
		}
		if phase.CutShort {
			phase.RecoverySeconds, phase.Unrecovered = nil, false
		}
	}
	// The unfinished requests may have been served.
	course.Outages = slices.DeleteFunc(course.Outages, func(o Outage) bool {
		return o.Ongoing && len(unfinished) > 0 && unfinished[0].from < t.open+o.Start
	})
	return course
}

// unfinished gives, in order, the periods in which requests began that have no sample. Each lies between its neighbours by number.
func (t *Timeline) unfinished(ticks []Tick) (periods []period) {
	next, after := t.next, t.lastStart
	add := func(upTo int, before float64) {
		if upTo <= next {
			return
		}
		p := period{after, before}
		for _, tick := range ticks {
			if tick.Begun <= next {
				p.from = max(p.from, tick.At)
			} else if tick.Begun >= upTo {
				p.to = min(p.to, tick.At)
			}
		}
		// No request is missing from the slices that have ended.
		if p.from -= reordering; t.slices.ended > 0 {
			p.from = max(p.from, t.open+t.slices.edge(t.slices.ended))
		}
		periods = append(periods, p)
	}
	for _, index := range slices.Sorted(maps.Keys(t.waiting)) {
		add(index, t.waiting[index].Start+reordering)
		next, after = index+1, t.waiting[index].Start
	}
	add(ticks[len(ticks)-1].Begun, math.Inf(1))
	return periods
}

// withoutTimings is a slice whose slowest requests are missing. What ended in it is still known.
func (p *Point) withoutTimings() Point {
	cut := Point{
		Name: p.Name, Phase: p.Phase, Start: p.Start, Seconds: p.Seconds,
		BatchSize: p.BatchSize, Sessions: p.Sessions, Rate: p.Rate, RateFrom: p.RateFrom, Arrival: p.Arrival,
		Throughput: p.Throughput, Goodput: p.Goodput, OutputTokensPerSecond: p.OutputTokensPerSecond, InputsPerSecond: p.InputsPerSecond,
		Requests: p.Requests, Failed: p.Failed, Errors: p.Errors, ErrorExamples: p.ErrorExamples, MaxFailureRate: p.MaxFailureRate,
		CutShort: true, InvalidReason: "it was cut short: some of its requests had not ended",
	}
	if p.Name == "" {
		cut.Verdict = Inconclusive
	}
	for _, class := range p.Classes {
		cut.Classes = append(cut.Classes, class.withoutTimings())
	}
	return cut
}

// phaseUpTo closes a phase where its oldest unfinished request began, as a run that is called off does.
func (t *Timeline) phaseUpTo(whole Point, end float64, samples iter.Seq[*Sample]) Point {
	window, tally := whole.Windows[0], NewTally(t.plan.Criteria)
	window.Close, window.Last = end, false
	for sample := range samples {
		tally.addWithin(window, sample)
	}
	tally.EndWindow(window)
	point, load := tally.Point(), t.loadOf(*whole.Start, end-t.open, true)
	point.Phase, point.BatchSize, point.Sessions, point.Rate, point.RateFrom, point.Arrival = load.Phase, load.BatchSize, load.Sessions, load.Rate, load.RateFrom, load.Arrival
	point.Start, point.Seconds, point.LongestOutage = whole.Start, math.Round((end-window.Open)*1e6)/1e6, whole.LongestOutage
	point.judgeStretch(t.plan.Criteria.Limits)
	point.cutPhase()
	if point.Verdict == "" && point.Load() > 0 {
		point.Verdict = Inconclusive
	}
	return point
}

// cutPhase marks one that was cut short. It may have failed, but cannot have passed.
func (p *Point) cutPhase() {
	if p.CutShort = true; p.Valid || p.Requests == 0 {
		p.Valid, p.InvalidReason = false, "it was cut short after "+secondsText(p.Seconds)
	}
	if p.Verdict == Pass {
		p.Verdict = Inconclusive
	}
}

// windows are those of all points, in the order in which they were measured.
func (r *Record) windows() (windows []Window) {
	for _, point := range r.Points() {
		windows = slices.Concat(windows, point.Windows, orBlank(point.Unfinished).Windows)
	}
	slices.SortStableFunc(windows, func(a, b Window) int { return a.Origin.Compare(b.Origin) })
	return windows
}
