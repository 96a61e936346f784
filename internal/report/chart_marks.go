package report

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// polygon is a filled regular marker; scale evens out the shapes' areas.
type polygon struct {
	corners     int
	turn, scale float64
}

func (p polygon) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	corners := make([]vg.Point, p.corners)
	for i := range corners {
		corners[i] = at.Add(polar(style.Radius*vg.Length(p.scale), p.turn+2*math.Pi*float64(i)/float64(p.corners)))
	}
	c.FillPolygon(style.Color, corners)
}

// hollow is a polygon's outline.
type hollow struct{ polygon }

func (h hollow) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	h.polygon.DrawGlyph(c, draw.GlyphStyle{Color: style.Color, Radius: style.Radius + 0.5}, at)
	h.polygon.DrawGlyph(c, draw.GlyphStyle{Color: paper, Radius: style.Radius - 1}, at)
}

// cross and ring are bolder than gonum's own, which vanish beside the curves.
type (
	cross struct{}
	ring  struct{}
)

func (cross) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	line, r := draw.LineStyle{Color: style.Color, Width: 1.6}, style.Radius
	// The halo parts the cross from a curve that happens to pass through it.
	markers[0].DrawGlyph(c, draw.GlyphStyle{Color: paper, Radius: 1.5 * r}, at)
	c.StrokeLine2(line, at.X-r, at.Y-r, at.X+r, at.Y+r)
	c.StrokeLine2(line, at.X-r, at.Y+r, at.X+r, at.Y-r)
}

func (ring) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	var path vg.Path
	path.Move(vg.Point{X: at.X + style.Radius, Y: at.Y})
	path.Arc(at, style.Radius, 0, 2*math.Pi)
	path.Close()
	c.SetLineStyle(draw.LineStyle{Color: style.Color, Width: 1.4})
	c.Stroke(path)
}

// bar is an interval's mark in a legend.
type bar struct{}

func (bar) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	strokeBar(c, style.Color, at.Sub(vg.Point{Y: style.Radius}), at.Add(vg.Point{Y: style.Radius}), vg.Point{X: 4})
}

func strokeBar(c *draw.Canvas, colour color.Color, low, high, arm vg.Point) {
	line := draw.LineStyle{Color: colour, Width: 1}
	c.StrokeLines(line, []vg.Point{low, high}, []vg.Point{low.Sub(arm), low.Add(arm)}, []vg.Point{high.Sub(arm), high.Add(arm)})
}

func polar(radius vg.Length, angle float64) vg.Point {
	sin, cos := math.Sincos(angle)
	return vg.Point{X: radius * vg.Length(cos), Y: radius * vg.Length(sin)}
}

// dot is the marker of a crowd of points, which are all filled as one path.
type dot struct{}

func (dot) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) { fillDots(c, style, at) }

func fillDots(c *draw.Canvas, style draw.GlyphStyle, points ...vg.Point) {
	var path vg.Path
	for _, at := range points {
		at = inTenths(at)
		reach := vg.Point{X: style.Radius, Y: style.Radius}
		path = append(path, vg.Rectangle{Min: at.Sub(reach), Max: at.Add(reach)}.Path()...)
	}
	c.SetColor(style.Color)
	c.Fill(path)
}

// inTenths keeps the SVG short.
func inTenths(at vg.Point) vg.Point {
	return vg.Point{X: vg.Length(math.Round(float64(at.X)*10) / 10), Y: vg.Length(math.Round(float64(at.Y)*10) / 10)}
}

func fillBox(c draw.Canvas, colour color.Color, from, to vg.Point) {
	c.SetColor(colour)
	c.Fill(vg.Rectangle{Min: from, Max: to}.Path())
}
