// Package formats writes runs in the formats of other tools. A figure that was not
// measured is left out, as is an invalid point where the format cannot mark it.
// Simulated and imported figures say so, and CSV marks predicted ones, which no other format is given.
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

// tracked lists the metrics for benchmark trackers: the table's, and any other percentile that a run named.
func tracked(records ...*results.Record) []results.Metric {
	metrics := slices.DeleteFunc(results.Metrics(), func(m results.Metric) bool { return m.BenchmarkUnit == "" })
	for _, name := range results.FurtherPercentiles(records...) {
		metrics = append(metrics, name.Metric())
	}
	var ofClasses []results.Metric
	for _, class := range classNames(records) {
		for _, m := range metrics {
			if m = m.Name.In(class).Metric(); m.Source != 0 {
				ofClasses = append(ofClasses, m)
			}
		}
	}
	return append(metrics, ofClasses...)
}

func classNames(records []*results.Record) (names []string) {
	for _, r := range records {
		for _, class := range r.Mix {
			if !slices.Contains(names, class.Name) {
				names = append(names, class.Name)
			}
		}
	}
	return names
}

// trackedValue is nil also for an overloaded point's times, which depend on how long it ran.
func trackedValue(m results.Metric, point *results.Point) *float64 {
	if !point.Valid || point.Overloaded && m.Unit == results.Seconds {
		return nil
	}
	return point.Figure(m.Name)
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

// allPoints holds each measured request once.
func allPoints(r *results.Record) []results.Point {
	if r.Overall != nil {
		return r.Points()
	}
	return slices.Concat(r.Latencies, r.Rates)
}

// figuredPoints also has the phases, before the point of them all.
func figuredPoints(r *results.Record) []results.Point { return slices.Concat(r.Phases, allPoints(r)) }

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
