package results

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// RequestsToBound applies 1 - p^n >= 95%: with that many requests, the slowest is likely to lie beyond
// the figure's percentile. It is zero for a mean, and for ITL, of which each request has many.
func (f Figure) RequestsToBound() int {
	if m := f.Metric(); m.Percentile > 0 && m.Timing != itl {
		return valuesToBound(m.Percentile)
	}
	return 0
}

func valuesToBound(percentile float64) int {
	return int(math.Ceil(math.Log(0.05) / math.Log(percentile/100)))
}

// RequestsToBound is the figure's, but for ITL goes by the gaps that the point's replies had.
func (p *Point) RequestsToBound(figure Figure) int {
	p, figure = p.Holder(figure)
	m := figure.Metric()
	if m.Timing != itl || m.Percentile == 0 || !positive(p.ITLMean) || p.TTFTMean == nil || p.LatencyMean == nil {
		return figure.RequestsToBound()
	}
	gapsEach := math.Round((*p.LatencyMean - *p.TTFTMean) / *p.ITLMean)
	return int(math.Ceil(float64(valuesToBound(m.Percentile)) / max(gapsEach, 1)))
}

// TooFewFor reports that the point's requests cannot bound a percentile. An imported page may not count them.
func (p *Point) TooFewFor(figure Figure) bool {
	p, figure = p.Holder(figure)
	return p.Requests > 0 && p.Timed() < p.RequestsToBound(figure)
}

// ThinPercentile warns of a figure that some of the points cannot bound; found is false if they all can.
func ThinPercentile(figure Figure, points []Point) (w Warning, found bool) {
	for _, p := range points {
		holder, _ := p.Holder(figure)
		if requests := float64(holder.Timed()); p.Valid && !p.Overloaded && p.TooFewFor(figure) && (!found || requests < w.Values["requests"]) {
			w, found = warningAt(&p, values{"requests": requests, "needed": float64(p.RequestsToBound(figure))}), true
		}
	}
	w.Code, w.Detail = codeThinPercentile, string(figure)
	return w, found
}

const codeThinPercentile = "thin_percentile"

// thinPercentiles leaves to the tables' marks the percentiles that no limit names. A search sizes its own points by the limits,
// but its time may end before a rare class has had enough.
var thinPercentiles = check{
	code: codeThinPercentile,
	find: func(r *Record) (warnings []Warning) {
		if r.SLO == nil {
			return nil
		}
		deciding := slices.DeleteFunc(slices.Clone(r.Points()), func(p Point) bool { return !r.decides(&p) })
		for _, figure := range slices.Sorted(maps.Keys(r.SLO.Limits)) {
			if w, found := ThinPercentile(figure, deciding); found && (!r.sizesItself() || figure.Metric().Class != "") {
				warnings = append(warnings, w)
			}
		}
		return warnings
	},
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("Too few requests for a confidence interval on %s: it needs %.0f, and %s has %.0f. %s.",
			w.Detail, w.Values["needed"], w.point().Subject(), w.Values["requests"], r.measureLonger())
	},
}
