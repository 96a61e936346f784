package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/servebench/servebench/results"
)

// A table has at most this many slices or outages. The record has all.
const mostCourseRows = 20

// shortLoad is a stretch's load as --phases spells it.
func shortLoad(p *results.Point) string {
	switch {
	case p.Arrival == results.ArrivalPhases:
		return ""
	case p.BatchSize > 0 && p.Sessions:
		return plural(p.BatchSize, "session")
	case p.BatchSize > 0:
		return "batch " + strconv.Itoa(p.BatchSize)
	case known(p.RateFrom):
		return significant(*p.RateFrom, 3) + ".." + significant(p.Rate, 3) + "/s"
	}
	return significant(p.Rate, 4) + "/s"
}

// watched lists the figures that have a limit, and one of latency and of TTFT where those have none.
func (r *run) watched() []results.Figure {
	figures := r.limited()
	for _, usual := range []results.Figure{results.MeanLatency, "ttft_p95"} {
		if !slices.ContainsFunc(figures, func(f results.Figure) bool { return timingOf(f) == timingOf(usual) }) {
			figures = append(figures, usual)
		}
	}
	slices.Sort(figures)
	return figures
}

// stretchTable has a row for each phase or slice. add begins the row.
func (r *run) stretchTable(caption string, first column, points []results.Point, add func(*table, *results.Point, ...string)) *table {
	t := r.newTable(caption, first, numbers("Load", ""), numbers("Time", ""),
		numbers("Offered", "req/s"), numbers("Achieved", "req/s").ifRoom(), numbers("Served", "req/s"))
	figures := r.watched()
	for i, f := range figures {
		c := numbers(nameOf(f), timingOf(f).unit)
		if r.limits[f] > 0 {
			c.Unit = "<= " + r.limitOn(f)
		}
		c.pageOnly = i > mostTerminalLimits
		t.Columns = append(t.Columns, c)
	}
	t.Columns = append(t.Columns, numbers("Failed", ""), words("Verdict"), words("Broke").onPage(), numbers("Recovery", "s"))
	for _, p := range points {
		cells := []string{shortLoad(&p), wordIf(p.Seconds > 0, clock(p.Seconds)), figure(p.OfferedRate), figure(p.AchievedRate), t.cell(&p, "throughput", figure)}
		for _, f := range figures {
			cells = append(cells, t.cell(&p, f, timingOf(f).measured))
		}
		recovery := figure(p.RecoverySeconds)
		if p.Unrecovered {
			recovery = "not yet"
		}
		add(t, &p, append(cells, strconv.Itoa(p.Failed), cmp.Or(wordIf(p.CutShort && p.Verdict != results.Fail, "cut short"), clean(string(p.Verdict))), names(p.Breaches), recovery)...)
		t.Rows[len(t.Rows)-1].Bad = p.Verdict == results.Fail
	}
	t.dropEmptyColumns(1)
	t.dropOptionalColumns()
	return t
}

// clientsTable shows what --cancel and --max-in-flight did.
func (r *run) clientsTable() *table {
	t := r.newTable("Hang-ups and waits at the cap by "+r.nameOf(r.axis()), r.loadColumn(r.axis()), numbers("Cancelled", "requests"), numbers("Cap wait", "mean s"))
	if !slices.ContainsFunc(r.rows(), func(p results.Point) bool { return p.Cancelled > 0 || known(p.QueuedMean) }) {
		return t
	}
	for _, p := range r.rows() {
		t.addPoint(&p, positive(p.Cancelled), seconds(p.QueuedMean))
		if p.Cancelled > 0 {
			t.noteOnce("Cancelled requests hung up on purpose, and count neither as served nor as failed.")
		}
		if known(p.QueuedMean) {
			t.noteOnce("The wait at the cap on requests in flight is part of the latency and TTFT.")
		}
	}
	t.dropEmptyColumns(1)
	return t
}

// preparePhases gives the whole run the time and the verdict that a phase has, and keeps a pause from being called invalid.
func (r *run) preparePhases() {
	r.Phases = slices.Clone(r.Phases)
	for i := range r.Phases {
		if p := &r.Phases[i]; p.Load() == 0 && p.Requests == 0 && !p.CutShort {
			p.Valid = true
		}
	}
	if r.Overall == nil {
		return
	}
	all := *r.Overall
	all.Seconds = 0
	for _, p := range r.Phases {
		all.Seconds += p.Seconds
	}
	all.Judge(r.limits)
	r.Overall = &all
}

func (r *run) phasesTable() *table {
	points := byPhase.points(r)
	t := r.stretchTable("Phases", r.loadColumn(byPhase), points, (*table).addPoint)
	for i, p := range pointsWhere(points, r.faulty) {
		if i > 0 && p.Phase == 0 {
			break // its phases have said why
		}
		t.Notes = append(t.Notes, sentence(joinPresent(": ", "* "+capitalized(p.Subject())+" is invalid", clean(p.InvalidReason))))
	}
	if slices.ContainsFunc(points, overloaded) {
		t.Notes = append(t.Notes, "! Overloaded: the backlog kept growing, so the latencies depend on how long the phase ran.")
	}
	t.Notes = append(t.Notes, "A request counts in the phase in which it was due. Served includes what earlier phases left.")
	return t
}

// slicesTable has the latest slices of a run that has not ended, and else the worst of each part of it.
func (r *run) slicesTable() *table {
	shown, choice := pointsWhere(r.Slices, func(p results.Point) bool { return p.Start != nil }), ""
	switch all := shown; {
	case len(all) <= mostCourseRows:
	case r.Outcome == "":
		shown, choice = all[len(all)-mostCourseRows:], "the latest %d of %d"
	default:
		shown, choice = nil, "%d of %d, each the worst of its part of the run"
		for i := range mostCourseRows {
			shown = append(shown, slices.MaxFunc(all[i*len(all)/mostCourseRows:(i+1)*len(all)/mostCourseRows], r.worse))
		}
	}
	t := r.stretchTable("Slices", numbers("From", ""), shown, func(t *table, p *results.Point, cells ...string) {
		t.add(false, append([]string{clock(*p.Start)}, cells...)...)
	})
	if choice != "" {
		t.Notes = append(t.Notes, fmt.Sprintf("These are "+choice+". --json gives all, as does bench export --format slices.", len(shown), len(r.Slices)))
	}
	return t
}

// worse orders slices by their verdict, their failures, and then how near they came to a limit.
func (r *run) worse(a, b results.Point) int {
	nearest := func(p *results.Point) (share float64) {
		for f, limit := range r.limits {
			if value := p.Figure(f); known(value) {
				share = max(share, *value/limit)
			}
		}
		return share
	}
	return cmp.Or(min(len(a.Breaches), 1)-min(len(b.Breaches), 1), cmp.Compare(a.Failed, b.Failed), cmp.Compare(nearest(&a), nearest(&b)))
}

func (r *run) outagesTable() *table {
	t := r.newTable("Outages", numbers("From", ""), numbers("Lasted", "s"), numbers("Failed", "requests"), numbers("Stalled", "requests"), numbers("Recovery", "s"))
	shown := slices.SortedStableFunc(slices.Values(r.Outages), byLength)[max(len(r.Outages)-mostCourseRows, 0):]
	slices.SortFunc(shown, func(a, b results.Outage) int { return cmp.Compare(a.Start, b.Start) })
	for _, o := range shown {
		recovery := cmp.Or(wordIf(r.hadItsSamples(), "not yet"), dash)
		if known(o.RecoverySeconds) {
			recovery = figure(o.RecoverySeconds)
		}
		t.add(false, clock(o.Start), wordIf(o.Ongoing, "at least ")+figure(&o.Seconds), strconv.Itoa(o.Failed), strconv.Itoa(o.Stalled), recovery)
	}
	if len(shown) < len(r.Outages) {
		t.Notes = append(t.Notes, fmt.Sprintf("These are the longest %d of %d.", len(shown), len(r.Outages)))
	}
	return t
}
