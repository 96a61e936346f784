package report

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

// chart is what a chart shows, whatever it is drawn on.
type chart struct {
	// file is the name of its pictures, without the extension.
	file            string
	title, subtitle string
	xLabel, yLabel  string
	// wholeX keeps the ticks of the x axis on whole numbers, and xTicks replaces them.
	wholeX bool
	xTicks []plot.Tick
	// floatingY frees the y axis from zero. mayLogY makes it logarithmic where the values spread too far to read.
	floatingY, mayLogY bool
	// signedY lets the y axis go below zero.
	signedY bool
	// wide takes the page's whole width.
	wide    bool
	series  []series
	ribbons []ribbon
	// limits are horizontal lines.
	limits   []float64
	callouts []callout
	bands    []band
	// bars, if any, take the place of the y axis.
	bars []rowBar
	// below are panels that share the x axis.
	below []*chart
	// stacked makes the chart as high as each of its panels, and puts each one's keys above it.
	stacked bool
	keys    []legendEntry
	// breaches shade stretches of this panel's x axis, and outages those of all.
	breaches, outages []span
	legend            []legendEntry
}

// series is a set of points, joined if its pen has a line.
type series struct {
	points plotter.XYs
	// steps, if any, hold the stretch of the x axis that each point stands for. Only those that touch are joined.
	steps []span
	pen   pen
	// name and notes are shown on hover; a series without a name has no hover. There is a note for each point, or none.
	name  string
	notes []string
	// xNames, if any, are shown on hover in place of the points' x.
	xNames []string
	// labels, if any, are written beside the points where there is room.
	labels []string
	// tags are the legend entries that hide the series.
	tags []string
	// front is the tag of the Pareto front that the points compete for. The page draws that again when runs are hidden.
	front string
}

// ribbon shades what lies between two curves.
type ribbon struct {
	low, high plotter.XYs
	colour    color.Color
	tags      []string
}

// band is a labelled stretch of the x axis.
type band struct {
	from, to float64
	// short stands in where label has no room.
	label, short string
}

// touches reports that step i begins where the one before ends.
func (s *series) touches(i int) bool {
	return i > 0 && s.steps[i].low-s.steps[i-1].high < 1e-6*(s.steps[i].high-s.steps[i].low)+1e-9
}

// rowBar is one line of a bar chart.
type rowBar struct {
	label    string
	from, to float64
	// point draws only the bar's end.
	point    bool
	interval *[2]float64
	colour   color.Color
	tags     []string
}

type legendEntry struct {
	label string
	pen   pen
	// tag is what a click on the entry hides.
	tag string
	// ofRun marks a run, as against the key to a kind of mark.
	ofRun bool
}

func (c *chart) empty() bool {
	return c == nil || len(c.bars) == 0 && !slices.ContainsFunc(c.series, func(s series) bool { return len(s.points) > 0 })
}

// addKey explains a kind of mark, once. Its label is its tag.
func (c *chart) addKey(label string, style pen) {
	if !slices.ContainsFunc(c.legend, func(e legendEntry) bool { return e.tag == label }) {
		c.legend = append(c.legend, legendEntry{label: label, pen: style, tag: label})
	}
}

// addKind adds a series with its own key, unless it has no points.
func (c *chart) addKind(s series) {
	if len(s.points) > 0 {
		s.tags = append(s.tags, s.name)
		c.series = append(c.series, s)
		c.addKey(s.name, s.pen)
	}
}

func (c *chart) addRun(r *run, label string, style pen) {
	c.legend = append(c.legend, legendEntry{label: label, pen: style, tag: r.tag(), ofRun: true})
}

func (s *series) add(x, y float64, note string) {
	s.points, s.notes = append(s.points, plotter.XY{X: x, Y: y}), append(s.notes, note)
}
