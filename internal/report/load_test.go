package report

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

// atRates swaps the points for an open loop's, at 1, 2 and 4 requests/s. Their mean latencies are 1, 2 and 4 s,
// with a p90 TTFT of a tenth of that, so that expected values can be worked out by hand.
func atRates(arrival string) edit {
	return func(r *results.Record) {
		r.Latencies, r.SLO = nil, &results.SLO{Limit: 3}
		for _, rate := range []float64{1, 2, 4} {
			attainment := 1.2 - rate/5
			r.Rates = append(r.Rates, results.Point{
				Rate: rate, Arrival: arrival, OfferedRate: new(rate), AchievedRate: new(rate * 0.99), SendLagP99: new(rate / 1000),
				Throughput: new(rate), LatencyMean: new(rate), LatencyP99: new(2 * rate), TTFTMean: new(rate / 20), TTFTP90: new(rate / 10),
				Goodput: new(rate * attainment), Attainment: &attainment, Requests: int(50 * rate), Valid: true,
			})
		}
	}
}

func poisson(edits ...edit) *results.Run {
	return a100(append([]edit{atRates("poisson")}, edits...)...)
}
func ramp(edits ...edit) *results.Run { return a100(append([]edit{atRates("ramp")}, edits...)...) }

func replay(edits ...edit) *results.Run {
	return a100(append([]edit{atRates("trace"), func(r *results.Record) { r.Rates = r.Rates[1:2] }}, edits...)...)
}

func limits(mean float64, others results.Limits) edit {
	return func(r *results.Record) { r.SLO = &results.SLO{Limit: mean, Limits: others} }
}

func point(i int, change func(*results.Point)) edit {
	return func(r *results.Record) { change(&r.Points()[i]) }
}

func overload(p *results.Point) { p.Overloaded, p.Throughput = true, new(p.Rate*0.75) }

func allFail(p *results.Point) {
	*p = results.Point{
		BatchSize: p.BatchSize, Rate: p.Rate, Arrival: p.Arrival, Requests: 9, Failed: 9, InvalidReason: "9 of 9 requests failed",
		Throughput: new(0.0), Goodput: new(0.0), Attainment: new(0.0), OutputTokensPerSecond: new(0.0),
		Errors: map[results.ErrorClass]int{results.ClassServer: 9},
	}
}

func outOfPorts(p *results.Point) {
	p.Valid, p.InvalidReason = false, "this machine, not the server, could not send every request: no free port"
	p.Errors = map[results.ErrorClass]int{results.ClassClient: 3}
}

func chartsOf(runs []*run) map[string]*chart {
	drawn, charts := drawAll(runs), map[string]*chart{}
	for _, c := range append(drawn.shared, drawn.own[runs[0]]...) {
		charts[c.file] = c
	}
	return charts
}

func hasRow(text, row string) bool {
	return slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return strings.Join(strings.Fields(line), " ") == row })
}

func TestAnswerFitsTheLoadAndTheLimits(t *testing.T) {
	goodput := func(s *results.SLO) { s.Goodput = new(1.8) }
	for name, c := range map[string]struct {
		run         *results.Run
		want, never string
	}{
		"rates":      {atRate(3, poisson()), "serves 3.00 requests/s within 3 s on one A100, with Poisson arrivals at 3.00 requests/s.", "batch"},
		"goodput":    {stating(atRate(3, poisson(limits(3, results.Limits{"ttft_p90": 9}))), goodput), "Goodput is about 1.80 requests/s: 60.0% of the requests are each within", "3.7"},
		"mean alone": {atRate(3, poisson()), "serves 3.00", "Goodput"},
		"only other limits": {
			atRate(2.5, poisson(limits(0, results.Limits{"ttft_p90": 0.25}))), "serves 2.50 requests/s within a p90 TTFT of 250 ms on one A100", "3.7",
		},
		"TTFT binds": {poisson(limits(3, results.Limits{"ttft_p90": 0.25})), "The p90 TTFT reaches its limit first.", "3.7"},
		"mean binds": {poisson(limits(3, results.Limits{"ttft_p90": 0.35})), "The mean latency reaches its limit first.", "3.7"},
		"all are over": {
			poisson(limits(0, results.Limits{"ttft_p90": 0.05})), "on one A100: the p90 TTFT is already 0.1 s at 1 requests/s", "ttft_p90",
		},
		"none is over":   {poisson(limits(9, nil)), "serves at least 4.00 requests/s within 9 s on one A100: every valid point, up to 4 requests/s, is within the limit.", "interval"},
		"not measured":   {poisson(limits(0, results.Limits{"tpot_mean": 0.05})), "the mean TPOT was not measured.", "serves"},
		"by an overload": {poisson(point(2, overload)), "At 4 requests/s the server is overloaded, and finishes 3.00 requests/s.", "at least"},
		"client":         {poisson(point(2, outOfPorts)), "The client was at fault at 4 requests/s", "overloaded"},
		"replay":         {replay(), "stayed within 3 s in a replay of 100 requests at 2.00 requests/s on average on one A100.", "at least"},
		"slow replay":    {replay(limits(1.5, nil)), "did not stay within 1.5 s in a replay of 100 requests at 2.00 requests/s on average on one A100: the mean latency was 2.00 s.", "serves"},
		"failed replay":  {replay(point(0, allFail)), "has no valid result for a replay of 9 requests", "Goodput"},
		"blind replay":   {replay(limits(0, results.Limits{"tpot_p99": 1})), "cannot be judged by a replay", "Goodput"},
		"ramp":           {ramp(limits(9, nil)), "stayed within 9 s over a ramp to 4 requests/s on one A100.", "serves"},
		"steep ramp":     {ramp(limits(1.5, nil)), "on the way to 2 requests/s, the mean latency was 2.00 s.", "serves"},
		"failed ramp":    {ramp(limits(9, nil), point(1, allFail)), "cannot be judged by a ramp to 4 requests/s", "stayed"},
	} {
		t.Run(name, func(t *testing.T) {
			if text := textOf(t, c.run); !strings.Contains(text, c.want) {
				t.Errorf("no %q in:\n%s", c.want, text)
			}
			if header := between(pageOf(t, c.run), "<header>", "</header>"); !strings.Contains(header, c.want) || strings.Contains(header, c.never) {
				t.Errorf("want %q, and no %q, in:\n%s", c.want, c.never, header)
			}
		})
	}
}

func TestTablesShowEachPoint(t *testing.T) {
	for name, c := range map[string]struct {
		run  *results.Run
		rows []string
	}{
		"rates": {poisson(limits(3, results.Limits{"ttft_p90": 0.15}), point(2, overload)), []string{
			"1 1.00 1.00 - - 2.00? - - - 50 0", "! 4 3.00 4.00 - - 8.00? - - - 200 0", "2 poisson 2.00 1.98 2.00",
			"req/s <= 3 s <= 150 ms requests/s %", "1 1.00 100.0 1.00 100.0 within", "2 2.00 200.0 1.60 80.0 over on p90 TTFT",
		}},
		"no success":     {poisson(point(2, allFail)), []string{"* 4 - - - - - - - - 9 9", "* 4 - - - invalid"}},
		"unjudged point": {poisson(limits(0, results.Limits{"tpot_mean": 0.05})), []string{"1 - - - no mean TPOT"}},
		"client": {poisson(point(2, outOfPorts)), []string{
			"* The point at 4 requests/s is invalid: this machine, not the server, could not send every request: no free port.",
		}},
	} {
		text := textOf(t, c.run)
		for _, row := range c.rows {
			if !hasRow(text, row) {
				t.Errorf("%s: no row %q in:\n%s", name, row, text)
			}
		}
	}
}

func TestOrderOfMeasuringIsToldOnlyWhereItDiffers(t *testing.T) {
	at := func(seconds ...int64) edit {
		return func(r *results.Record) {
			for i, second := range seconds {
				r.Rates[i].Windows = []results.Window{{Origin: time.Unix(second, 0)}}
			}
		}
	}
	if text := textOf(t, poisson(at(10, 30, 20))); !strings.Contains(text, "Measured in the order of 1, 4 and 2 requests/s.") {
		t.Errorf("no order in:\n%s", text)
	}
	if text := textOf(t, poisson(at(10, 20, 30))); strings.Contains(text, "order") {
		t.Errorf("a needless order in:\n%s", text)
	}
	shuffled := poisson()
	slices.Reverse(shuffled.Record.Rates)
	if textOf(t, shuffled) != textOf(t, poisson()) {
		t.Error("the record's order shows")
	}
}

func TestChartsFollowTheLoadAndTheLimits(t *testing.T) {
	stored := atRate(2.5, poisson(limits(0, results.Limits{"ttft_p90": 0.25, "latency_p99": 7})))
	stored.Record.SLO.Interval = &[2]float64{2.2, 4.9}
	charts := chartsOf(prepared(t, stored))
	want := []string{"rate-latency", "rate-send-lag", "rate-throughput", "rate-ttft", "stages", "stress", "tradeoff"}
	if got := slices.Sorted(maps.Keys(charts)); !slices.Equal(got, want) {
		t.Fatalf("drew %v, want %v", got, want)
	}
	for file, c := range map[string]struct {
		ring   float64
		limits []float64
		shows  plotter.XY
	}{
		"rate-ttft":       {250, []float64{250}, plotter.XY{X: 4, Y: 400}},
		"rate-latency":    {2.5, []float64{7}, plotter.XY{X: 4, Y: 8}},
		"rate-throughput": {2.5, nil, plotter.XY{X: 4, Y: 3.96}},
	} {
		got := charts[file]
		if at := got.callouts[0].at; math.Hypot(at.X-2.5, at.Y-c.ring) > 1e-9 || !slices.Equal(got.limits, c.limits) {
			t.Errorf("%s: ring at %v, limits %v", file, at, got.limits)
		}
		if !slices.ContainsFunc(got.series, func(s series) bool { return slices.Contains(s.points, c.shows) }) {
			t.Errorf("%s lacks %v", file, c.shows)
		}
	}
	if top := charts["rate-throughput"].axes(false).Y.Max; top < 4.9 {
		t.Errorf("the axis ends at %v, inside the interval", top)
	}
}

func TestChartsClaimNoMoreThanWasMeasured(t *testing.T) {
	throughput := func(stored *results.Run) *chart { return chartsOf(prepared(t, stored))["rate-throughput"] }
	if len(throughput(replay()).callouts)+len(throughput(ramp(limits(9, nil))).callouts) > 0 {
		t.Error("a replay or a ramp has an answer")
	}
	if got := chartsOf(prepared(t, atRate(3, poisson(point(2, overload)))))["rate-latency"].callouts; len(got) > 0 {
		t.Errorf("the ring is on the line to an overloaded point, at %v", got[0].at)
	}
	for want, stored := range map[float64]*results.Run{
		2: poisson(point(2, allFail)),
		3: ramp(point(2, func(p *results.Point) { p.OfferedRate = new(3.0) })),
	} {
		for _, s := range throughput(stored).series {
			if last := s.points[len(s.points)-1]; last.X != want {
				t.Errorf("a curve ends at %v, want %v", last, want)
			}
		}
	}
}

func TestMixedRunsCompare(t *testing.T) {
	every := results.Limits{}
	for _, m := range results.Metrics() {
		if m.Timing != nil {
			every[m.Name] = 0.123
		}
	}
	stored := []*results.Run{
		a100(), atRate(2.5, poisson(limits(3, results.Limits{"ttft_p90": 0.25}))), replay(), ramp(), a6000(failedStress),
		poisson(limits(0, every)), poisson(point(2, outOfPorts)),
	}
	runs := prepared(t, stored...)
	for i, want := range []string{
		"1.34|-|batch 5.0|mean latency 3.7 s|ok",
		"2.50|-|rate 2.50|mean latency 3 s, p90 TTFT 250 ms (binds)|ok",
		"-|-|trace replay|mean latency 3 s|within the limit",
		"-|-|ramp|mean latency 3 s|over on mean latency",
		"-|-|-|-|stress check failed",
	} {
		if got := strings.Join(comparisonTable(runs).Rows[i].Cells[1:], "|"); got != want {
			t.Errorf("run %d: got %q, want %q", i, got, want)
		}
	}
	text := textOf(t, stored...)
	if !strings.Contains(text, "different patterns") || runs[6].briefResult() != "client at fault" {
		t.Errorf("a caveat or the client's fault is missing in:\n%s", text)
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, " ") && utf8.RuneCountInString(line) > 101 {
			t.Errorf("too wide: %q", line)
		}
	}
	if got := chartsOf(runs)["rate-latency"].legend[0].pen.marker; got != runPen(1).marker {
		t.Error("a run's pen changes from chart to chart")
	}
	if html := pageOf(t, stored...); strings.Count(html, "<figure") != 8 {
		t.Errorf("the page has %d charts", strings.Count(html, "<figure"))
	}
}
