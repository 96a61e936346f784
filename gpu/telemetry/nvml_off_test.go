//go:build !cgo || !linux

package telemetry

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/results"
)

func TestWithoutCgoCardsAreReadThroughSMI(t *testing.T) {
	dir, _ := filepath.Abs("testdata")
	t.Setenv("PATH", dir)
	t.Setenv(visibleVariable, "1")
	devices, err := Devices()
	if err != nil || len(devices) != 1 || devices[0].UUID != "GPU-bbbb-1111" {
		t.Fatal(devices, err)
	}
	sensor, err := Open(devices[0].UUID)
	if err != nil {
		t.Fatal(err)
	}
	want := results.GPUReading{
		UUID: "GPU-bbbb-1111", Utilization: new(0.9), MemoryBytes: new(70000.0 * (1 << 20)), PowerWatts: new(301.0),
		SMClockMHz: new(1980.0), MemoryClockMHz: new(2619.0), Celsius: new(61.0), ClockEvents: new(uint64(0x4)),
	}
	if diff := cmp.Diff(want, sensor.Read()); diff != "" {
		t.Error(diff)
	}
}
