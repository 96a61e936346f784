//go:build cgo && linux

package telemetry

import (
	"errors"
	"fmt"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/servebench/servebench/results"
)

// driver is an NVML that has started. Any call before that, or to a function that an older
// driver lacks, would kill the process, so newer functions are looked up first.
type driver struct {
	nvml.Interface
	hasMemoryV2, hasEnergy, hasEventReasons, hasThrottleReasons, hasMIG bool
}

// systemDriver is never shut down: go-nvml keeps global state, and the cells of a matrix read side by side.
var systemDriver = sync.OnceValues(func() (*driver, error) { return startDriver(nvml.New()) })

func startDriver(library nvml.Interface) (*driver, error) {
	switch status := library.Init(); status {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, errors.New("no NVIDIA driver was found (libnvidia-ml.so.1 does not load)")
	default:
		return nil, fmt.Errorf("the NVIDIA driver does not start (%w)", status)
	}
	has := func(name string) bool { return library.Extensions().LookupSymbol("nvmlDeviceGet"+name) == nil }
	return &driver{
		Interface: library, hasMemoryV2: has("MemoryInfo_v2"), hasEnergy: has("TotalEnergyConsumption"),
		hasEventReasons: has("CurrentClocksEventReasons"), hasThrottleReasons: has("CurrentClocksThrottleReasons"), hasMIG: has("MigMode"),
	}, nil
}

func nvmlDevices() ([]Device, error) {
	d, err := systemDriver()
	if err != nil {
		return nil, err
	}
	return d.devices()
}

func nvmlSensor(uuid string) (*Sensor, error) {
	d, err := systemDriver()
	if err != nil {
		return nil, err
	}
	return d.sensor(uuid)
}

// devices leaves out a card that is lost or forbidden, unless all are.
func (d *driver) devices() ([]Device, error) {
	count, status := d.DeviceGetCount()
	if status != nvml.SUCCESS {
		return nil, fmt.Errorf("NVML cannot count the GPUs (%w)", status)
	}
	var devices []Device
	var failed error
	for index := range count {
		var device Device
		card, status := d.DeviceGetHandleByIndex(index)
		if status == nvml.SUCCESS {
			device, status = d.describe(card)
		}
		if status != nvml.SUCCESS {
			failed = fmt.Errorf("NVML cannot read GPU %d (%w)", index, status)
			continue
		}
		devices = append(devices, device)
	}
	if len(devices) == 0 {
		return nil, failed
	}
	return devices, nil
}

func (d *driver) sensor(uuid string) (*Sensor, error) {
	var device Device
	card, status := d.DeviceGetHandleByUUID(uuid)
	if status == nvml.SUCCESS {
		device, status = d.describe(card)
	}
	if status != nvml.SUCCESS {
		return nil, fmt.Errorf("NVML cannot read GPU %q (%w)", uuid, status)
	}
	return &Sensor{Device: device, read: func() results.GPUReading { return d.read(card, device.UUID) }}, nil
}

func (d *driver) describe(card nvml.Device) (Device, nvml.Return) {
	device := Device{Processes: []int{}}
	var status nvml.Return
	if device.Index, status = card.GetIndex(); status != nvml.SUCCESS {
		return device, status
	}
	if device.UUID, status = card.GetUUID(); status != nvml.SUCCESS {
		return device, status
	}
	if device.Name, status = card.GetName(); status != nvml.SUCCESS {
		return device, status
	}
	device.Driver, _ = d.SystemGetDriverVersion()
	if total, used, status := d.memory(card); status == nvml.SUCCESS {
		device.MemoryBytes, device.UsedBytes = int64(total), int64(used)
	}
	if d.hasMIG {
		mode, _, status := card.GetMigMode()
		device.MIG = status == nvml.SUCCESS && mode == nvml.DEVICE_MIG_ENABLE
	}
	processes, _ := card.GetComputeRunningProcesses()
	for _, process := range processes {
		device.Processes = append(device.Processes, int(process.Pid))
	}
	return device, nvml.SUCCESS
}

// memory prefers the second version, which, as nvidia-smi does, leaves the driver's own share out of what is used.
func (d *driver) memory(card nvml.Device) (total, used uint64, status nvml.Return) {
	if d.hasMemoryV2 {
		if memory, status := card.GetMemoryInfo_v2(); status == nvml.SUCCESS {
			return memory.Total, memory.Used, nvml.SUCCESS
		}
	}
	memory, status := card.GetMemoryInfo()
	return memory.Total, memory.Used, status
}

func (d *driver) read(card nvml.Device, uuid string) results.GPUReading {
	reading := results.GPUReading{UUID: uuid}
	if d.hasEnergy {
		millijoules, status := card.GetTotalEnergyConsumption()
		reading.EnergyJoules = quotient(millijoules, 1000, status)
	}
	percent, status := card.GetUtilizationRates()
	reading.Utilization, reading.MemoryActivity = quotient(percent.Gpu, 100, status), quotient(percent.Memory, 100, status)
	_, used, status := d.memory(card)
	reading.MemoryBytes = quotient(used, 1, status)
	milliwatts, status := card.GetPowerUsage()
	reading.PowerWatts = quotient(milliwatts, 1000, status)
	clock, status := card.GetClockInfo(nvml.CLOCK_SM)
	reading.SMClockMHz = quotient(clock, 1, status)
	clock, status = card.GetClockInfo(nvml.CLOCK_MEM)
	reading.MemoryClockMHz = quotient(clock, 1, status)
	celsius, status := card.GetTemperature(nvml.TEMPERATURE_GPU)
	reading.Celsius = quotient(celsius, 1, status)
	if events, status := d.clockEvents(card); status == nvml.SUCCESS {
		reading.ClockEvents = &events
	}
	return reading
}

func (d *driver) clockEvents(card nvml.Device) (uint64, nvml.Return) {
	switch {
	case d.hasEventReasons:
		return card.GetCurrentClocksEventReasons()
	case d.hasThrottleReasons:
		return card.GetCurrentClocksThrottleReasons()
	}
	return 0, nvml.ERROR_FUNCTION_NOT_FOUND
}

func quotient[T uint32 | uint64](value T, divisor float64, status nvml.Return) *float64 {
	if status != nvml.SUCCESS {
		return nil
	}
	return new(float64(value) / divisor)
}
