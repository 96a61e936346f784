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

// AddCourse puts a window's course after those of earlier windows.
func (o *OverTime) AddCourse(course Course) {
	if o.SlicesFrom.IsZero() {
		o.SlicesFrom = course.Origin
	}
	offset := math.Round(course.Origin.Sub(o.SlicesFrom).Seconds()*1e3) / 1e3
	for _, slice := range course.Slices[:min(len(course.Slices), MaxSlices-len(o.Slices))] {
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
