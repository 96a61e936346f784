package report

import (
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

type legendEntry struct {
	label string
	pen   pen
	// ownLine starts a new line, to keep the runs apart from the key to the marks.
	ownLine bool
}

// layoutLegend flows the entries from left to right, wrapping long labels.
func layoutLegend(entries []legendEntry, width vg.Length) (height vg.Length, paint func(draw.Canvas)) {
	const sample, indent, gap, leading = 24, 30, 14, 2
	style := textStyle(10.5, ink)
	style.YAlign = draw.YCenter

	offsets := make([]vg.Point, len(entries))
	labels := make([][]string, len(entries))
	var x, top vg.Length
	for i, entry := range entries {
		labels[i] = wrapTo(entry.label, style, width-indent)
		needed := indent + style.Width(entry.label)
		if x > 0 && (entry.ownLine || x+needed > width) {
			x, top = 0, height
		}
		offsets[i] = vg.Point{X: x, Y: top}
		x += needed + gap
		height = max(height, top+vg.Length(len(labels[i]))*lineHeight+leading)
	}

	return height, func(canvas draw.Canvas) {
		for i, entry := range entries {
			x, y := canvas.Min.X+offsets[i].X, canvas.Max.Y-offsets[i].Y-lineHeight/2
			if entry.pen.line.Width > 0 {
				canvas.StrokeLine2(entry.pen.line, x, y, x+sample, y)
			}
			canvas.DrawGlyphNoClip(entry.pen.marker, vg.Point{X: x + sample/2, Y: y})
			for j, line := range labels[i] {
				canvas.FillText(style, vg.Point{X: x + indent, Y: y + 1 - vg.Length(j)*lineHeight}, line)
			}
		}
	}
}
