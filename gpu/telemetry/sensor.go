package telemetry

import (
	"fmt"

	"github.com/servebench/servebench/results"
)

// Sensor reads one card. It needs no closing.
type Sensor struct {
	// Device is the card as it was when opened.
	Device Device
	read   func() results.GPUReading
}

// Open finds a card by its UUID, whatever CUDA_VISIBLE_DEVICES says. The error says why telemetry is off.
// Without NVML it asks nvidia-smi, which has no counter of energy.
func Open(uuid string) (*Sensor, error) {
	sensor, err := nvmlSensor(uuid)
	if err == nil {
		return sensor, nil
	}
	sensor, smiErr := smiSensor(uuid)
	if smiErr != nil {
		return nil, fmt.Errorf("%w, and %w", err, smiErr)
	}
	return sensor, nil
}

// Read asks the driver for the card's present state.
func (s *Sensor) Read() results.GPUReading { return s.read() }
