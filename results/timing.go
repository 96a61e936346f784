package results

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Timing is a time that requests take. Its mean and any of its percentiles are metrics, and can have a limit.
type Timing struct {
	// Key begins the names of its figures, and Label stands in a sentence.
	Key, Label string
	// Streamed says that only streamed replies show it, and PerToken that a reply takes it for each token.
	Streamed, PerToken bool
	// fields are where a point keeps the figures of storedStatistics.
	fields func(*Point) []**float64
}

var (
	latency = &Timing{Key: "latency", Label: "latency", fields: func(p *Point) []**float64 {
		return []**float64{&p.LatencyMean, &p.LatencyP50, &p.LatencyP90, &p.LatencyP95, &p.LatencyP99}
	}}
	ttft = &Timing{Key: "ttft", Label: "TTFT", Streamed: true, fields: func(p *Point) []**float64 {
		return []**float64{&p.TTFTMean, &p.TTFTP50, &p.TTFTP90, &p.TTFTP95, &p.TTFTP99}
	}}
	tpot = &Timing{Key: "tpot", Label: "TPOT", Streamed: true, PerToken: true, fields: func(p *Point) []**float64 {
		return []**float64{&p.TPOTMean, &p.TPOTP50, &p.TPOTP90, &p.TPOTP95, &p.TPOTP99}
	}}
	itl = &Timing{Key: "itl", Label: "ITL", Streamed: true, PerToken: true, fields: func(p *Point) []**float64 {
		return []**float64{&p.ITLMean, &p.ITLP50, &p.ITLP90, &p.ITLP95, &p.ITLP99}
	}}
)

// Timings lists latency, TTFT, TPOT and ITL.
func Timings() []*Timing { return []*Timing{latency, ttft, tpot, itl} }

// storedStatistics are the percentiles that every point has. Zero stands for the mean.
var storedStatistics = []float64{0, 50, 90, 95, 99}

// Figure names a percentile of the timing, or for zero its mean.
func (t *Timing) Figure(percentile float64) Figure {
	if percentile == 0 {
		return Figure(t.Key + "_mean")
	}
	digits := strconv.FormatFloat(percentile, 'f', -1, 64)
	return Figure(t.Key + "_p" + strings.Replace(digits, ".", "_", 1))
}

// Figures names the figures of the timing that every point has.
func (t *Timing) Figures() (names []Figure) {
	for _, percentile := range storedStatistics {
		names = append(names, t.Figure(percentile))
	}
	return names
}

func (t *Timing) metric(percentile float64) Metric {
	name := t.Figure(percentile)
	m := Metric{Name: name, Unit: Seconds, Better: Lower, Timing: t, Percentile: percentile}
	m.Label = m.Statistic() + " " + t.Label
	m.ofPoint = func(p *Point) *float64 { return p.Percentiles[name] }
	for i, stored := range storedStatistics {
		if stored == percentile {
			m.field = func(p *Point) **float64 { return t.fields(p)[i] }
			m.ofPoint = func(p *Point) *float64 { return *m.field(p) }
		}
	}
	return m
}

// percentileName also matches spellings that are not a figure's, so that an error can give the right one.
var percentileName = regexp.MustCompile(`^([a-z]+)_p(\d{1,9})(?:[_.](\d{1,6}))?$`)

// parsePercentile gives a nil timing for a name of another form.
func parsePercentile(name Figure) (*Timing, float64) {
	parts := percentileName.FindStringSubmatch(string(name))
	for _, timing := range Timings() {
		if parts != nil && parts[1] == timing.Key {
			percentile, _ := strconv.ParseFloat(parts[2]+"."+parts[3], 64)
			return timing, percentile
		}
	}
	return nil, 0
}

// SetFigure stores the mean or a percentile of a timing.
func (p *Point) SetFigure(name Figure, value *float64) {
	if holder, _ := p.Holder(name); holder != p {
		p.Classes = slices.Clone(p.Classes) // copies of a point share them
		holder, own := p.Holder(name)
		holder.SetFigure(own, value)
		return
	}
	if field := name.Metric().field; field != nil {
		*field(p) = value
		return
	}
	// Copies of a point share the map.
	percentiles := map[Figure]*float64{name: value}
	for other, kept := range p.Percentiles {
		if other != name {
			percentiles[other] = kept
		}
	}
	p.Percentiles = percentiles
}
