package report

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// callout rings a point, and labels it unless the label is empty.
type callout struct {
	at    plotter.XY
	label string
	// interval, if set, is drawn as a bar through the point: along x if sideways, else along y.
	interval *[2]float64
	sideways bool
	hover    string
	tags     []string
	// colour is the label's, which ties it to its run where curves are close.
	colour color.Color
}

func (c callout) ends() plotter.XYs {
	switch {
	case c.interval == nil:
		return nil
	case c.sideways:
		return plotter.XYs{{X: c.interval[0], Y: c.at.Y}, {X: c.interval[1], Y: c.at.Y}}
	}
	return plotter.XYs{{X: c.at.X, Y: c.interval[0]}, {X: c.at.X, Y: c.interval[1]}}
}

func (c callout) draw(canvas draw.Canvas, place func(plotter.XY) vg.Point, drawn *occupied) {
	if ends := placeAll(c.ends(), place); len(ends) > 0 {
		arm := vg.Point{X: 4}
		if c.sideways {
			arm = vg.Point{Y: 4}
		}
		strokeBar(&canvas, ink, ends[0], ends[1], arm)
		drawn.addLine(ends)
	}
	ring := answerPen().marker
	if c.label == "" {
		ring.Radius /= 2 // one of a crowd
	}
	canvas.DrawGlyphNoClip(ring, place(c.at))
	*drawn = append(*drawn, place(c.at))
}

// occupied samples what has been drawn, so that labels can keep clear of it.
type occupied []vg.Point

func (o *occupied) addLine(line []vg.Point) {
	const spacing, mostSamples = 4, 500
	for i := 1; i < len(line); i++ {
		span := line[i].Sub(line[i-1])
		samples := min(math.Ceil(math.Hypot(float64(span.X), float64(span.Y))/spacing), mostSamples)
		for k := 0.0; k < samples; k++ {
			*o = append(*o, line[i-1].Add(span.Scale(vg.Length(k/samples))))
		}
	}
}

func (o occupied) countIn(box vg.Rectangle) int {
	const clearance = 4
	n := 0
	for _, p := range o {
		if p.X > box.Min.X-clearance && p.X < box.Max.X+clearance && p.Y > box.Min.Y-clearance && p.Y < box.Max.Y+clearance {
			n++
		}
	}
	return n
}

// label writes a callout's label in the nearest free place around a point, with a line to it.
// Where no place is free it writes nothing: the legend has the same figure.
func (o *occupied) label(canvas draw.Canvas, at vg.Point, mark callout) {
	style, text := textStyle(11, mark.colour), mark.label
	size := vg.Point{X: style.Width(text), Y: style.Height(text)}
	for distance := vg.Length(16); distance < 80; distance += 5 {
		for _, degrees := range []float64{-45, 135, -70, 110, -20, 160, -90, 90, 45, -135} {
			angle := degrees * math.Pi / 180
			tip := at.Add(polar(distance, angle))
			// The box lies beyond the tip, on the side away from the point.
			sideways := max(-1, min(1, 2*math.Cos(angle)))
			corner := vg.Point{X: tip.X + size.X*vg.Length(sideways-1)/2, Y: tip.Y}
			if degrees < 0 {
				corner.Y -= size.Y
			}
			box := vg.Rectangle{Min: corner, Max: corner.Add(size)}
			if !canvas.Contains(box.Min.Sub(vg.Point{X: 3, Y: 3})) || !canvas.Contains(box.Max) || o.countIn(box) > 0 {
				continue
			}
			leader := []vg.Point{at.Add(polar(answerPen().marker.Radius, angle)), tip}
			canvas.StrokeLines(draw.LineStyle{Color: muted, Width: 0.7}, leader)
			fillBox(canvas, paper, box.Min, box.Max)
			canvas.FillText(style, corner, text)
			o.addLine(leader)
			o.addBox(box)
			return
		}
	}
}

func (o *occupied) addBox(box vg.Rectangle) {
	for y := box.Min.Y; y <= box.Max.Y; y += box.Size().Y / 2 {
		o.addLine([]vg.Point{{X: box.Min.X, Y: y}, {X: box.Max.X, Y: y}})
	}
}

// labelBeside writes a short label next to a point, if there is room. Hover shows the same.
func (o *occupied) labelBeside(canvas draw.Canvas, at vg.Point, text string) {
	const gap = 5
	style := textStyle(9.5, muted)
	size := vg.Point{X: style.Width(text), Y: 8}
	for _, offset := range []vg.Point{
		{X: -size.X - gap, Y: gap}, {X: gap, Y: -size.Y - gap}, {X: -size.X / 2, Y: gap + 2}, {X: gap + 2, Y: -size.Y / 2}, {X: -size.X - gap - 2, Y: -size.Y / 2},
	} {
		box := vg.Rectangle{Min: at.Add(offset), Max: at.Add(offset).Add(size)}
		if canvas.Contains(box.Min) && canvas.Contains(box.Max) && o.countIn(box) == 0 {
			canvas.FillText(style, box.Min, text)
			o.addBox(box)
			return
		}
	}
}
