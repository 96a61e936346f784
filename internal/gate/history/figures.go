package history

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// recentRuns is how far back a series' present reaches.
const recentRuns = 10

// DefaultMetrics are followed unless others are named.
var DefaultMetrics = []string{"slo.throughput", "latency_mean", "throughput"}

// Figure is one metric at one load or limit, through a series.
type Figure struct {
	Name string `json:"name"`
	// At is a point's label, or the limits.
	At string `json:"at"`
	// Load is the point's batch size or rate; zero for a figure of the whole sweep.
	Load           float64 `json:"load,omitempty"`
	HigherIsBetter bool    `json:"higher_is_better"`
	// Values has one for each run of the series, nil where the run has no valid one.
	Values []*float64 `json:"values"`
	Course
}

// Followable reports a metric that a history can follow: one with a better direction.
func Followable(m results.Metric) bool { return m.Better != 0 }

func checkMetrics(names []string) ([]string, error) {
	for _, name := range names {
		if _, err := results.FindMetric(name, Followable); err != nil {
			return nil, failure.Input("--metric: %w", err)
		}
	}
	if len(names) == 0 {
		return DefaultMetrics, nil
	}
	return names, nil
}

// addPercentiles computes those that the runs' records lack. It warns of the latest run where it cannot, and counts the others.
func addPercentiles(runs []Run, metrics []string) []string {
	var figures []results.Figure
	for _, name := range metrics {
		figures = append(figures, results.Figure(name))
	}
	var latest error
	count := 0
	for i := range runs {
		if err := runs[i].addPercentiles(figures); err != nil {
			latest = err
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("A figure is missing in %d of the series' %d runs: %v.", count, len(runs), latest)}
}

// addPercentiles looks beside each copy of the record for its samples.
func (r *Run) addPercentiles(figures []results.Figure) (err error) {
	for _, path := range r.copies {
		stored := results.Run{Dir: filepath.Dir(path), Record: *r.record}
		err = stored.AddPercentiles(figures...)
		r.record = &stored.Record
		if err == nil {
			break
		}
	}
	return err
}

// reading is a value with what it was measured at.
type reading struct {
	at    string
	load  float64
	value *float64
}

func readings(name string, r *results.Record) (found []reading) {
	metric, answer := results.Figure(name).Metric(), cmp.Or(r.SLO, &results.SLO{})
	switch {
	case metric.Source == results.FromPoint:
	case isLiveCandidate(r): // its two points lie too far apart to interpolate as a search does
		return nil
	case name == "throughput_3p7s":
		return []reading{{at: "3.7 s", value: r.Throughput3p7s}}
	default:
		return []reading{{at: answer.All().String(), value: r.Figure(metric.Name)}}
	}
	points := require.JudgedPoints(r)
	for i := range points {
		point := &points[i]
		// An overloaded point's times say how long it ran.
		if !point.Valid || point.Overloaded && metric.Unit == results.Seconds {
			continue
		}
		at := strings.TrimSpace(point.Label() + " " + point.Arrival)
		if name == "goodput" {
			at += " within " + answer.All().String()
		}
		found = append(found, reading{at, point.Load(), point.Figure(metric.Name)})
	}
	return found
}

// sharedFigures keeps the loads that most runs, or most recent runs, measured: a search tries others each time.
func sharedFigures(runs []Run, metrics []string) []Figure {
	shared := []Figure{}
	for m, name := range metrics {
		if slices.Contains(metrics[:m], name) {
			continue
		}
		byLabel := map[string]Figure{}
		for i, run := range runs {
			for _, r := range readings(name, run.record) {
				if r.value == nil || *r.value <= 0 {
					continue
				}
				if _, known := byLabel[r.at]; !known {
					byLabel[r.at] = Figure{Name: name, At: r.at, Load: r.load, HigherIsBetter: results.Figure(name).Metric().Better == results.Higher, Values: make([]*float64, len(runs))}
				}
				byLabel[r.at].Values[i] = r.value
			}
		}
		for _, figure := range slices.SortedFunc(maps.Values(byLabel), func(a, b Figure) int { return cmp.Or(cmp.Compare(a.Load, b.Load), cmp.Compare(a.At, b.At)) }) {
			if figure.Load == 0 || mostlyPresent(figure.Values) || mostlyPresent(recent(figure.Values)) {
				shared = append(shared, figure)
			}
		}
	}
	return shared
}

func recent(values []*float64) []*float64 { return values[max(0, len(values)-recentRuns):] }

func mostlyPresent(values []*float64) bool {
	count := 0
	for _, value := range values {
		if value != nil {
			count++
		}
	}
	return 2*count >= len(values)
}
