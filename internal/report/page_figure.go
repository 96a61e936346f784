package report

import (
	"encoding/json"
	"fmt"
	"html"
	"html/template"
	"image/color"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The page's charts are narrow so that a phone need hardly shrink their text.
const (
	figureWidth     = 400
	wideFigureWidth = 820
)

// figureOnPage is a chart whose titles and legend are the page's own text and buttons.
type figureOnPage struct {
	Title, Subtitle string
	Wide            bool
	SVG             template.HTML
	// Hover is the JSON of its hoverSets.
	Hover  string
	Legend []keyOnPage
}

type keyOnPage struct {
	Label, Tag string
	// OfRun keys hide their run in every chart. Printed ones show only on paper.
	OfRun, Printed bool
	Swatch         template.HTML
}

// hoverSet holds places that have values to show; page.js describes it.
type hoverSet struct {
	Tags   []string `json:"tags"`
	Name   string   `json:"name"`
	Axes   []string `json:"axes,omitempty"`
	Places [][]any  `json:"places"`
	Front  string   `json:"front,omitempty"`
}

// overlay notes, while a chart is drawn for the page, what its script needs to know. For a picture it notes nothing.
type overlay struct {
	width, height vg.Length
	forPage       bool
	// groups holds the tags of each group, in the order drawn.
	groups [][]string
	hovers []hoverSet
}

// groupStart is what vgsvg writes for the scaling in group, since it has no way to name an element.
// Text cannot contain it, because vgsvg escapes text.
const groupStart = `<g transform="scale(1,1)">`

func (o *overlay) group(canvas draw.Canvas, tags []string, paint func()) {
	if o.forPage && len(tags) > 0 {
		canvas.Push()
		defer canvas.Pop()
		canvas.Scale(1, 1)
		o.groups = append(o.groups, tags)
	}
	paint()
}

func (o *overlay) place(at vg.Point, texts ...any) []any {
	return append([]any{math.Round(float64(at.X)*10) / 10, math.Round(float64(o.height-at.Y)*10) / 10}, texts...)
}

func (o *overlay) hover(tags []string, at vg.Point, text string) {
	if o.forPage {
		o.hovers = append(o.hovers, hoverSet{Tags: tags, Name: text, Places: [][]any{o.place(at)}})
	}
}

func (o *overlay) hoverSeries(s series, axes []string, places []vg.Point) {
	if !o.forPage || s.name+s.front == "" || len(places) == 0 {
		return
	}
	set := hoverSet{Tags: s.tags, Name: s.name, Axes: axes, Front: s.front}
	for i, p := range s.points {
		place := o.place(places[i], significant(p.X, 4), significant(p.Y, 4))
		if s.xNames != nil {
			place[len(place)-2] = s.xNames[i]
		}
		if len(s.notes) > 0 && s.notes[i] != "" {
			place = append(place, s.notes[i])
		}
		set.Places = append(set.Places, place)
	}
	o.hovers = append(o.hovers, set)
}

func (c *chart) onPage() (figureOnPage, error) {
	on := &overlay{width: figureWidth, forPage: true}
	if c.wide {
		on.width = wideFigureWidth
	}
	on.height = c.plotHeight(on.width) + 8
	element, err := inlineSVG(on.width+8, on.height, func(canvas draw.Canvas) { c.drawPlots(draw.Crop(canvas, 4, -4, 4, -4), on) })
	if err != nil {
		return figureOnPage{}, err
	}
	parts := strings.Split(string(element), groupStart)
	for i, tags := range on.groups {
		list, _ := json.Marshal(tags) // strings always encode
		parts[i+1] = `<g data-tags="` + html.EscapeString(string(list)) + `">` + parts[i+1]
	}
	hover, err := json.Marshal(on.hovers)
	if err != nil {
		return figureOnPage{}, err
	}
	legend, err := legendOnPage(c.legend)
	return figureOnPage{
		Title: c.title, Subtitle: c.subtitle, Wide: c.wide, SVG: template.HTML(strings.Join(parts, "")), Hover: string(hover), Legend: legend,
	}, err
}

func legendOnPage(entries []legendEntry) ([]keyOnPage, error) {
	keys := make([]keyOnPage, len(entries))
	for i, entry := range entries {
		swatch, err := inlineSVG(sampleWidth, 16, func(canvas draw.Canvas) { entry.pen.drawSample(canvas, vg.Point{Y: 8}) })
		if err != nil {
			return nil, err
		}
		keys[i] = keyOnPage{Label: entry.label, Tag: entry.tag, OfRun: entry.ofRun, Swatch: swatch}
	}
	return keys, nil
}

var styleAttribute = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`style="[^"]*"`) })

// inlineSVG draws in the page's theme colours. It is safe as markup because vgsvg
// escapes all text, quotes included; for the same reason only real attributes match.
func inlineSVG(width, height vg.Length, paint func(draw.Canvas)) (template.HTML, error) {
	canvas := vgsvg.New(width, height)
	paint(draw.New(canvas))
	var out strings.Builder
	if _, err := canvas.WriteTo(&out); err != nil {
		return "", err
	}
	_, element, _ := strings.Cut(out.String(), "<svg")
	theme := strings.NewReplacer(hex(paper), "var(--paper)", hex(ink), "var(--ink)", hex(muted), "var(--muted)",
		hex(rule), "var(--rule)", hex(blue), "var(--blue)", "font-family:Liberation Sans;font-variant:normal;font-weight:normal;font-style:normal;", "")
	return template.HTML("<svg" + styleAttribute().ReplaceAllStringFunc(element, theme.Replace)), nil
}

func hex(c color.RGBA) string { return fmt.Sprintf("#%02X%02X%02X", c.R, c.G, c.B) }

// figuresOnPage leaves out what a heading above the charts says already. The section's legend names the runs,
// so a chart keeps its own only for print, and only if they are few.
func figuresOnPage(charts []*chart, runs ...*run) ([]figureOnPage, error) {
	const mostPrintedRuns = 8
	sharedLegend := len(runs) == 1 || len(runs) > mostPrintedRuns
	var figures []figureOnPage
	for _, c := range charts {
		figure, err := c.onPage()
		if err != nil {
			return nil, fmt.Errorf("draw %s: %w", c.file, err)
		}
		figure.Legend = slices.DeleteFunc(figure.Legend, func(key keyOnPage) bool { return sharedLegend && key.OfRun })
		if remark, repeats := strings.CutPrefix(figure.Subtitle, title(runs)); repeats && (remark == "" || remark[0] == '.') {
			figure.Subtitle = strings.TrimLeft(remark, ". ")
		}
		for i := range figure.Legend {
			figure.Legend[i].Printed = figure.Legend[i].OfRun
		}
		figures = append(figures, figure)
	}
	return figures, nil
}
