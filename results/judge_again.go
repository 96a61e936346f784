package results

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
)

// JudgedAgain marks a record whose limits are not those of its run. No stored record has it.
type JudgedAgain struct {
	// OwnLimits are those that the run had.
	OwnLimits Limits `json:"own_limits,omitempty"`
	// OwnGate is the result of its gate, whose verdict the record no longer has.
	OwnGate Result `json:"own_gate,omitempty"`
	// Lacking says why some points were judged by their stored figures alone. They have no goodput, attainment or recovery.
	Lacking string `json:"lacking,omitempty"`
}

// JudgeAgain folds the run's samples under other limits, as a run that had them from the start would have. Where samples
// are missing it judges the stored figures, and says so in JudgedAgain. It changes no file, nor any copy of the record.
func (r *Run) JudgeAgain(limits Limits) {
	record := &r.Record
	if record.Predicted {
		record.JudgedAgain, record.SLO = &JudgedAgain{OwnLimits: orBlank(record.SLO).All()}, &SLO{Limit: limits[MeanLatency], Limits: maps.Clone(limits)}
		delete(record.SLO.Limits, MeanLatency)
		record.deriveAnswers()
		return
	}
	notes := record.StoredNotes()
	j := &rejudging{run: r, limits: limits, own: orBlank(record.SLO).All(), courses: map[string]refolded{}}
	record.JudgedAgain = &JudgedAgain{OwnLimits: j.own, OwnGate: orBlank(record.Gate).Result}

	if record.Overall != nil {
		record.Overall = &j.points([]Point{*record.Overall}, j.point)[0]
	}
	record.Latencies, record.Rates = j.points(record.Latencies, j.point), j.points(record.Rates, j.point)
	err := j.lacking
	if err == nil {
		err = j.course()
	}
	if err != nil {
		j.courseByFigures()
		record.JudgedAgain.Lacking = lackOfSamples(err)
	}
	for _, points := range [][]Point{record.Latencies, record.Rates} {
		for i := range points {
			j.describe(&points[i])
		}
	}
	j.describe(record.Overall)

	record.Gate, record.Stages = nil, slices.Clone(record.Stages)
	for i, stage := range record.Stages {
		if stage.Name == "gate" && record.JudgedAgain.OwnGate != "" {
			record.Stages[i].Status, record.Stages[i].Reason = StageSkipped, "its verdict was on the run's own limits"
		}
	}
	record.SLO = &SLO{Limits: limits}
	record.deriveAnswers()
	record.Creep, record.Diagnoses = record.creep(), record.Diagnose()
	record.SetWarnings(notes)
}

var errNoSamples = errors.New("the run kept no samples")

func lackOfSamples(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "its samples are not beside its record"
	}
	return err.Error()
}

// rejudging is one run's judgment under other limits.
type rejudging struct {
	run         *Run
	limits, own Limits
	// lacking is the first reason for which a point could not be folded again.
	lacking error
	// courses holds those of the windows, by series.
	courses map[string]refolded
}

func (j *rejudging) points(stored []Point, judge func(*Point)) []Point {
	points := slices.Clone(stored)
	for i := range points {
		judge(&points[i])
	}
	return points
}

// point replaces what follows from the limits, and keeps the rest, which another release or tool may have computed otherwise.
func (j *rejudging) point(p *Point) {
	if p.Repeats = j.points(p.Repeats, j.point); p.Unfinished != nil {
		p.Unfinished = &j.points([]Point{*p.Unfinished}, j.point)[0]
	}
	again, err := j.fold(p)
	if err != nil {
		if p.forgetLimits(); j.lacking == nil {
			j.lacking = err
		}
		return
	}
	for figure := range j.own {
		holder, own := p.Holder(figure)
		if _, further := holder.Percentiles[own]; further && j.limits[figure] == 0 {
			p.Classes = slices.Clone(p.Classes)
			holder, _ = p.Holder(figure)
			holder.Percentiles = maps.Clone(holder.Percentiles)
			delete(holder.Percentiles, own)
		}
	}
	for figure := range j.limits {
		if p.Figure(figure) == nil {
			p.SetFigure(figure, again.Figure(figure))
		}
	}
	p.takeJudgment(&again, j.run.Record.Imported == nil)
}

// fold refuses samples that are not those which the point was made from.
func (j *rejudging) fold(p *Point) (Point, error) {
	if len(p.Windows) == 0 {
		return Point{}, errNoSamples
	}
	criteria := j.run.Record.criteria(j.limits)
	criteria.MaxFailureRate = p.MaxFailureRate
	tally, err := j.run.Tally(criteria, p.Windows)
	if err != nil {
		return Point{}, fmt.Errorf("its samples cannot be read (%w)", err)
	}
	again := tally.Point()
	if again.lostItsNumbers() {
		return again, errors.New(again.InvalidReason)
	}
	if !j.run.gives(&again, p, MeanLatency) || again.Failed != p.Failed || again.Sent < p.Sent {
		return again, fmt.Errorf("the samples beside its record do not give its figures %s", p.Place())
	}
	return again, nil
}

// takeJudgment takes from a fold of the point's samples what the limits decide. Of the validity, that is only whether the client was too slow.
func (p *Point) takeJudgment(again *Point, ownClient bool) {
	p.Goodput, p.Attainment, p.StdErr = again.Goodput, again.Attainment, maps.Clone(again.StdErr)
	if positive(p.Throughput, again.Throughput) && math.Abs(*p.Throughput-*again.Throughput) > 1e-9 && again.Goodput != nil {
		p.Goodput = new(*again.Goodput * *p.Throughput / *again.Throughput)
	}
	if ownClient {
		if (p.ClientTooSlow || again.ClientTooSlow) && !p.EndedSweep {
			p.Valid, p.InvalidReason = again.Valid, again.InvalidReason
		}
		p.ClientTooSlow, p.ClientError = again.ClientTooSlow, again.ClientError
	}
	p.Classes = slices.Clone(p.Classes)
	for i := range p.Classes {
		if class := again.Class(p.Classes[i].Name); class != nil {
			p.Classes[i].takeJudgment(class, ownClient)
		}
	}
}

// forgetLimits drops what was counted under the run's own limits. A percentile's standard error is taken at its limit.
func (p *Point) forgetLimits() {
	p.Goodput, p.Attainment, p.RecoverySeconds, p.Unrecovered = nil, nil, nil, false
	p.StdErr, p.Classes = maps.Clone(p.StdErr), slices.Clone(p.Classes)
	maps.DeleteFunc(p.StdErr, func(figure Figure, _ float64) bool { return figure.Metric().Percentile > 0 })
	for i := range p.Classes {
		p.Classes[i].forgetLimits()
	}
}

// course folds the slices, phases and outages again, those of a killed series too.
func (j *rejudging) course() error {
	record := &j.run.Record
	var courses []Course
	if len(record.Slices) > 0 {
		for _, window := range record.windows() {
			course, err := j.run.refold(window, j.limits)
			if err != nil {
				return fmt.Errorf("its slices cannot be cut again (%w)", err)
			}
			j.courses[window.Series], courses = course, append(courses, course.Course)
		}
	}
	killed, err := j.run.killedCourse(j.limits)
	if err != nil {
		return err
	}
	courses, slicesFolded := append(courses, killed), 0
	for _, course := range courses {
		slicesFolded += len(course.Slices)
	}
	if slicesFolded < len(record.Slices) {
		return fs.ErrNotExist
	}
	record.replaceCourses(courses...)
	return nil
}

// courseByFigures judges the stored phases and slices.
func (j *rejudging) courseByFigures() {
	record := &j.run.Record
	judge := func(p *Point) {
		p.forgetLimits()
		wasCut := p.CutShort
		// A phase that was cut short is judged by what it had, so its cut must not count as the client's fault.
		if p.CutShort = false; wasCut && float64(p.Failed) <= p.MaxFailureRate*float64(p.Requests) {
			p.Valid = true
		}
		if p.Judge(j.limits); wasCut {
			p.cutPhase()
		}
	}
	clear(j.courses)
	record.Phases, record.Slices, record.Outages = j.points(record.Phases, judge), j.points(record.Slices, judge), slices.Clone(record.Outages)
	for i := range record.Outages {
		record.Outages[i].RecoverySeconds = nil
	}
}

// describe gives a point over time its recovery, by the courses of its windows.
func (j *rejudging) describe(p *Point) {
	if p == nil {
		return
	}
	for i := range p.Repeats {
		j.describe(&p.Repeats[i])
	}
	if j.describe(p.Unfinished); p.LongestOutage == nil {
		return
	}
	p.RecoverySeconds, p.Unrecovered = nil, false
	for _, window := range p.Windows {
		if course, found := j.courses[window.Series]; found {
			if course.Describe(p); p.Arrival == ArrivalPhases {
				course.Excuse(p, course.bounded)
			}
		}
	}
}
