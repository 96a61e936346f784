package report

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

// logSpread is the ratio of the highest value to the lowest past which a linear axis flattens the lower ones.
const logSpread = 40

const largestDrawn = 1e30

// span is the range of the values seen so far.
type span struct{ low, high float64 }

func emptySpan() span { return span{math.Inf(1), math.Inf(-1)} }

func (s *span) cover(values ...float64) {
	for _, v := range values {
		s.low, s.high = min(s.low, v), max(s.high, v)
	}
}

// share places a value between 0 and 1.
func (s span) share(v float64) float64 { return (v - s.low) / max(s.high-s.low, 1e-12) }

func (c *chart) extent() (x, y span) {
	x, y = emptySpan(), emptySpan()
	for _, s := range c.series {
		for _, p := range s.points {
			x.cover(p.X)
			y.cover(p.Y)
		}
	}
	for _, r := range c.ribbons {
		for _, p := range slices.Concat(r.low, r.high) {
			y.cover(p.Y)
		}
	}
	y.cover(c.limits...)
	for _, mark := range c.callouts {
		for _, p := range append(mark.ends(), mark.at) {
			x.cover(p.X)
			y.cover(p.Y)
		}
	}
	for _, s := range c.outages {
		x.cover(s.low, s.high)
	}
	for _, b := range c.bands {
		x.cover(b.from, b.to)
	}
	for _, b := range c.bars {
		x.cover(b.from, b.to)
		if b.interval != nil {
			x.cover(b.interval[:]...)
		}
	}
	return x, y
}

// plausible is false where a figure is one that nothing measures, and that no axis could hold.
func (c *chart) plausible() bool {
	x, y := c.extent()
	return x.low >= -largestDrawn && x.high <= largestDrawn && (y.low >= 0 || c.signedY && y.low >= -largestDrawn) && y.high <= largestDrawn &&
		!slices.ContainsFunc(c.below, func(panel *chart) bool { return !panel.plausible() })
}

// axes returns a plot with the chart's scales and grid, and no data. A low one has fewer ticks.
func (c *chart) axes(low bool) *plot.Plot {
	x, y := c.extent()
	p := plot.New()
	p.BackgroundColor = nil
	styleAxis(&p.X, c.xLabel)
	styleAxis(&p.Y, c.yLabel)

	x.cover(0)
	if length := x.high - x.low; c.wholeX || length < 1e-9 {
		scaleLinear(&p.X, x.low, x.high+max(0.04*length, 0.4), max(1, roundStep(length/12)))
	} else {
		scaleLinear(&p.X, x.low*1.1, x.high+0.04*length, roundStep(length/8))
	}
	if c.xTicks != nil {
		p.X.Tick.Marker = plot.ConstantTicks(c.xTicks)
	}

	if len(c.bars) > 0 {
		p.Y.Min, p.Y.Max = 0, 1
		p.HideY()
	} else {
		c.scaleY(&p.Y, y, low)
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = rule, rule
	grid.Vertical.Width, grid.Horizontal.Width = 0.6, 0.6
	p.Add(grid)
	return p
}

func (c *chart) logarithmic(y span) bool {
	return c.mayLogY && y.low > 1/largestDrawn && y.high > logSpread*y.low
}

func (c *chart) scaleY(axis *plot.Axis, y span, low bool) {
	ticks, logNote, mostDetailed := 7.0, ", log scale", 3000.0
	if low {
		ticks, logNote, mostDetailed = 3, "", 0 // its keys say so
	}
	switch {
	case c.logarithmic(y):
		axis.Label.Text += logNote
		scaleLog(axis, y.low/1.3, y.high*1.5, mostDetailed)
	case c.signedY:
		room := max((y.high-y.low)*0.1, 1)
		scaleLinear(axis, y.low-room, y.high+room, roundStep((y.high-y.low+2*room)/(ticks+2)))
	case c.floatingY && y.high >= 1e-9:
		room := max((y.high-y.low)*0.15, y.high*0.01)
		scaleLinear(axis, max(0, y.low-room), y.high+room, roundStep((y.high-y.low+2*room)/ticks))
	case y.high < 1e-9:
		scaleLinear(axis, 0, 1.1, roundStep(1/ticks))
	default:
		scaleLinear(axis, 0, y.high*1.12, roundStep(y.high/ticks))
	}
}

func styleAxis(axis *plot.Axis, label string) {
	axis.Padding = 0
	axis.Color, axis.Tick.Color = muted, muted
	axis.Label.Text, axis.Label.Padding = label, 5
	axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = textStyle(11, ink).Font, ink
	axis.Tick.Label.Font, axis.Tick.Label.Color = textStyle(10.5, muted).Font, muted
	axis.Tick.Length = 4
}

func scaleLinear(axis *plot.Axis, start, end, step float64) {
	const mostTicks = 20
	axis.Min, axis.Max = start, end
	digits := max(0, -int(math.Floor(math.Log10(step)+1e-9)))
	var ticks plot.ConstantTicks
	for i := math.Ceil(start / step); i*step <= end && len(ticks) < mostTicks; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: tickLabel(i*step, digits, end)})
	}
	axis.Tick.Marker = ticks
}

func tickLabel(value float64, digits int, largest float64) string {
	switch {
	case value == 0:
		return "0"
	case largest >= 1e7:
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	return strconv.FormatFloat(value, 'f', digits, 64)
}

// scaleLog has ticks between the powers of ten up to a spread of mostDetailed.
func scaleLog(axis *plot.Axis, start, end, mostDetailed float64) {
	axis.Min, axis.Max, axis.Scale = start, end, plot.LogScale{}
	multiples := []float64{1, 2, 5}
	if end > mostDetailed*start {
		multiples = multiples[:1]
	}
	var ticks plot.ConstantTicks
	for power := int(math.Floor(math.Log10(start))); math.Pow10(power) < end; power++ {
		for _, multiple := range multiples {
			if value := multiple * math.Pow10(power); value >= start && value <= end {
				ticks = append(ticks, plot.Tick{Value: value, Label: tickLabel(value, max(0, -power), value)})
			}
		}
	}
	axis.Tick.Marker = ticks
}

// roundStep is the least of 1, 2, 5, 10, 20 ... (or their tenths) that is not below least.
func roundStep(least float64) float64 {
	if least <= 0 {
		return 1
	}
	power := math.Pow10(int(math.Floor(math.Log10(least))))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= least {
			return multiple * power
		}
	}
	return 10 * power
}
