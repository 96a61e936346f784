package report

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"
	"strconv"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/servebench/servebench/results"
)

const (
	// timeCells is how many parts of the time axis each keep their lowest and highest slice.
	timeCells = 300
	// fewSlices say less than a mark for each request does.
	fewSlices = 20
	// A limit that is farAbove times the highest slice would flatten any creep, and so is only named.
	farAbove = 5
)

var (
	breachShade = color.NRGBA{0xe6, 0x9f, 0x00, 0x48}
	outageShade = color.NRGBA{0xd5, 0x20, 0x20, 0x40}
)

// course draws the record's slices, in panels on one time axis.
type course struct {
	*run
	slices []results.Point
	// unit is the axis's, in seconds, and cell the width of one of its timeCells.
	unit, cell float64
	panels     []*chart
}

// timelineChart draws the slices of a run over time, and else each request.
func (r *run) timelineChart(seen *requests) *chart {
	placed := pointsWhere(r.Slices, func(p results.Point) bool { return known(p.Start) && p.Seconds > 0 })
	if len(placed) == 0 || len(placed) < fewSlices && len(seen.timeline) > 0 && len(r.Outages) == 0 && r.Load["sweep.slice"] == "" {
		return r.requestsChart(seen)
	}
	last := placed[len(placed)-1]
	c, end, unitName := course{run: r, slices: placed, unit: 1}, *last.Start+last.Seconds, "s"
	if end > 5*3600 {
		c.unit, unitName = 3600, "h"
	} else if end > 600 {
		c.unit, unitName = 60, "min"
	}
	c.cell = end / c.unit / timeCells
	c.addLoad()
	for _, t := range []timing{ttft, latency, tpot, itl} {
		c.addTiming(t)
	}
	c.addFailures()
	c.addTelemetry()

	panels := slices.DeleteFunc(c.panels, (*chart).empty)
	if len(panels) == 0 {
		return nil
	}
	top := panels[0]
	top.title, top.xLabel = r.marked("Timeline"), "Time ("+unitName+")"
	top.subtitle = r.subject() + r.where() + ". Each step is a slice of " + clock(placed[0].Seconds) + "; a gap has no figure."
	if len(placed) > 2*timeCells {
		top.subtitle += fmt.Sprintf(" Of the %d slices, the highest and the lowest of every %s are drawn.", len(placed), clock(end/timeCells))
	}
	top.wide, top.stacked, top.below, top.bands = true, true, panels[1:], c.bands()
	if slices.ContainsFunc(panels, func(panel *chart) bool { return len(panel.breaches) > 0 }) {
		top.legend = append(top.legend, legendEntry{label: "slice over the limit", pen: shadePen(breachShade)})
	}
	for _, o := range r.Outages {
		top.outages = c.joined(top.outages, span{o.Start / c.unit, o.End() / c.unit})
	}
	if len(top.outages) > 0 {
		top.legend = append(top.legend, legendEntry{label: "outage", pen: shadePen(outageShade)})
	}
	return top
}

func shadePen(colour color.Color) pen { return pen{line: draw.LineStyle{Color: colour, Width: 10}} }

func (c *course) spanOf(p *results.Point) span {
	return span{*p.Start / c.unit, (*p.Start + p.Seconds) / c.unit}
}

// joined adds a stretch to the last one if no picture could part them.
func (c *course) joined(spans []span, next span) []span {
	if last := len(spans) - 1; last >= 0 && next.low-spans[last].high < c.cell/4 {
		spans[last].cover(next.high)
		return spans
	}
	return append(spans, next)
}

// bands has the finished phases, and then each load that only the slices show.
func (c *course) bands() (bands []band) {
	for _, p := range c.Phases {
		if known(p.Start) {
			at, number := c.spanOf(&p), strconv.Itoa(p.Phase)
			bands = append(bands, band{from: at.low, to: at.high, label: number + ": " + shortLoad(&p), short: number})
		}
	}
	for _, p := range c.slices {
		at, label := c.spanOf(&p), shortLoad(&p)
		if p.Phase > 0 {
			label = strconv.Itoa(p.Phase)
		}
		switch last := len(bands) - 1; {
		case p.Phase > 0 && p.Phase <= len(c.Phases):
		case last >= 0 && bands[last].label == label:
			bands[last].to = at.high
		case last >= 0 && p.Phase > 0:
			bands = append(bands, band{from: bands[last].to, to: at.high, label: label})
		default:
			bands = append(bands, band{from: at.low, to: at.high, label: label})
		}
	}
	return bands
}

func (c *course) addPanel(yLabel string) *chart {
	c.panels = append(c.panels, &chart{yLabel: yLabel})
	return c.panels[len(c.panels)-1]
}

// addLine adds a figure of the slices to the latest panel, if any slice has it.
func (c *course) addLine(name string, colour color.Color, width vg.Length, value metric) {
	line := series{name: name, pen: pen{line: draw.LineStyle{Color: colour, Width: width}}}
	for i := range c.slices {
		if y := value(&c.slices[i]); known(y) {
			at := c.spanOf(&c.slices[i])
			line.add(at.low, *y, "")
			line.steps = append(line.steps, at)
		}
	}
	if len(c.slices) > 2*timeCells {
		line = line.extremes(c.cell)
	}
	if panel := c.panels[len(c.panels)-1]; len(line.points) > 0 {
		panel.series, panel.keys = append(panel.series, line), append(panel.keys, legendEntry{label: name, pen: line.pen})
	}
}

// extremes keeps the lowest and the highest step of each cell, which then share its time. It bridges no gap.
func (s series) extremes(cell float64) series {
	kept := series{name: s.name, pen: s.pen}
	for from, to := 0, 0; from < len(s.points); from = to {
		low, high := from, from
		for to = from + 1; to < len(s.points) && s.touches(to) && s.steps[to].low < s.steps[from].low+cell; to++ {
			if s.points[to].Y < s.points[low].Y {
				low = to
			} else if s.points[to].Y > s.points[high].Y {
				high = to
			}
		}
		first, second := min(low, high), max(low, high)
		kept.points, kept.steps = append(kept.points, s.points[first]), append(kept.steps, span{s.steps[from].low, s.steps[to-1].high})
		if second > first {
			kept.steps[len(kept.steps)-1].high = s.steps[second].low
			kept.points, kept.steps = append(kept.points, s.points[second]), append(kept.steps, span{s.steps[second].low, s.steps[to-1].high})
		}
	}
	return kept
}

// markBreaches shades, in the latest panel, the slices that broke one of the figures.
func (c *course) markBreaches(figures ...results.Figure) {
	panel := c.panels[len(c.panels)-1]
	for i := range c.slices {
		if p := &c.slices[i]; slices.ContainsFunc(p.Breaches, func(f results.Figure) bool { return slices.Contains(figures, f) }) {
			panel.breaches = c.joined(panel.breaches, c.spanOf(p))
		}
	}
}

func (c *course) addLoad() {
	c.addPanel("Requests/s")
	c.addLine("offered", halo, 4, func(p *results.Point) *float64 { return p.OfferedRate })
	c.addLine("achieved", grey, 0.8, func(p *results.Point) *float64 { return p.AchievedRate })
	c.addLine("served", blue, 1.3, func(p *results.Point) *float64 { return p.Throughput })
	if slices.ContainsFunc(c.slices, func(p results.Point) bool { return p.BatchSize > 0 }) {
		c.addPanel("In flight")
		c.addLine(c.nameOf(byBatch), halo, 4, func(p *results.Point) *float64 {
			if p.BatchSize == 0 {
				return nil
			}
			return new(float64(p.BatchSize))
		})
		c.addLine("requests that succeeded", blue, 1.3, func(p *results.Point) *float64 { return p.InFlight })
	}
}

func (c *course) addTiming(t timing) {
	limited := slices.DeleteFunc(c.limited(), func(f results.Figure) bool { return timingOf(f) != t })
	if len(limited) == 0 && t != ttft && t != latency {
		return
	}
	panel := c.addPanel(t.title + " (" + t.unit + ")")
	panel.mayLogY = true
	name := func(f results.Figure) string { return joinPresent(" ", clean(f.Metric().Class), statisticOf(f)) }
	figures := []results.Figure{t.figure("p50"), t.figure("p95")}
	for _, f := range limited {
		if !slices.Contains(figures, f) {
			figures = append(figures, f)
		}
	}
	for i, f := range figures {
		c.addLine(name(f), palette[i%len(palette)], 1.3, t.metric(f))
	}
	_, drawn := panel.extent()
	for _, f := range limited {
		key, height := legendEntry{label: name(f) + " limit, " + c.limitOn(f)}, c.limits[f]*t.perSecond
		if height < farAbove*drawn.high {
			key.pen, panel.limits = limitPen(), append(panel.limits, height)
		} else {
			key.label += ", is far above"
		}
		panel.keys = append(panel.keys, key)
	}
	if _, y := panel.extent(); panel.logarithmic(y) {
		panel.keys = append(panel.keys, legendEntry{label: "(log scale)"})
	}
	c.markBreaches(limited...)
}

func (c *course) addFailures() {
	c.addPanel("Requests (%)")
	c.addLine("failed", vermilion, 1.3, func(p *results.Point) *float64 { return divided(p.Figure("failure_rate"), 0.01) })
	if slices.ContainsFunc(c.slices, func(p results.Point) bool { return p.Cancelled > 0 }) {
		c.addLine("cancelled", grey, 1.3, func(p *results.Point) *float64 {
			return new(100 * float64(p.Cancelled) / float64(p.Requests+p.Cancelled)) // no number without requests
		})
	}
	c.markBreaches(results.BoundByFailures)
}

func (c *course) addTelemetry() {
	var noCard results.GPUUsage
	var noEngine results.ServerUsage
	card := func(p *results.Point) *results.GPUUsage { return cmp.Or(p.GPU, &noCard) }
	engine := func(p *results.Point) *results.ServerUsage { return cmp.Or(p.Server, &noEngine) }
	c.addPanel("In the engine")
	c.addLine("running", blue, 1.3, func(p *results.Point) *float64 { return engine(p).RunningMean })
	c.addLine("waiting", vermilion, 1.3, func(p *results.Point) *float64 { return engine(p).WaitingMean })
	c.addPanel("Use (%)")
	c.addLine("GPU busy", blue, 1.3, func(p *results.Point) *float64 { return divided(card(p).Utilization, 0.01) })
	c.addLine("KV cache", palette[2], 1.3, func(p *results.Point) *float64 { return divided(engine(p).KVUseMean, 0.01) })
	c.addPanel("Memory (GiB)").floatingY = true
	c.addLine("GPU memory, peak", blue, 1.3, func(p *results.Point) *float64 { return divided(card(p).MemoryBytesMax, gibibyte) })
	c.addPanel("Power (W)")
	c.addLine("GPU power", blue, 1.3, func(p *results.Point) *float64 { return card(p).PowerWatts })
	if slices.ContainsFunc(c.slices, func(p results.Point) bool { return len(card(&p).ThrottleReasons) > 0 }) {
		c.addPanel("Clock (MHz)")
		c.addLine("GPU clock", blue, 1.3, func(p *results.Point) *float64 { return card(p).SMClockMHz })
	}
}
