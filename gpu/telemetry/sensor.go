package telemetry

import "github.com/servebench/servebench/results"

// Sensor reads one card. It needs no closing.
type Sensor struct {
	// Device is the card as it was when opened.
	Device Device
	read   func() results.GPUReading
}

// Open finds a card by its UUID, whatever CUDA_VISIBLE_DEVICES says. The error says why telemetry is off.
func Open(uuid string) (*Sensor, error) { return nvmlSensor(uuid) }

// Read asks the driver for the card's present state.
func (s *Sensor) Read() results.GPUReading { return s.read() }
