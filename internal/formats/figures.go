// Package formats writes runs in the formats of other tools. A figure that was not
// measured is left out, as is an invalid point where the format cannot mark it.
// Simulated and imported figures say so.
package formats

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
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

// printable has a space for each line break, control code and invisible character.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

// importedFrom names the tool that measured an imported run, and is empty for others.
func importedFrom(r *results.Record) string {
	if r.Imported == nil {
		return ""
	}
	return cmp.Or(r.Imported.Tool, "unknown")
}

// provenance follows a name, where a format has no key for it.
func provenance(r *results.Record) (text string) {
	if r.Simulated {
		text = " (simulated)"
	}
	if r.Imported != nil {
		text += " (imported)"
	}
	return text
}

func timestamp(r *results.Record, zone *time.Location, layout string) any {
	if r.Timestamp.IsZero() {
		return nil
	}
	return r.Timestamp.In(zone).Format(layout)
}

func allPoints(r *results.Record) []results.Point { return slices.Concat(r.Latencies, r.Rates) }

// timing holds the mean, p50, p90 and p99 of one kind of time.
type timing struct {
	name   string
	values [4]*float64
}

func timings(p *results.Point) []timing {
	return []timing{
		{"latency", [4]*float64{p.LatencyMean, p.LatencyP50, p.LatencyP90, p.LatencyP99}},
		{"ttft", [4]*float64{p.TTFTMean, p.TTFTP50, p.TTFTP90, p.TTFTP99}},
		{"tpot", [4]*float64{p.TPOTMean, p.TPOTP50, p.TPOTP90, p.TPOTP99}},
		{"itl", [4]*float64{p.ITLMean, p.ITLP50, p.ITLP90, p.ITLP99}},
	}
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
