package report

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

func TestAnswerIsMarkedWhereTheMeanMeetsTheLimit(t *testing.T) {
	runs := prepared(t, a6000())
	// 2 + (3.7 - 3.464) / (4.093 - 3.464) = 2.375 requests in flight, and 2.375 / 3.7 = 0.642. The rows served 0.2% less than that rule gives.
	for c, want := range map[*chart]plotter.XY{latency.chart(byBatch)(runs): {X: 2.375, Y: 3.7}, throughputChart(byBatch)(runs): {X: 2.375, Y: 0.641}} {
		if len(c.callouts) != 1 || math.Hypot(c.callouts[0].at.X-want.X, c.callouts[0].at.Y-want.Y) > 0.001 {
			t.Errorf("%s: marks %v, want %v", c.title, c.callouts, want)
		}
		if svg, err := c.svg(); err != nil || !strings.Contains(string(svg), ">0.64 requests/s</text>") {
			t.Errorf("%s: the answer has no label (error %v)", c.title, err)
		}
	}
}

func TestInvalidPointsAreDrawnButNeverJoined(t *testing.T) {
	runs := prepared(t, a100(invalid(4)))
	for _, kind := range sharedCharts[3:5] {
		drawn := 0
		for _, s := range kind.build(runs).series {
			if slices.ContainsFunc(s.points, func(p plotter.XY) bool { return p.X == 8 }) {
				drawn++
				if s.pen.line.Width > 0 {
					t.Errorf("%s joins the invalid point", kind.file)
				}
			}
		}
		if drawn != 1 {
			t.Errorf("%s draws the invalid point %d times", kind.file, drawn)
		}
	}
}

func TestBatchTicksAreFewWholeNumbers(t *testing.T) {
	for _, largest := range []float64{1, 2, 3, 7, 13, 64, 1000} {
		axis := throughputChart(byBatch)(prepared(t, sweepRun("a100", [][5]float64{{largest, 1, 1, 1, 1}}))).axes(false).X
		ticks := axis.Tick.Marker.Ticks(axis.Min, axis.Max)
		if len(ticks) < 2 || len(ticks) > 14 {
			t.Errorf("up to %v: ticks %v", largest, ticks)
		}
		for _, tick := range ticks {
			if tick.Value != math.Trunc(tick.Value) || strings.Contains(tick.Label, ".") {
				t.Errorf("up to %v: tick %v", largest, tick)
			}
		}
	}
}

func TestThirtyRunsGetThirtyStyles(t *testing.T) {
	styles := map[any]bool{}
	for i := range 30 {
		styles[runPen(i).marker] = true
	}
	if len(styles) != 30 {
		t.Errorf("got %d styles", len(styles))
	}
}

func TestChartsSayWhichRunsAreSimulated(t *testing.T) {
	for _, kind := range sharedCharts[3:5] {
		for prefix, stored := range map[string][]*results.Run{
			"Simulated: ":        {a100(simulated)},
			"Partly simulated: ": {a100(simulated), a6000()},
		} {
			c := kind.build(prepared(t, stored...))
			if !strings.HasPrefix(c.title, prefix) {
				t.Errorf("title %q lacks %q", c.title, prefix)
			}
			for i, r := range stored {
				if strings.Contains(c.legend[i].label, "(simulated)") != (r.Record.Simulated && len(stored) > 1) {
					t.Errorf("legend %q, but simulated is %v", c.legend[i].label, r.Record.Simulated)
				}
			}
		}
	}
}

func TestOddFiguresCostOnlyTheirCharts(t *testing.T) {
	for value, leftOut := range map[float64]bool{0: false, 5e-324: false, 1e18: false, -1: true, 1.7e308: true, -1.7e308: true} {
		html := pageOf(t, a100(func(r *results.Record) { r.Latencies[1].LatencyP90 = &value }))
		if got := strings.Contains(html, "these charts are left out: latency."); got != leftOut || !strings.Contains(html, "Throughput by batch size") {
			t.Errorf("with a p90 of %g, the latency chart is left out: %v", value, got)
		}
	}
}

func TestStressFailuresStayOffTheLine(t *testing.T) {
	seen := &requests{}
	seen.stress = append(seen.stress, []request{{at: 1, latency: 2}, {at: 2, latency: 0.001, kind: failedRequest}, {at: 3, latency: 2}})
	drawn := prepared(t, a100())[0].stressChart(seen).series
	if len(drawn) != 2 || len(drawn[0].points) != 2 || len(drawn[1].points) != 1 || drawn[1].pen.line.Width != 0 {
		t.Errorf("got %+v", drawn)
	}
}
