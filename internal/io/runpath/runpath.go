// Package runpath names the files of a run's folder that several packages read or write.
package runpath

import (
	"fmt"
	"path/filepath"
)

const (
	// Record is the name of the record's file.
	Record = "record.json"
	// Scenario is the name of the stored scenario.
	Scenario = "scenario.yaml"
	// PartialSuffix ends the name of a series that is still being written.
	PartialSuffix = ".partial"
	// TimelineSuffix follows the name of a series over time, for the file that says how it is cut.
	TimelineSuffix = ".timeline"
	// TicksSuffix does so for the file that says how far it has come.
	TicksSuffix = ".ticks"
	// SamplesFolder holds the series.
	SamplesFolder = "samples"
	// LaterSlices holds the slices that a long run has measured since it last wrote its record.
	LaterSlices = "slices.jsonl"
)

// Samples is the file of a series' requests in the run's folder dir.
func Samples(dir, series string) (string, error) {
	if !filepath.IsLocal(series) {
		return "", fmt.Errorf("the series name %q leaves the run's folder", series)
	}
	return filepath.Join(dir, SamplesFolder, series+".jsonl"), nil
}

// Readings is the file of a series' telemetry.
func Readings(dir, series string) (string, error) { return Samples(dir, series+".readings") }
