package results

import (
	"maps"
	"math"
	"slices"
	"time"
)

// reordering is how long two requests that are due together may take to go out in either order, in seconds.
const reordering = 0.05

// TimelinePlan says how a series is cut.
type TimelinePlan struct {
	Criteria Criteria
	Slice    time.Duration
	// Phases, if there are any, begin WarmUp after the series' origin. Load names their arrivals, or else the series' one load.
	Phases LoadPhases
	WarmUp time.Duration
	Load   Point
}

// Timeline folds one series' samples into slices, phases and outages. A request counts where it was scheduled, and
// towards throughput where it ended. A stretch is complete once every request that began in it has ended, so that
// none of its figures favours the quick ones. It holds only the samples that wait for an earlier one.
type Timeline struct {
	plan TimelinePlan
	// Series and Origin are the window's. Set them before the first sample.
	Series string
	Origin time.Time

	waiting map[int]*Sample
	next    int
	// recent holds the latest samples, until one that went out later shows that no earlier one is to come.
	recent []*Sample
	// early holds the warm-up's requests that may end inside the window.
	early []*Sample

	// open and close are infinite until known. over is set by the first request after the window, and cut by one that was called off.
	open, close, lastStart float64
	over, cut              bool

	slices, phases cutter
	course         Course
	// sliceFailed has each ended slice's verdict, which stands through slices without requests.
	// recoveries has each begun phase's way back within the limits.
	sliceFailed []bool
	recoveries  []*recovery
	outages     outageWatch
}

// cutter tallies the stretches that follow each other from the window's opening.
type cutter struct {
	// edge is where stretch i begins, and at the stretch that holds a moment.
	edge func(i int) float64
	at   func(moment float64) int
	// count is how many there can be, and ended how many have been taken.
	count, ended int
	tallies      map[int]*Tally
}

// NewTimeline returns an empty one.
func NewTimeline(plan TimelinePlan) *Timeline {
	t := &Timeline{plan: plan, waiting: map[int]*Sample{}, open: math.Inf(1), close: math.Inf(1), outages: outageWatch{criteria: plan.Criteria}}
	t.slices = cutter{
		edge:  func(i int) float64 { return (time.Duration(i) * plan.Slice).Seconds() },
		at:    func(moment float64) int { return int(moment/plan.Slice.Seconds() + 1e-9) },
		count: SliceLimit(len(plan.Criteria.Mix)), tallies: map[int]*Tally{},
	}
	edges := make([]float64, len(plan.Phases)+1)
	for i := range edges {
		edges[i] = plan.Phases[:i].Duration().Seconds()
	}
	t.phases = cutter{
		edge: func(i int) float64 { return edges[i] },
		at: func(moment float64) int {
			after, _ := slices.BinarySearch(edges, moment+1e-9)
			return after - 1
		},
		count: len(plan.Phases), tallies: map[int]*Tally{},
	}
	if len(plan.Phases) > 0 {
		t.open, t.close = plan.WarmUp.Seconds(), (plan.WarmUp + plan.Phases.Duration()).Seconds()
		t.slices.count = min(int((plan.Phases.Duration()+plan.Slice-1)/plan.Slice), t.slices.count)
	}
	return t
}

// Add takes the samples in any order, and reports whether a slice has ended.
func (t *Timeline) Add(sample *Sample) (advanced bool) {
	t.waiting[sample.Index] = sample
	for ; t.waiting[t.next] != nil; t.next++ {
		t.take(t.waiting[t.next])
		delete(t.waiting, t.next)
	}
	return len(t.course.Slices) > 0
}

// take gets the samples in the order in which they went out.
func (t *Timeline) take(sample *Sample) {
	if t.cut = t.cut || sample.Error == ClassCancelled; t.cut {
		return
	}
	t.outages.add(sample)
	if sample.Phase == Measured && math.IsInf(t.open, 1) {
		t.open = sample.Start
		for _, early := range t.early {
			t.count(early)
		}
		t.early = nil
	}
	if math.IsInf(t.open, 1) {
		if t.early = append(t.early, sample); len(t.early) == cap(t.early) {
			t.early = slices.DeleteFunc(t.early, func(s *Sample) bool { return s.Start+s.Latency < sample.Start })
		}
		return
	}
	t.count(sample)
	if t.over = t.over || sample.Phase == CoolDown; t.over {
		return
	}
	t.recent = append(t.recent, sample)
	for t.recent[0].Start+t.recent[0].SendLag+reordering < sample.Start+sample.SendLag {
		t.endStretches(t.recent[0].Start-t.open, false)
		t.recent[0], t.recent = nil, t.recent[1:]
	}
}

// count gives a request to the stretch in which it was scheduled, and as one that is not measured to each that it lasted into.
func (t *Timeline) count(sample *Sample) {
	start, passing := sample.Start-t.open, *sample
	passing.Phase = Carried
	for _, c := range []*cutter{&t.slices, &t.phases} {
		first := max(c.at(start), c.ended)
		if sample.Phase == Measured && len(t.plan.Phases) > 0 {
			first = min(first, c.count-1) // a worker sends a moment after it was admitted
		}
		for i := first; i < c.count && (i == first || c.edge(i) <= start+sample.Latency); i++ {
			switch {
			case i < c.ended:
			case i == first && sample.Phase == Measured:
				t.tally(c, i).Add(sample)
			case start+sample.Latency >= c.edge(i):
				t.tally(c, i).Add(&passing)
			}
		}
	}
	if sample.Phase != Measured {
		return
	}
	t.lastStart = max(t.lastStart, sample.Start)
	if phase := min(t.phases.at(max(start, 0)), t.phases.count-1); phase >= 0 {
		t.recovery(phase).add(sample)
	}
}

func (t *Timeline) tally(c *cutter, i int) *Tally {
	if c.tallies[i] == nil {
		c.tallies[i] = NewTally(t.plan.Criteria)
	}
	return c.tallies[i]
}

func (t *Timeline) recovery(phase int) *recovery {
	for next := len(t.recoveries); next <= phase; next++ {
		t.recoveries = append(t.recoveries, newRecovery(t.plan.Criteria, t.open+t.phases.edge(next)))
	}
	return t.recoveries[phase]
}

// endStretches ends those that lie before a moment, and if it is the window's close, the ones that it cuts.
func (t *Timeline) endStretches(moment float64, isClose bool) {
	const sliver = 1e-3
	for _, c := range []*cutter{&t.slices, &t.phases} {
		for ; c.ended < c.count && (c.edge(c.ended+1) <= moment || isClose && c.edge(c.ended) < moment-sliver); c.ended++ {
			from, to := c.edge(c.ended), min(c.edge(c.ended+1), moment)
			tally, load := t.tally(c, c.ended), t.loadOf(from, to, c == &t.phases)
			window := Window{Series: t.Series, Origin: t.Origin, Open: t.open + from, Close: t.open + to, OpenLoop: load.BatchSize == 0}
			window.Part, window.Last = true, isClose && c.edge(c.ended+1) >= moment-sliver
			tally.EndWindow(window)
			point := tally.Point()
			delete(c.tallies, c.ended)
			point.Phase, point.BatchSize, point.Sessions, point.Rate, point.RateFrom, point.Arrival = load.Phase, load.BatchSize, load.Sessions, load.Rate, load.RateFrom, load.Arrival
			point.Start, point.Seconds = new(from), math.Round((to-from)*1e6)/1e6
			point.judgeStretch(t.plan.Criteria.Limits)
			if c == &t.phases {
				if to < c.edge(c.ended+1)-sliver {
					point.cutPhase()
				}
				t.course.Phases = append(t.course.Phases, point)
				continue
			}
			point.trimToSlice()
			failed := point.Verdict == Fail || point.Requests == 0 && c.ended > 0 && t.sliceFailed[c.ended-1]
			t.course.Slices, t.sliceFailed = append(t.course.Slices, point), append(t.sliceFailed, failed)
		}
	}
}

// loadOf names a stretch's load. A slice that is not at one steady load counts as a ramp.
func (t *Timeline) loadOf(from, to float64, isPhase bool) Point {
	load := t.plan.Load
	if len(t.plan.Phases) == 0 {
		return load
	}
	at := t.phases.at(from)
	phase, begins, ends := t.plan.Phases[at], t.phases.edge(at), t.phases.edge(at+1)
	load.Phase, load.BatchSize, load.Rate = at+1, phase.BatchSize, phase.Rate
	if load.Sessions = load.Sessions && phase.BatchSize > 0; phase.BatchSize > 0 {
		load.Arrival = ""
	}
	rateAt := func(moment float64) float64 {
		return phase.From + (phase.Rate-phase.From)*(min(moment, ends)-begins)/(ends-begins)
	}
	if phase.From != phase.Rate {
		if load.RateFrom = new(rateAt(from)); !isPhase {
			load.Rate = rateAt(to)
		}
	}
	if phase.From != phase.Rate || to > ends+1e-9 {
		load.Arrival = "ramp"
	}
	return load
}

// End takes the series' window once no sample is to come.
func (t *Timeline) End(window Window) {
	for _, index := range slices.Sorted(maps.Keys(t.waiting)) {
		t.take(t.waiting[index])
	}
	clear(t.waiting)
	if t.close = window.Close; window.Drains {
		t.close = max(t.close, t.lastStart+reordering)
	}
	t.outages.end(window)
	if !math.IsInf(t.open, 1) {
		t.endStretches(t.close-t.open, true)
	}
}

// Course returns what is known, and forgets the slices in it.
func (t *Timeline) Course() Course {
	course := t.course
	t.course.Slices = nil
	if math.IsInf(t.open, 1) {
		return course
	}
	course.Origin = t.Origin.Add(time.Duration(t.open * float64(time.Second)))
	course.Outages, course.Phases = t.outages.between(t.open, t.close), slices.Clone(course.Phases)
	for i := range course.Phases {
		phase := &course.Phases[i]
		phase.LongestOutage = new(longestOutage(course.Outages, *phase.Start, *phase.Start+phase.Seconds))
		before := t.slices.at(*phase.Start - reordering)
		pause := phase.Requests+phase.BatchSize == 0
		if i > 0 && (course.Phases[i-1].Verdict == Fail && !pause || before < len(t.sliceFailed) && t.sliceFailed[before]) {
			phase.RecoverySeconds, phase.Unrecovered = t.recovery(i).result(phase.BatchSize > 0)
			if next := slices.IndexFunc(course.Outages, func(o Outage) bool { return o.Start > *phase.Start }); next >= 0 {
				if seconds := t.recovery(i).before(t.open + course.Outages[next].Start); seconds != nil {
					phase.RecoverySeconds, phase.Unrecovered = seconds, false
				}
			}
		}
	}
	return course
}

// judgeStretch gives a phase or a slice its verdict. One without requests has none.
func (p *Point) judgeStretch(limits Limits) {
	if p.Requests == 0 {
		// A schedule may leave a stretch without arrivals, while workers always have a request to send.
		if p.BatchSize == 0 && !p.ClientAtFault() {
			p.Valid, p.InvalidReason = true, ""
		}
		return
	}
	p.Verdict = Pass
	for _, figure := range slices.Sorted(maps.Keys(limits)) {
		holder, _ := p.Holder(figure)
		switch value := p.Figure(figure); {
		case value != nil && *value > limits[figure]:
			p.Breaches = append(p.Breaches, figure)
		case value == nil && holder.Requests > holder.Failed:
			p.Verdict = Inconclusive
		}
	}
	if p.refused() {
		p.Breaches = append(p.Breaches, BoundByFailures)
	}
	switch {
	case p.ClientAtFault():
		p.Verdict = Inconclusive
	case len(p.Breaches) > 0:
		p.Verdict = Fail
	}
}

// trimToSlice drops what thousands of slices would only repeat, and what so short a stretch cannot show.
func (p *Point) trimToSlice() {
	p.LatencyTenths, p.LatencyDrift, p.Drifting, p.StdErr, p.Overloaded, p.Capacity, p.Sent = nil, nil, false, nil, false, nil, 0
	for i := range p.Classes {
		p.Classes[i].trimToSlice()
		p.Classes[i].Windows = nil
	}
}
