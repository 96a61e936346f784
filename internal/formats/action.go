package formats

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/results"
)

type actionEntry struct {
	Name  string  `json:"name"`
	Unit  string  `json:"unit"`
	Value float64 `json:"value"`
	Range string  `json:"range,omitempty"`
	Extra string  `json:"extra,omitempty"`
}

// ActionBenchmark writes the figures of one direction for github-action-benchmark,
// whose tools customBiggerIsBetter and customSmallerIsBetter each take a whole file.
func ActionBenchmark(w io.Writer, higherIsBetter bool, records ...*results.Record) error {
	entries := []actionEntry{}
	for i, prefix := range subjects(records) {
		r := records[i]
		prefix += provenance(r)
		for _, entry := range actionEntries(r, higherIsBetter) {
			entry.Name = strings.TrimSpace(prefix + " " + entry.Name)
			entries = append(entries, entry)
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(entries)
}

func actionEntries(r *results.Record, higherIsBetter bool) (entries []actionEntry) {
	if higherIsBetter && r.SLO != nil && r.SLO.Throughput != nil {
		var limits []string
		for _, name := range slices.Sorted(maps.Keys(r.SLO.All())) {
			limits = append(limits, fmt.Sprintf("%s %g s", name, r.SLO.All()[name]))
		}
		entries = append(entries, actionEntry{Name: "throughput within " + strings.Join(limits, ", "), Unit: "requests/s", Value: *r.SLO.Throughput})
	}
	metrics := tracked(r)
	for _, point := range slices.Concat(r.Phases, r.Points()) {
		for _, m := range metrics {
			value := trackedValue(m, &point)
			if value == nil || (m.Better == results.Higher) != higherIsBetter {
				continue
			}
			entry := actionEntry{Name: string(m.Name) + " " + point.Place(), Unit: string(m.Unit), Value: *value, Extra: fmt.Sprintf("%d requests, %d failed", point.Requests, point.Failed)}
			var repeats []float64
			for _, repeat := range point.Repeats {
				if value := trackedValue(m, &repeat); value != nil {
					repeats = append(repeats, *value)
				}
			}
			if len(repeats) > 1 {
				entry.Range = fmt.Sprintf("± %.3g", stat.StdDev(repeats, nil))
				entry.Extra += fmt.Sprintf("; the range is the standard deviation of %d repeats", len(repeats))
			}
			entries = append(entries, entry)
		}
	}
	return entries
}
