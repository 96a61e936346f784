package report

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	panelHeight = 78
	// A stacked panel has its keys above it, and the first also the names of the bands.
	stackedHeight, keysHeight, bandsHeight = 112, 22, 14
	// axisHeight is the room that an x axis takes, with its label.
	axisHeight = 36
	barHeight  = 9
)

// plotHeight is that of the plot and its panels, without titles and legend.
func (c *chart) plotHeight(width vg.Length) vg.Length {
	if len(c.bars) > 0 {
		height := vg.Length(axisHeight)
		for _, b := range c.bars {
			height += rowHeight(b.lines(width))
		}
		return height
	}
	if c.stacked {
		return bandsHeight + axisHeight + vg.Length(1+len(c.below))*stackedHeight
	}
	return min(130+width/3, 290) + vg.Length(len(c.below))*panelHeight
}

// drawPlots draws the plot above its panels, with their y axes in line and the x axis at the bottom.
func (c *chart) drawPlots(canvas draw.Canvas, on *overlay) {
	charts, plots := append([]*chart{c}, c.below...), []*plot.Plot{c.axes(c.stacked)}
	var height, gap vg.Length = panelHeight, 8
	if c.stacked {
		height, gap = stackedHeight, keysHeight
		canvas.Max.Y -= bandsHeight + keysHeight
	}
	x := plots[0].X
	for _, panel := range c.below {
		above, p := plots[len(plots)-1], panel.axes(true)
		above.X.Label.Text, above.X.Tick.Marker = "", plot.ConstantTicks(nil)
		p.X = x
		plots = append(plots, p)
	}
	var left, right vg.Length = 0, canvas.Max.X
	for _, p := range plots {
		area := p.DataCanvas(canvas)
		left, right = max(left, area.Min.X), min(right, area.Max.X)
	}
	top := canvas.Max.Y
	for i, p := range plots {
		area := p.DataCanvas(canvas)
		part := draw.Crop(canvas, left-area.Min.X, right-area.Max.X, 0, top-canvas.Max.Y)
		if rest := len(plots) - 1 - i; rest > 0 {
			part.Min.Y = canvas.Min.Y + axisHeight + vg.Length(rest)*height
			top = part.Min.Y - gap
		}
		if c.stacked {
			p.Add(timeGrid(x.Tick.Marker.Ticks(x.Min, x.Max)))
		}
		p.Add(content{charts[i], c, on})
		p.Draw(part)
	}
}

// timeGrid carries the ticks of the x axis through a panel that has none.
type timeGrid []plot.Tick

func (ticks timeGrid) Plot(canvas draw.Canvas, p *plot.Plot) {
	toX, _ := p.Transforms(&canvas)
	for _, tick := range ticks {
		if tick.Value > 0 {
			canvas.StrokeLine2(draw.LineStyle{Color: rule, Width: 0.6}, toX(tick.Value), canvas.Min.Y, toX(tick.Value), canvas.Max.Y)
		}
	}
}

// content draws a chart's data; it is a plot.Plotter.
type content struct {
	*chart
	// top is the chart itself, or the one that it is a panel of.
	top *chart
	on  *overlay
}

func (c content) Plot(canvas draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&canvas)
	place := func(xy plotter.XY) vg.Point { return vg.Point{X: toX(xy.X), Y: toY(xy.Y)} }
	_, logarithmic := p.Y.Scale.(plot.LogScale)
	c.drawBands(canvas, toX)
	shadeSpans(canvas, toX, breachShade, c.breaches)
	shadeSpans(canvas, toX, outageShade, c.top.outages)
	c.drawKeys(canvas)
	c.drawBars(canvas, toX)
	for _, r := range c.ribbons {
		c.on.group(canvas, r.tags, func() { r.draw(canvas, place) })
	}
	var drawn occupied
	for _, limit := range c.limits {
		line := []vg.Point{place(plotter.XY{X: p.X.Min, Y: limit}), place(plotter.XY{X: p.X.Max, Y: limit})}
		canvas.StrokeLines(limitPen().line, line)
		drawn.addLine(line)
	}
	for _, s := range c.series {
		points := placeAll(s.points, place)
		line := points
		if logarithmic && s.steps == nil && s.pen.line.Width > 0 {
			line = placeAll(subdivided(s.points), place)
		}
		c.on.group(canvas, s.tags, func() {
			if s.steps != nil {
				canvas.StrokeLines(s.pen.line, s.stairs(place)...)
			} else if s.pen.line.Width > 0 && len(points) > 1 {
				canvas.StrokeLines(s.pen.line, line)
				drawn.addLine(line)
			}
			drawMarkers(canvas, s.pen.marker, points)
		})
		drawn = append(drawn, points...)
		c.on.hoverSeries(s, []string{c.top.xLabel, c.yLabel}, points)
	}
	for _, mark := range c.callouts {
		c.on.group(canvas, mark.tags, func() { mark.draw(canvas, place, &drawn) })
		c.on.hover(mark.tags, place(mark.at), mark.hover)
	}
	for _, mark := range c.callouts {
		if mark.label != "" {
			c.on.group(canvas, mark.tags, func() { drawn.label(canvas, place(mark.at), mark) })
		}
	}
	for _, s := range c.series {
		for i, label := range s.labels {
			c.on.group(canvas, s.tags, func() { drawn.labelBeside(canvas, place(s.points[i]), label) })
		}
	}
}

func (r ribbon) draw(canvas draw.Canvas, place func(plotter.XY) vg.Point) {
	low, high := placeAll(subdivided(r.low), place), placeAll(subdivided(r.high), place)
	if len(low) == 1 {
		canvas.StrokeLines(draw.LineStyle{Color: r.colour, Width: 10}, append(low, high...))
		return
	}
	slices.Reverse(high)
	canvas.FillPolygon(r.colour, append(low, high...))
}

func placeAll(points plotter.XYs, place func(plotter.XY) vg.Point) []vg.Point {
	placed := make([]vg.Point, len(points))
	for i, xy := range points {
		placed[i] = place(xy)
	}
	return placed
}

// stairs has a line for each row of steps that touch.
func (s *series) stairs(place func(plotter.XY) vg.Point) (lines [][]vg.Point) {
	// A shorter step between two gaps would not show.
	const shortest = 0.4
	for i, step := range s.steps {
		from, to := inTenths(place(plotter.XY{X: step.low, Y: s.points[i].Y})), inTenths(place(plotter.XY{X: step.high, Y: s.points[i].Y}))
		if !s.touches(i) {
			lines, to.X = append(lines, nil), max(to.X, from.X+shortest)
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], from, to)
	}
	return lines
}

// shadeSpans makes even a second of a day wide enough to see.
func shadeSpans(canvas draw.Canvas, toX func(float64) vg.Length, colour color.Color, spans []span) {
	const narrowest = 1.5
	for _, s := range spans {
		from := toX(s.low)
		fillBox(canvas, colour, vg.Point{X: from, Y: canvas.Min.Y}, vg.Point{X: max(toX(s.high), from+narrowest), Y: canvas.Max.Y})
	}
}

// drawKeys puts as many above the panel as one line holds.
func (c content) drawKeys(canvas draw.Canvas) {
	canvas.Max.Y += lineHeight + 1
	for count := len(c.keys); count > 0; count-- {
		if height, paint := layoutLegend(c.keys[:count], canvas.Size().X); height < 2*lineHeight {
			paint(canvas)
			return
		}
	}
}

// subdivided makes a line follow linear interpolation on a logarithmic axis, since the answer lies on that.
func subdivided(points plotter.XYs) plotter.XYs {
	const parts = 12
	var line plotter.XYs
	for i, p := range points {
		for k := 1.0; i > 0 && k < parts; k++ {
			from := points[i-1]
			line = append(line, plotter.XY{X: from.X + (p.X-from.X)*k/parts, Y: from.Y + (p.Y-from.Y)*k/parts})
		}
		line = append(line, p)
	}
	return line
}

func drawMarkers(canvas draw.Canvas, marker draw.GlyphStyle, points []vg.Point) {
	if _, dots := marker.Shape.(dot); dots {
		fillDots(&canvas, marker, points...)
		return
	}
	for _, point := range points {
		canvas.DrawGlyphNoClip(marker, point)
	}
}

func (c content) drawBands(canvas draw.Canvas, toX func(float64) vg.Length) {
	style := textStyle(9.5, muted)
	style.XAlign, style.YAlign = draw.XCenter, draw.YTop
	for i, b := range c.top.bands {
		from, to := toX(b.from), toX(b.to)
		if i%2 == 1 {
			fillBox(canvas, shade, vg.Point{X: from, Y: canvas.Min.Y}, vg.Point{X: to, Y: canvas.Max.Y})
		}
		at, label := vg.Point{X: (from + to) / 2, Y: canvas.Max.Y}, b.label
		if c.top.stacked {
			at.Y += bandsHeight + keysHeight - 6
		}
		if style.Width(label) > to-from {
			label = b.short
		}
		if c.chart == c.top && label != "" && style.Width(label) <= to-from {
			canvas.FillText(style, at, label)
		}
	}
}

// lines holds a bar's label, which stands above it so that a long name needs no wide axis.
func (b rowBar) lines(width vg.Length) []string {
	return wrapTo(b.label, textStyle(10.5, ink), width-4*margin)
}

func rowHeight(lines []string) vg.Length { return vg.Length(len(lines))*lineHeight + barHeight + 10 }

func (c content) drawBars(canvas draw.Canvas, toX func(float64) vg.Length) {
	if len(c.bars) == 0 {
		return
	}
	canvas.StrokeLine2(draw.LineStyle{Color: muted, Width: 0.8}, toX(0), canvas.Min.Y, toX(0), canvas.Max.Y)
	style, top := textStyle(10.5, ink), canvas.Max.Y
	for _, b := range c.bars {
		lines := b.lines(c.on.width)
		middle := top - vg.Length(len(lines))*lineHeight - 4 - barHeight/2.0
		c.on.group(canvas, b.tags, func() {
			for i, line := range lines {
				at := vg.Point{X: canvas.Min.X + 4, Y: top - vg.Length(i+1)*lineHeight + 1}
				fillBox(canvas, paper, at.Sub(vg.Point{X: 1, Y: 2}), at.Add(vg.Point{X: style.Width(line) + 1, Y: lineHeight - 3}))
				canvas.FillText(style, at, line)
			}
			if b.point {
				markers[0].DrawGlyph(&canvas, draw.GlyphStyle{Color: b.colour, Radius: barHeight / 2.0}, vg.Point{X: toX(b.to), Y: middle})
			} else {
				fillBox(canvas, b.colour, vg.Point{X: toX(b.from), Y: middle - barHeight/2.0}, vg.Point{X: max(toX(b.to), toX(b.from)+1.5), Y: middle + barHeight/2.0})
			}
			if b.interval != nil {
				strokeBar(&canvas, ink, vg.Point{X: toX(b.interval[0]), Y: middle}, vg.Point{X: toX(b.interval[1]), Y: middle}, vg.Point{Y: 4})
			}
		})
		c.on.hover(b.tags, vg.Point{X: toX(b.to), Y: middle}, b.label)
		top -= rowHeight(lines)
	}
}
