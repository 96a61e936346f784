package report

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Sizes are in points. The page's charts are narrow so that a phone need hardly shrink their text.
const (
	pngWidth   = 640
	pngDPI     = 144
	svgWidth   = 430
	margin     = 12
	lineHeight = 14
)

// chart is what a chart shows, whatever it is drawn on. Both axes start at zero.
type chart struct {
	title, subtitle string
	xLabel, yLabel  string
	// wholeX keeps the ticks of the x axis on whole numbers.
	wholeX bool
	series []series
	// limits are horizontal lines.
	limits   []float64
	callouts []callout
	legend   []legendEntry
}

// series is a set of points, joined if its pen has a line.
type series struct {
	points plotter.XYs
	pen    pen
}

func (c *chart) empty() bool {
	for _, s := range c.series {
		if len(s.points) > 0 {
			return false
		}
	}
	return true
}

func (c *chart) png() ([]byte, error) {
	height, paint := c.layout(pngWidth)
	canvas := vgimg.NewWith(vgimg.UseWH(pngWidth, height), vgimg.UseDPI(pngDPI), vgimg.UseBackgroundColor(paper))
	paint(draw.New(canvas))
	var out bytes.Buffer
	_, err := vgimg.PngCanvas{Canvas: canvas}.WriteTo(&out)
	return out.Bytes(), err
}

// svg draws the chart for the page, in the page's theme colours. It is safe as
// markup because vgsvg escapes all text, quotes included; for the same reason
// only real attributes match below.
func (c *chart) svg() (template.HTML, error) {
	height, paint := c.layout(svgWidth)
	canvas := vgsvg.New(svgWidth, height)
	paint(draw.New(canvas))
	var out strings.Builder
	if _, err := canvas.WriteTo(&out); err != nil {
		return "", err
	}
	_, element, _ := strings.Cut(out.String(), "<svg")
	theme := strings.NewReplacer(hex(paper), "var(--paper)", hex(ink), "var(--ink)",
		hex(muted), "var(--muted)", hex(rule), "var(--rule)", hex(blue), "var(--blue)")
	return template.HTML("<svg" + regexp.MustCompile(`style="[^"]*"`).ReplaceAllStringFunc(element, theme.Replace)), nil
}

func hex(c color.RGBA) string { return fmt.Sprintf("#%02X%02X%02X", c.R, c.G, c.B) }

// layout stacks the titles, the plot and the legend. The picture grows to hold
// them, so that no legend covers data and no name is cut off.
func (c *chart) layout(width vg.Length) (height vg.Length, paint func(draw.Canvas)) {
	inner := width - 2*margin
	titleStyle, subtitleStyle := textStyle(14, ink), textStyle(10.5, muted)
	titles, subtitles := wrapTo(c.title, titleStyle, inner), wrapTo(c.subtitle, subtitleStyle, inner)
	headHeight := vg.Length(len(titles))*(lineHeight+4) + vg.Length(len(subtitles))*lineHeight + margin
	legendHeight, paintLegend := layoutLegend(c.legend, inner)
	plotHeight := 130 + width/3

	return 3*margin + headHeight + plotHeight + legendHeight, func(canvas draw.Canvas) {
		canvas = draw.Crop(canvas, margin, -margin, margin, -margin)
		y := canvas.Max.Y
		for _, line := range titles {
			y -= lineHeight + 4
			canvas.FillText(titleStyle, vg.Point{X: canvas.Min.X, Y: y + 3}, line)
		}
		for _, line := range subtitles {
			y -= lineHeight
			canvas.FillText(subtitleStyle, vg.Point{X: canvas.Min.X, Y: y}, line)
		}
		c.axes().Draw(draw.Crop(canvas, 0, 0, legendHeight+margin, -headHeight))
		paintLegend(draw.Crop(canvas, 0, 0, 0, -(headHeight + plotHeight + margin)))
	}
}

func wrapTo(s string, style text.Style, width vg.Length) []string {
	return wrap(s, func(line string) bool { return style.Width(line) <= width })
}

func (c *chart) axes() *plot.Plot {
	var right, top float64
	for _, s := range c.series {
		for _, p := range s.points {
			right, top = max(right, p.X), max(top, p.Y)
		}
	}
	for _, limit := range c.limits {
		top = max(top, limit)
	}
	for _, mark := range c.callouts {
		top = max(top, mark.at.Y)
		if mark.interval != nil {
			top = max(top, mark.interval[1])
		}
	}
	if top < 1e-9 {
		top = 1
	}

	p := plot.New()
	p.BackgroundColor = nil
	if c.wholeX || right < 1e-9 {
		right = max(right*1.04, right+0.4)
		styleAxis(&p.X, c.xLabel, right, max(1, roundStep(right/13)))
	} else {
		styleAxis(&p.X, c.xLabel, right*1.04, roundStep(right/9))
	}
	styleAxis(&p.Y, c.yLabel, top*1.1, roundStep(top/7))
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = rule, rule
	grid.Vertical.Width, grid.Horizontal.Width = 0.6, 0.6
	p.Add(grid, c)
	return p
}

func styleAxis(axis *plot.Axis, label string, end, step float64) {
	axis.Min, axis.Max, axis.Padding = 0, end, 0
	axis.Color, axis.Tick.Color = muted, muted
	axis.Label.Text, axis.Label.Padding = label, 5
	axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = textStyle(11, ink).Font, ink
	axis.Tick.Label.Font, axis.Tick.Label.Color = textStyle(10.5, muted).Font, muted
	axis.Tick.Length = 4
	digits := max(0, -int(math.Floor(math.Log10(step)+1e-9)))
	var ticks plot.ConstantTicks
	for i := 0.0; i*step <= end && i < 20; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: strconv.FormatFloat(i*step, 'f', digits, 64)})
	}
	axis.Tick.Marker = ticks
}

// roundStep is the least of 1, 2, 5, 10, 20 ... (or their tenths) that is not below least.
func roundStep(least float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(least))))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= least {
			return multiple * power
		}
	}
	return 10 * power
}

// Plot draws the data; it makes a chart a plot.Plotter.
func (c *chart) Plot(canvas draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&canvas)
	place := func(xy plotter.XY) vg.Point { return vg.Point{X: toX(xy.X), Y: toY(xy.Y)} }
	var drawn occupied
	for _, limit := range c.limits {
		line := []vg.Point{place(plotter.XY{X: p.X.Min, Y: limit}), place(plotter.XY{X: p.X.Max, Y: limit})}
		canvas.StrokeLines(limitPen().line, line)
		drawn.addLine(line)
	}
	for _, s := range c.series {
		points := make([]vg.Point, len(s.points))
		for i, xy := range s.points {
			points[i] = place(xy)
		}
		if s.pen.line.Width > 0 && len(points) > 1 {
			canvas.StrokeLines(s.pen.line, points)
			drawn.addLine(points)
		}
		for _, point := range points {
			canvas.DrawGlyphNoClip(s.pen.marker, point)
		}
		drawn = append(drawn, points...)
	}
	for _, mark := range c.callouts {
		if ends := mark.interval; ends != nil {
			low, high := place(plotter.XY{X: mark.at.X, Y: ends[0]}), place(plotter.XY{X: mark.at.X, Y: ends[1]})
			strokeBar(&canvas, ink, low, high)
			drawn.addLine([]vg.Point{low, high})
		}
		ring := answerPen().marker
		if mark.label == "" {
			ring.Radius /= 2 // one of a crowd
		}
		canvas.DrawGlyphNoClip(ring, place(mark.at))
		drawn = append(drawn, place(mark.at))
	}
	for _, mark := range c.callouts {
		if mark.label != "" {
			drawn.label(canvas, place(mark.at), mark)
		}
	}
}
