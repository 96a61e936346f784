package telemetry

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/results"
)

// smiFresh lets one run of nvidia-smi serve all cards, which are read one after another.
const smiFresh = 200 * time.Millisecond

var latestSMI struct {
	sync.Mutex
	rows [][]string
	at   time.Time
}

func smiSensor(uuid string) (*Sensor, error) {
	devices, err := smiDevices()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(devices, func(d Device) bool { return d.UUID == uuid })
	if i < 0 {
		return nil, fmt.Errorf("nvidia-smi does not list GPU %q", uuid)
	}
	return &Sensor{Device: devices[i], read: func() results.GPUReading { return readSMI(uuid) }}, nil
}

// readSMI leaves out whatever nvidia-smi does not give.
func readSMI(uuid string) results.GPUReading {
	latestSMI.Lock()
	defer latestSMI.Unlock()
	if time.Since(latestSMI.at) > smiFresh {
		latestSMI.rows, _ = querySMI("gpu", "uuid", "utilization.gpu", "memory.used", "power.draw", "clocks.sm", "clocks.mem", "temperature.gpu", "clocks_throttle_reasons.active")
		latestSMI.at = time.Now()
	}
	reading := results.GPUReading{UUID: uuid}
	for _, row := range latestSMI.rows {
		if row[0] != uuid {
			continue
		}
		figure := func(column int, times, over float64) *float64 {
			if value, err := strconv.ParseFloat(row[column], 64); err == nil {
				return new(value * times / over)
			}
			return nil
		}
		reading.Utilization, reading.MemoryBytes, reading.PowerWatts = figure(1, 1, 100), figure(2, 1<<20, 1), figure(3, 1, 1)
		reading.SMClockMHz, reading.MemoryClockMHz, reading.Celsius = figure(4, 1, 1), figure(5, 1, 1), figure(6, 1, 1)
		if events, err := strconv.ParseUint(strings.TrimPrefix(row[7], "0x"), 16, 64); err == nil {
			reading.ClockEvents = &events
		}
	}
	return reading
}
