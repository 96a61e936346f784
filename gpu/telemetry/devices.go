// Package telemetry finds this machine's NVIDIA cards and reads their sensors through NVML. It holds the
// project's only cgo. Without cgo or a driver it still builds, and its errors say what is missing.
package telemetry

import (
	"errors"
	"fmt"
	"os"
)

// Device is a card of this machine.
type Device struct {
	// Index is the card's number in nvidia-smi.
	Index int    `json:"index"`
	UUID  string `json:"uuid"`
	// Name is the driver's, which gpu.Lookup takes.
	Name string `json:"name"`
	// MemoryBytes is 0 where the card does not tell. UsedBytes leaves out what the driver keeps for itself.
	MemoryBytes int64 `json:"memory_bytes"`
	UsedBytes   int64 `json:"used_bytes"`
	// Processes are those that compute on the card. Inside a container, those outside it may be missing.
	Processes []int  `json:"processes"`
	Driver    string `json:"driver"`
	// MIG says that the card is split, so that a program gets only a slice of it.
	MIG bool `json:"mig,omitempty"`
}

// ErrSlice is part of the error when CUDA_VISIBLE_DEVICES names a MIG slice.
var ErrSlice = errors.New("names a MIG slice, and bench picks whole GPUs only")

// Devices lists the cards that CUDA_VISIBLE_DEVICES allows, in its order. It asks NVML, or else
// nvidia-smi. When there are none, the error says why.
func Devices() ([]Device, error) {
	devices, err := nvmlDevices()
	if err != nil {
		var smiErr error
		if devices, smiErr = smiDevices(); smiErr != nil {
			return nil, fmt.Errorf("%w, and %w", err, smiErr)
		}
	}
	if len(devices) == 0 {
		return nil, errors.New("the NVIDIA driver lists no GPU")
	}
	if list, set := os.LookupEnv(visibleVariable); set {
		return visible(devices, list, os.Getenv("CUDA_DEVICE_ORDER") == "PCI_BUS_ID")
	}
	return devices, nil
}
