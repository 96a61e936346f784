package report

import (
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// sampleWidth is the length of a line in a legend.
const sampleWidth = 24

// layoutLegend flows the entries from left to right, wrapping long labels.
func layoutLegend(entries []legendEntry, width vg.Length) (height vg.Length, paint func(draw.Canvas)) {
	const indent, gap, leading = sampleWidth + 6, 14, 2
	style := textStyle(10.5, ink)
	style.YAlign = draw.YCenter

	offsets := make([]vg.Point, len(entries))
	labels := make([][]string, len(entries))
	var x, top vg.Length
	for i, entry := range entries {
		labels[i] = wrapTo(entry.label, style, width-indent)
		needed := indent + style.Width(entry.label)
		// Each run has a line of its own, and the keys to the marks flow below them.
		if x > 0 && (entries[i-1].ofRun || x+needed > width) {
			x, top = 0, height
		}
		offsets[i] = vg.Point{X: x, Y: top}
		x += needed + gap
		height = max(height, top+vg.Length(len(labels[i]))*lineHeight+leading)
	}

	return height, func(canvas draw.Canvas) {
		for i, entry := range entries {
			x, y := canvas.Min.X+offsets[i].X, canvas.Max.Y-offsets[i].Y-lineHeight/2
			entry.pen.drawSample(canvas, vg.Point{X: x, Y: y})
			for j, line := range labels[i] {
				canvas.FillText(style, vg.Point{X: x + indent, Y: y + 1 - vg.Length(j)*lineHeight}, line)
			}
		}
	}
}

func (p pen) drawSample(canvas draw.Canvas, left vg.Point) {
	if p.line.Width > 0 {
		canvas.StrokeLine2(p.line, left.X, left.Y, left.X+sampleWidth, left.Y)
	}
	if _, small := p.marker.Shape.(dot); small {
		p.marker.Radius *= 2
	}
	canvas.DrawGlyphNoClip(p.marker, left.Add(vg.Point{X: sampleWidth / 2}))
}
