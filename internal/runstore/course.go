package runstore

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

// smallRecord is the number of slices up to which the record is written for each new one.
const smallRecord = 120

// AddCourse stores what a window's timeline has found. A large record is rewritten only once it has grown by a
// twentieth; the slices in between are appended to a file of their own, which results.Open reads.
func (r *Run) AddCourse(course results.Course) error {
	if r.PassCourse != nil {
		if err := r.PassCourse(course); err != nil {
			return err
		}
	}
	record := &r.Record
	known, phases, outages := len(record.Slices), len(record.Phases), len(record.Outages)
	record.AddCourse(course)
	if limit := results.SliceLimit(len(record.Mix)); len(record.Slices) == limit {
		r.Progress.Note("The record holds its limit of %d slices, so any later ones are left out. Raise --slice (sweep.slice).", limit)
	}
	unsaved := len(record.Slices) - r.savedSlices
	if len(record.Slices) <= smallRecord || unsaved > r.savedSlices/20 || phases != len(record.Phases) || outages != len(record.Outages) {
		return r.Save()
	}
	var lines bytes.Buffer
	for slice := range slices.Values(record.Slices[known:]) {
		if err := json.NewEncoder(&lines).Encode(slice); err != nil {
			return err
		}
	}
	if _, err := r.Appender(runpath.LaterSlices).Write(lines.Bytes()); err != nil {
		return fmt.Errorf("cannot save the latest slice: %w", err)
	}
	return nil
}

// DropServerFigures takes back what slices and phases were told before several engines were noticed behind one address.
func (r *Run) DropServerFigures() {
	r.Balanced = true
	for _, points := range [][]results.Point{r.Record.Slices, r.Record.Phases} {
		for i := range points {
			points[i].Server = nil
		}
	}
}

// slicesSaved follows each saving of the record.
func (r *Run) slicesSaved() {
	r.savedSlices = len(r.Record.Slices)
	_ = os.Remove(r.Path(runpath.LaterSlices)) // what stays is older than the record, and is not read
}
