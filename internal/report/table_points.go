package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

// mostTerminalLimits is how many limited figures fit beside a terminal's other columns.
const mostTerminalLimits = 3

// pointTables holds everything that is shown point by point.
func (r *run) pointTables() []*table {
	if r.Predicted {
		return withRows(r.predictedPoints())
	}
	axes, tables := []loadAxis{byBatch, byRate}, []*table{r.pointsTable(byBatch), r.pointsTable(byRate), r.outagesTable()}
	if r.HasPhases() {
		spread := r.figuresTable("Latency and throughput by phase", byPhase, results.Class{Workload: r.Workload})
		spread.pageOnly = true
		axes, tables = []loadAxis{byPhase}, []*table{r.phasesTable(), r.outagesTable(), spread}
	}
	tables = append(tables, r.classTables()...)
	tables = append(tables, r.tokenTable(), r.tokenRateTable(), r.rankingTable(), r.formTable(), r.scheduleTable(), r.clientsTable(), r.limitsTable(), r.cacheTable())
	for _, tableOn := range []func(loadAxis) *table{r.gpuTable, r.serverTable, r.speculationTable, r.engineTimesTable} {
		for _, axis := range axes {
			tables = append(tables, tableOn(axis))
		}
	}
	return withRows(tables...)
}

func (r *run) loadColumn(axis loadAxis) column {
	switch {
	case axis == byPhase:
		return numbers("Phase", "")
	case r.sessions():
		return numbers("Sessions", "")
	case axis == byBatch:
		return numbers("Batch", "size")
	case r.arrival() == arrivalRamp:
		return numbers("Ramp to", "req/s")
	}
	return numbers("Rate", "req/s")
}

// addPoint adds a row that starts with the point's load.
func (t *table) addPoint(p *results.Point, cells ...string) {
	load := loadOf(p)
	if !p.Valid {
		load = "* " + load
	} else if p.Overloaded {
		load = "! " + load
	} else if p.ClientStall > 0 {
		load = "^ " + load
		t.noteOnce("^ bench itself stalled during this point, so its latencies may be too high and its throughput too low.")
	}
	t.add(!p.Valid, append([]string{load}, cells...)...)
}

func (t *table) noteOnce(note string) {
	if !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	}
}

// cell gives a figure with the marks of whatever puts it in doubt.
func (t *table) cell(p *results.Point, name results.Figure, format func(*float64) string) string {
	text := t.markEstimate(p, name, t.markThin(p, name, format(p.Figure(name))))
	if !p.Valid || !p.ClientMoved(name) {
		return text
	}
	t.noteOnce("^ bench itself ran late, and may have moved this figure by over 5%.")
	return text + "^"
}

// markThin marks the cell of a percentile that the point's requests cannot bound.
func (t *table) markThin(p *results.Point, name results.Figure, cell string) string {
	if cell == dash || !p.TooFewFor(name) || name.Metric().Percentile <= 50 {
		return cell
	}
	lead := "? Too few requests to bound the " + nameOf(name) + ":"
	further := !slices.Contains([]float64{90, 95, 99}, name.Metric().Percentile)
	switch {
	case slices.ContainsFunc(t.Notes, func(note string) bool { return strings.HasPrefix(note, lead) }):
	case name.RequestsToBound() == 0: // an ITL's need goes by the length of each point's replies
		t.noteOnce(fmt.Sprintf("%s it needs about %d.", lead, p.RequestsToBound(name)))
	case further:
		t.noteOnce(fmt.Sprintf("%s it needs %d.", lead, p.RequestsToBound(name)))
	default:
		t.noteOnce("? Too few requests to bound this percentile: p90 needs 29, p95 needs 59, and p99 needs 299.")
	}
	return cell + "?"
}

// figuresTable has a row for each point: of one class, or without a name of all requests.
func (r *run) figuresTable(caption string, axis loadAxis, class results.Class) *table {
	t := r.newTable(caption,
		r.loadColumn(axis), numbers("Throughput", "requests/s"),
		numbers("Mean", "s"), numbers("p50", "s"), numbers("p90", "s"), numbers("p95", "s").ifRoom(), numbers("p99", "s"),
	)
	cell := func(p *results.Point, name results.Figure, format func(*float64) string) string {
		return t.cell(p, name.In(class.Name), format)
	}
	tokenColumns, tokenCells := tokenColumns(class, cell)
	t.Columns = append(append(t.Columns, tokenColumns...), numbers("Requests", ""), numbers("Failed", ""))
	for _, p := range axis.points(r) {
		requests, failed := dash, dash
		if own, _ := p.Holder(results.Throughput.In(class.Name)); own.Requests > 0 {
			requests, failed = strconv.Itoa(own.Requests), strconv.Itoa(own.Failed)
		}
		cells := []string{
			cell(&p, "throughput", figure),
			cell(&p, "latency_mean", seconds), cell(&p, "latency_p50", seconds), cell(&p, "latency_p90", seconds),
			cell(&p, "latency_p95", seconds), cell(&p, "latency_p99", seconds),
		}
		t.addPoint(&p, append(append(cells, tokenCells(&p)...), requests, failed)...)
	}
	return t
}

func (r *run) pointsTable(axis loadAxis) *table {
	t := r.figuresTable("Latency and throughput by "+r.nameOf(axis), axis, results.Class{Workload: r.Workload})
	points := axis.points(r)
	for _, p := range points {
		if cut := p.Unfinished; cut != nil {
			t.Notes = append(t.Notes, fmt.Sprintf("A further window at %s was cut short, and is not counted above: %s, of which %d failed, with a mean latency of %s s.",
				placeOf(p), plural(cut.Requests, "request"), cut.Failed, seconds(cut.LatencyMean)))
		}
		if r.faulty(p) {
			t.Notes = append(t.Notes, sentence(joinPresent(": ", "* The point at "+placeOf(p)+" is invalid", clean(p.InvalidReason))))
		}
	}
	t.dropOptionalColumns()
	if probes := pointsWhere(points, r.excused); len(probes) > 0 {
		t.Notes = append(t.Notes, "* The search also tried "+placeOf(probes...)+", where requests failed. That does not count against the run.")
	}
	if slices.ContainsFunc(points, overloaded) {
		t.Notes = append(t.Notes, "! Overloaded: the backlog kept growing, so the latencies depend on how long the point ran.")
	}
	if note := orderNote(points); note != "" {
		t.Notes = append(t.Notes, note)
	}
	return t
}

// tokenColumns are about the output, or about the inputs where nothing is generated.
func tokenColumns(class results.Class, cell func(*results.Point, results.Figure, func(*float64) string) string) ([]column, func(*results.Point) []string) {
	if !class.Generates() {
		return []column{numbers("Inputs", "inputs/s"), numbers("Input", "tokens/s")}, func(p *results.Point) []string {
			return []string{cell(p, "inputs_per_second", figure), cell(p, "input_tokens_per_second", figure)}
		}
	}
	return []column{numbers("TTFT", "p50 ms"), numbers("TPOT", "p50 ms"), numbers("Output", "tokens/s")}, func(p *results.Point) []string {
		return []string{cell(p, "ttft_p50", milliseconds), cell(p, "tpot_p50", milliseconds), cell(p, "output_tokens_per_second", figure)}
	}
}

// tokenTable holds the timings of streamed replies.
func (r *run) tokenTable() *table {
	t := r.newTable("Token timings by "+r.nameOf(r.axis()), r.loadColumn(r.axis()))
	t.pageOnly = true
	if !slices.ContainsFunc(r.rows(), func(p results.Point) bool { return known(p.TTFTMean) || known(p.TPOTMean) }) {
		return t
	}
	var shown []results.Metric
	for _, timing := range results.Timings() {
		for _, name := range append(timing.Figures(), results.FurtherPercentiles(&r.Record)...) {
			if m := name.Metric(); m.Timing == timing && timing.Streamed {
				shown = append(shown, m)
				t.Columns = append(t.Columns, numbers(timing.Label, m.Statistic()+" ms"))
			}
		}
	}
	for _, p := range r.rows() {
		var cells []string
		for _, m := range shown {
			cells = append(cells, t.cell(&p, m.Name, milliseconds))
		}
		t.addPoint(&p, cells...)
	}
	t.dropEmptyColumns(1)
	return t
}

// tokenRateTable has a column for each metric in tokens a second.
func (r *run) tokenRateTable() *table {
	t := r.newTable("Token rates by "+r.nameOf(r.axis()), r.loadColumn(r.axis()))
	t.pageOnly = true
	if r.Workload.Inputs > 0 || !slices.ContainsFunc(r.rows(), func(p results.Point) bool { return known(p.InputTokensMean) || known(p.TPOTMean) }) {
		return t
	}
	rates := slices.DeleteFunc(results.Metrics(), func(m results.Metric) bool { return m.Unit != results.TokensPerSecond })
	for _, m := range rates {
		t.Columns = append(t.Columns, numbers(capitalized(m.Label), string(m.Unit)))
	}
	for _, p := range r.rows() {
		var cells []string
		for _, m := range rates {
			cells = append(cells, t.cell(&p, m.Name, figure))
		}
		t.addPoint(&p, cells...)
	}
	t.dropEmptyColumns(1)
	t.noteOnce("The rate for each user is 1 / mean TPOT: how fast one reply arrives once it has begun.")
	return t
}

func estimatesTPOT(p results.Point) bool { return p.TPOTEstimated }

// markEstimate marks the cell of a TPOT that is an estimate.
func (t *table) markEstimate(p *results.Point, name results.Figure, cell string) string {
	if p, name = p.Holder(name); !p.TPOTEstimated || timingOf(name) != tpot && name != results.TokensPerUser {
		return cell
	}
	t.noteOnce("~ An estimate: the stream does not say exactly when each token was made.")
	return "~" + cell
}

func overloaded(p results.Point) bool { return p.Valid && p.Overloaded }

// scheduleTable shows whether an open loop's requests went out when they were due.
func (r *run) scheduleTable() *table {
	t := r.newTable("Offered and achieved rate", r.loadColumn(byRate), words("Arrivals"),
		numbers("Offered", "requests/s"), numbers("Achieved", "requests/s"), numbers("Send lag", "p99 ms"))
	if !slices.ContainsFunc(r.Rates, func(p results.Point) bool { return known(p.OfferedRate) }) {
		return t
	}
	for _, p := range r.Rates {
		t.addPoint(&p, p.Arrival, figure(p.OfferedRate), figure(p.AchievedRate), milliseconds(p.SendLagP99))
	}
	t.noteOnce("Offered counts the requests that were due, and achieved those that went out.")
	return t
}

// limitsTable judges each point. It is empty where it would only repeat the mean latencies.
func (r *run) limitsTable() *table {
	t := r.newTable("Against "+r.theLimits(), r.loadColumn(r.axis()))
	if r.HasPhases() || r.onlyMeanLimit() && !slices.ContainsFunc(r.rows(), func(p results.Point) bool { return known(p.Goodput) }) {
		return t
	}
	t.pageOnly = r.onlyMeanLimit() && r.answered()
	figures := r.limited()
	if i := slices.Index(figures, r.binding()); i >= mostTerminalLimits {
		figures = slices.Insert(slices.Delete(figures, i, i+1), 0, r.binding())
	}
	for i, f := range figures {
		c := numbers(nameOf(f), "<= "+r.limitOn(f))
		if i >= mostTerminalLimits {
			c = c.onPage()
		}
		t.Columns = append(t.Columns, c)
	}
	t.Columns = append(t.Columns, numbers("Goodput", "requests/s"), numbers("Attainment", "%"), words("Verdict"))
	for _, p := range r.rows() {
		var cells []string
		for _, f := range figures {
			cells = append(cells, t.cell(&p, f, timingOf(f).measured))
		}
		t.addPoint(&p, append(cells, t.cell(&p, "goodput", figure), t.cell(&p, "attainment", percent), r.verdict(&p))...)
	}
	return t
}
