package results

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/io/runpath"
)

// OverTime is what a run with phases, slices or timed points shows of how its figures moved.
type OverTime struct {
	// Overall holds the figures of all phases together. A run with phases has no other points.
	Overall *Point `json:"overall,omitempty"`
	// Phases holds a point for each phase, in the order in which they ran.
	Phases []Point `json:"phases,omitempty"`
	// Slices holds the figures of each stretch of time. Every start counts from SlicesFrom.
	Slices     []Point   `json:"slices,omitempty"`
	SlicesFrom time.Time `json:"slices_from,omitzero"`
	Outages    []Outage  `json:"outages,omitempty"`
	// Creep is the trend through the longest steady load, if that has enough slices.
	Creep *Creep `json:"creep,omitempty"`
}

// Course is what a Timeline knows. Its times count from Origin, when the window opened.
type Course struct {
	Origin time.Time
	// Slices holds those that have ended since the last Course. Phases and Outages hold all so far.
	Slices, Phases []Point
	Outages        []Outage
}

// Describe gives the point of a whole window its longest outage and recovery, unless it has longer ones from other windows.
func (c Course) Describe(point *Point) {
	longest := func(field **float64, seconds float64) {
		if *field == nil || **field < seconds {
			*field = &seconds
		}
	}
	longest(&point.LongestOutage, longestOutage(c.Outages, 0, math.Inf(1)))
	for _, outage := range c.Outages {
		if point.Unrecovered = point.Unrecovered || outage.RecoverySeconds == nil; outage.RecoverySeconds != nil {
			longest(&point.RecoverySeconds, *outage.RecoverySeconds)
		}
	}
	// A recovery may take several phases. It begins where the load falls: a breach under a load that still rises is the spike itself.
	recovering, spent := false, 0.0
	for i, phase := range c.Phases {
		switch {
		case phase.RecoverySeconds != nil:
			longest(&point.RecoverySeconds, spent+*phase.RecoverySeconds)
			recovering, spent = false, 0
		case phase.Unrecovered && (recovering || i+1 == len(c.Phases) || phase.lighterThan(&c.Phases[i-1])):
			recovering, spent = true, spent+phase.Seconds
		}
	}
	if point.Unrecovered = point.Unrecovered || recovering; point.Unrecovered {
		point.RecoverySeconds = nil
	}
}

// BoundedFailures are those that a requirement judges, in place of the allowed share of failures.
type BoundedFailures struct{ All, InOutages bool }

// Excuse makes the point of all phases valid if only such failures are against it.
func (c Course) Excuse(point *Point, bounded BoundedFailures) {
	others := point.Failed
	for _, outage := range c.Outages {
		if !outage.Ongoing {
			others -= outage.Failed
		}
	}
	few := bounded.All || bounded.InOutages && float64(others) <= point.MaxFailureRate*float64(point.Requests)
	if few && point.refused() && !point.EndedSweep && point.Failed < point.Requests {
		point.Valid, point.InvalidReason = true, ""
	}
}

// lighterThan compares a phase's load with that at the end of the one before. A batch size and a rate do not compare.
func (p *Point) lighterThan(before *Point) bool {
	return (p.BatchSize > 0) != (before.BatchSize > 0) || p.Load() < before.Load()
}

// AddCourse puts a window's course after those of earlier windows.
func (r *Record) AddCourse(course Course) {
	o := &r.OverTime
	if o.SlicesFrom.IsZero() {
		o.SlicesFrom = course.Origin
	}
	offset := math.Round(course.Origin.Sub(o.SlicesFrom).Seconds()*1e3) / 1e3
	for _, slice := range course.Slices[:min(len(course.Slices), SliceLimit(len(r.Mix))-len(o.Slices))] {
		slice.Start, slice.Windows = new(*slice.Start+offset), nil
		o.Slices = append(o.Slices, slice)
	}
	o.Phases = course.Phases
	o.Outages = slices.DeleteFunc(o.Outages, func(earlier Outage) bool { return earlier.Start >= offset })
	for _, outage := range course.Outages {
		outage.Start += offset
		o.Outages = append(o.Outages, outage)
	}
}

// readLaterSlices adds those that a run has stored since it last wrote its record. A line that is still being written ends them.
func (r *Run) readLaterSlices() {
	record := &r.Record
	if len(record.Slices) == 0 || record.Outcome != "" {
		return
	}
	lines, _ := os.ReadFile(filepath.Join(r.Dir, runpath.LaterSlices)) // most runs have none
	for line := range bytes.Lines(lines) {
		later, list := make([]Point, 0, 1), slices.Concat([]byte("["), line, []byte("]"))
		if json.Unmarshal(list, &later) != nil || len(later) != 1 || later[0].Start == nil || readPercentiles(later, list) != nil {
			return
		}
		if last := record.Slices[len(record.Slices)-1].Start; last != nil && *later[0].Start > *last {
			record.Slices = append(record.Slices, later[0])
		}
	}
}
