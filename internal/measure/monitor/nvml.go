package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/servebench/servebench/gpu/telemetry"
	"github.com/servebench/servebench/results"
)

const (
	sourceNVML   = "nvml"
	nvmlInterval = 500 * time.Millisecond
	// nvmlAge is the longest time, in seconds, over which the driver averages utilization and power.
	nvmlAge = 1
)

func openSensor(uuid string) (card, func() results.GPUReading, error) {
	sensor, err := telemetry.Open(uuid)
	if err != nil {
		return card{}, nil, err
	}
	return card{uuid, sensor.Device.Name, sensor.Device.Driver}, sensor.Read, nil
}

func (m *Monitor) watchNVML(ctx context.Context, searched func()) {
	defer searched()
	open := m.options.openCard
	if open == nil {
		open = openSensor
	}
	var cards []card
	var sensors []func() results.GPUReading
	for _, uuid := range m.options.Devices {
		found, read, err := open(uuid)
		if err != nil {
			m.note(topicOff, "GPU telemetry is off: %v; run bench gpu to check this machine, or set deploy.dcgm_url", err)
			cards = listedCards(m.options.Devices)
			m.locked(func() { m.cards = cards })
			return
		}
		cards, sensors = append(cards, found), append(sensors, read)
	}
	m.locked(func() { m.cards = cards })
	searched()
	for {
		for _, read := range sensors {
			now := m.now()
			m.add(results.Reading{Time: now, Source: sourceNVML, Age: nvmlAge, GPU: new(read())})
		}
		if !m.pause(ctx, about(nvmlInterval)) {
			return
		}
	}
}

// listedCards names the cards where NVML cannot, through nvidia-smi.
func listedCards(uuids []string) []card {
	devices, _ := telemetry.Devices()
	var cards []card
	for _, uuid := range uuids {
		i := slices.IndexFunc(devices, func(d telemetry.Device) bool { return d.UUID == uuid })
		if i < 0 {
			return nil
		}
		cards = append(cards, card{uuid, devices[i].Name, devices[i].Driver})
	}
	return cards
}
