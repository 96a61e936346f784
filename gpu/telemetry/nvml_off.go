//go:build !cgo || !linux

package telemetry

import "errors"

var errNoNVML = errors.New("this build cannot load NVML (that takes Linux and CGO_ENABLED=1)")

func nvmlDevices() ([]Device, error) { return nil, errNoNVML }

func nvmlSensor(string) (*Sensor, error) { return nil, errNoNVML }
