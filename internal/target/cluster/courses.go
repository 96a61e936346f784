package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/servebench/servebench/results"
)

// A run over time travels as numbered parcels, each with the courses since the last. The record in a
// snapshot, which is written every second, so stays small however long the run is.

func (m *mirror) parcelKey() string { return fmt.Sprintf("%scourses/%d.json", m.prefix, m.parcels) }

func (m *mirror) sendCourses(ctx context.Context, courses []json.RawMessage) error {
	encoded, err := json.Marshal(courses)
	if err == nil {
		err = m.client.Put(ctx, m.parcelKey(), encoded)
	}
	if err == nil {
		m.parcels++
	}
	return err
}

// receiveCourses takes each course once, until it has had that many parcels.
func (m *mirror) receiveCourses(ctx context.Context, parcels int, take func(results.Course) error) error {
	for m.parcels < parcels {
		key := m.parcelKey()
		parcel, err := m.client.Get(ctx, key, maxSnapshotBytes)
		if err != nil {
			return err
		}
		var courses []results.Course
		// Only a record reads its points' further percentiles.
		var points []results.Record
		if err := cmp.Or(json.Unmarshal(parcel, &courses), json.Unmarshal(parcel, &points)); err != nil {
			return fmt.Errorf("cannot read the Job's slices: %w", err)
		}
		m.parcels++
		for i, course := range courses {
			course.Slices, course.Phases = points[i].Slices, points[i].Phases
			err = cmp.Or(err, take(course))
		}
		if err != nil {
			return err
		}
		_ = m.client.Remove(ctx, key) // or else the teardown does
	}
	return nil
}

// encodeWithoutCourses leaves out what parcels carry.
func encodeWithoutCourses(record results.Record) ([]byte, error) {
	record.OverTime = results.OverTime{Overall: record.Overall, SlicesFrom: record.SlicesFrom}
	return json.Marshal(record)
}
