package telemetry_test

import (
	"fmt"

	"github.com/servebench/servebench/gpu/telemetry"
)

// What this prints depends on the machine.
func ExampleDevices() {
	devices, err := telemetry.Devices()
	if err != nil {
		fmt.Println("no cards:", err)
	}
	for _, device := range devices {
		fmt.Println(device.Name, device.UUID)
	}
}
