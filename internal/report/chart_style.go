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
	// These are translucent, and so suit both themes.
	shade = color.NRGBA{0x80, 0x88, 0x90, 0x1c}
	halo  = color.NRGBA{0x80, 0x88, 0x90, 0x50}

	blue      = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	vermilion = color.RGBA{0xd5, 0x5e, 0x00, 0xff}
	orange    = color.RGBA{0xe6, 0x9f, 0x00, 0xff}
	grey      = color.RGBA{0x80, 0x80, 0x80, 0xff}
)

// palette is Okabe and Ito's colour-blind-safe set, without its yellow, which is
// faint on white, and with grey for its black, which a dark page would hide.
var palette = [...]color.RGBA{
	blue, vermilion, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff}, orange, {0x56, 0xb4, 0xe9, 0xff}, grey,
}

// markers has a length coprime to the palette's, so that 35 runs get 35 different pairs.
var markers = [...]polygon{
	{corners: 16, scale: 1},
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

// pen is the run's in every chart. Among runs of another origin, one that bench did not measure has hollow markers,
// and a line that is dashed if it is simulated, dotted if it is imported, and both if it is predicted.
func (r *run) pen() pen {
	p := runPen(r.index)
	if !r.setApart() {
		return p
	}
	p.marker.Shape, p.line.Dashes = hollow{markers[r.index%len(markers)]}, []vg.Length{1.8, 2.6}
	if r.Simulated {
		p.line.Dashes = []vg.Length{7, 4}
	}
	if r.Predicted {
		p.line.Dashes = []vg.Length{8, 2.6, 1.8, 2.6}
	}
	return p
}

func (r *run) setApart() bool { return r.mixed && r.origin().words() != "" }

// barColour is faint where the pen is hollow.
func (r *run) barColour() color.Color {
	if r.setApart() {
		return roughPen(r.colour()).marker.Color
	}
	return r.colour()
}

// markPen draws a kind of point in its run's colour.
type markPen func(color.Color) pen

func roughPen(colour color.Color) pen {
	faint := color.NRGBAModel.Convert(colour).(color.NRGBA)
	faint.A = 0x70
	return pen{marker: draw.GlyphStyle{Color: faint, Radius: 2.6, Shape: markers[0]}}
}

func rangePen(colour color.Color) pen {
	faint := color.NRGBAModel.Convert(colour).(color.NRGBA)
	faint.A = 0x30
	return pen{line: draw.LineStyle{Color: faint, Width: 10}}
}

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

func frontPen() pen {
	return pen{line: draw.LineStyle{Color: halo, Width: 8}, marker: draw.GlyphStyle{Color: halo, Radius: 8, Shape: markers[0]}}
}

func dotPen(colour color.Color, radius vg.Length) pen {
	return pen{marker: draw.GlyphStyle{Color: colour, Radius: radius, Shape: dot{}}}
}

func (p pen) lineOnly() pen { return pen{line: p.line} }

func (p pen) markerOnly(radius vg.Length) pen {
	p.marker.Radius = radius
	return pen{marker: p.marker}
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
