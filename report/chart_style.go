package report

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

var (
	paper = color.RGBA{0xff, 0xff, 0xff, 0xff}
	ink   = color.RGBA{0x1f, 0x23, 0x28, 0xff}
	muted = color.RGBA{0x59, 0x63, 0x6e, 0xff}
	rule  = color.RGBA{0xdd, 0xe1, 0xe6, 0xff}
	blue  = color.RGBA{0x00, 0x72, 0xb2, 0xff}
)

// palette is Okabe and Ito's colour-blind-safe set, without its yellow, which is
// faint on white, and with grey for its black, which a dark page would hide.
var palette = [...]color.RGBA{
	blue, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
	{0xe6, 0x9f, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x80, 0x80, 0x80, 0xff},
}

// markers has a length coprime to the palette's, so that 35 runs get 35 different pairs.
var markers = [...]polygon{
	{corners: 24, scale: 1},
	{corners: 4, turn: math.Pi / 4, scale: 1.25},
	{corners: 3, turn: math.Pi / 2, scale: 1.4},
	{corners: 4, scale: 1.3},
	{corners: 3, turn: -math.Pi / 2, scale: 1.4},
}

// pen is how a series is drawn. It may lack the line or the marker.
type pen struct {
	line   draw.LineStyle
	marker draw.GlyphStyle
}

// runPen is the pen of the report's i-th run, the same in every chart.
func runPen(i int) pen {
	colour := palette[i%len(palette)]
	return pen{
		line:   draw.LineStyle{Color: colour, Width: 1.8},
		marker: draw.GlyphStyle{Color: colour, Radius: 3.2, Shape: markers[i%len(markers)]},
	}
}

// markPen draws a kind of point in its run's colour.
type markPen func(color.Color) pen

func overloadedPen(colour color.Color) pen {
	return pen{marker: draw.GlyphStyle{Color: colour, Radius: 7, Shape: draw.SquareGlyph{}}}
}

func intervalPen() pen {
	return pen{marker: draw.GlyphStyle{Color: ink, Radius: 5, Shape: bar{}}}
}

func invalidPen(colour color.Color) pen {
	return pen{marker: draw.GlyphStyle{Color: colour, Radius: 4, Shape: cross{}}}
}

func answerPen() pen {
	return pen{marker: draw.GlyphStyle{Color: ink, Radius: 6.5, Shape: ring{}}}
}

func limitPen() pen {
	return pen{line: draw.LineStyle{Color: ink, Width: 1, Dashes: []vg.Length{9, 3, 2, 3}}}
}

func textStyle(size vg.Length, colour color.Color) text.Style {
	return text.Style{
		Color:   colour,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		Handler: plot.DefaultTextHandler,
	}
}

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

// cross and ring are bolder than gonum's own, which vanish beside the curves.
type (
	cross struct{}
	ring  struct{}
)

func (cross) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	line, r := draw.LineStyle{Color: style.Color, Width: 1.6}, style.Radius
	// The halo parts the cross from a curve that happens to pass through it.
	markers[0].DrawGlyph(c, draw.GlyphStyle{Color: paper, Radius: 2 * r}, at)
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
	strokeBar(c, style.Color, at.Sub(vg.Point{Y: style.Radius}), at.Add(vg.Point{Y: style.Radius}))
}

func strokeBar(c *draw.Canvas, colour color.Color, low, high vg.Point) {
	line, arm := draw.LineStyle{Color: colour, Width: 1}, vg.Point{X: 4}
	c.StrokeLines(line, []vg.Point{low, high}, []vg.Point{low.Sub(arm), low.Add(arm)}, []vg.Point{high.Sub(arm), high.Add(arm)})
}

func polar(radius vg.Length, angle float64) vg.Point {
	sin, cos := math.Sincos(angle)
	return vg.Point{X: radius * vg.Length(cos), Y: radius * vg.Length(sin)}
}
