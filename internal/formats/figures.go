// Package formats writes runs in the formats of other tools. An invalid point and
// a figure that was not measured are left out, and simulated figures say so.
package formats

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"github.com/servebench/servebench/results"
)

// figure is a number of a point, with its key in the record and its unit in Go's benchmark format.
type figure struct {
	key, unit, goUnit string
	of                func(*results.Point) *float64
}

var figures = []figure{
	{"throughput", "requests/s", "requests/s", func(p *results.Point) *float64 { return p.Throughput }},
	{"output_tokens_per_second", "tokens/s", "tokens/s", func(p *results.Point) *float64 { return p.OutputTokensPerSecond }},
	{"latency_mean", "s", "sec/op", func(p *results.Point) *float64 { return p.LatencyMean }},
	{"latency_p50", "s", "p50-sec/op", func(p *results.Point) *float64 { return p.LatencyP50 }},
	{"latency_p90", "s", "p90-sec/op", func(p *results.Point) *float64 { return p.LatencyP90 }},
	{"latency_p99", "s", "p99-sec/op", func(p *results.Point) *float64 { return p.LatencyP99 }},
	{"ttft_mean", "s", "ttft-sec/op", func(p *results.Point) *float64 { return p.TTFTMean }},
	{"tpot_mean", "s", "sec/token", func(p *results.Point) *float64 { return p.TPOTMean }},
}

func (f figure) higherIsBetter() bool { return f.unit != "s" }

// value is nil also for an overloaded point's times, which depend on how long it ran.
func (f figure) value(point *results.Point) *float64 {
	if !point.Valid || point.Overloaded && !f.higherIsBetter() {
		return nil
	}
	return f.of(point)
}

// subject names what was measured, alike for every run of it, which a run's id is not.
func subject(r *results.Record) string {
	return oneLine(cmp.Or(r.Setup.Scenario, r.ModelRepo) + " " + r.Setup.Variant + " " + r.Setup.GPU)
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }), " ")
}

// subjects numbers those that are alike, such as one card in two counts, so that their figures are not pooled.
func subjects(records []*results.Record) []string {
	names, seen := make([]string, len(records)), map[string]int{}
	for i, r := range records {
		name := subject(r)
		if names[i], seen[name] = name, seen[name]+1; seen[name] > 1 {
			names[i] += " #" + strconv.Itoa(seen[name])
		}
	}
	return names
}
