package report

import (
	"bytes"
	"image/png"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Sizes are in points.
const (
	pictureWidth = 640
	pngDPI       = 144
	margin       = 12
	lineHeight   = 14
)

func (c *chart) png() ([]byte, error) {
	height, paint := c.layout()
	canvas := vgimg.NewWith(vgimg.UseWH(pictureWidth, height), vgimg.UseDPI(pngDPI), vgimg.UseBackgroundColor(paper))
	paint(draw.New(canvas))
	var out bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, canvas.Image())
	return out.Bytes(), err
}

func (c *chart) svg() ([]byte, error) {
	height, paint := c.layout()
	canvas := vgsvg.New(pictureWidth, height)
	whole := draw.New(canvas)
	fillBox(whole, paper, whole.Min, whole.Max)
	paint(whole)
	var out bytes.Buffer
	_, err := canvas.WriteTo(&out)
	// The first is not on every machine, and the others have its widths.
	return bytes.ReplaceAll(out.Bytes(), []byte(`style="font-family:Liberation Sans;`), []byte(`style="font-family:Liberation Sans,Arial,Helvetica,sans-serif;`)), err
}

// layout stacks the titles, the plot and the legend. The picture grows to hold
// them, so that no legend covers data and no name is cut off.
func (c *chart) layout() (height vg.Length, paint func(draw.Canvas)) {
	const inner = pictureWidth - 2*margin
	titleStyle, subtitleStyle := textStyle(14, ink), textStyle(10.5, muted)
	titles, subtitles := wrapTo(c.title, titleStyle, inner), wrapTo(c.subtitle, subtitleStyle, inner)
	headHeight := vg.Length(len(titles))*(lineHeight+4) + vg.Length(len(subtitles))*lineHeight + margin
	legendHeight, paintLegend := layoutLegend(c.legend, inner)
	plotHeight := c.plotHeight(inner)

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
		c.drawPlots(draw.Crop(canvas, 0, 0, legendHeight+margin, -headHeight), &overlay{width: inner})
		paintLegend(draw.Crop(canvas, 0, 0, 0, -(headHeight + plotHeight + margin)))
	}
}

func wrapTo(s string, style text.Style, width vg.Length) []string {
	return wrap(s, func(line string) bool { return style.Width(line) <= width })
}
