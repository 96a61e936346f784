package telemetry_test

import (
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/montanaflynn/stats"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/gpu/telemetry"
	"github.com/servebench/servebench/internal/measure/monitor"
	"github.com/servebench/servebench/results"
)

// TestCardsAgreeWithSMI is `make gpu-check`: one window of each card, as a sweep would measure it, against nvidia-smi.
func TestCardsAgreeWithSMI(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("BENCH_GPU_CHECK"))
	if err != nil {
		t.Skip("run `make gpu-check` on a machine with an NVIDIA card")
	}
	devices, err := telemetry.Devices()
	if err != nil {
		t.Fatal(err)
	}
	var monitors []*monitor.Monitor
	for _, device := range devices {
		checkIdentity(t, device)
		monitors = append(monitors, monitor.Start(t.Context(), monitor.Options{Devices: []string{device.UUID}}))
	}
	window := results.Window{Origin: time.Now(), Close: length.Seconds()}
	seen := watchSMI(t, window.Origin.Add(length))
	for i, device := range devices {
		point := results.Point{Windows: []results.Window{window}}
		if monitors[i].Describe(&point); point.GPU == nil {
			t.Fatal(monitors[i].Notes())
		}
		u, smi := point.GPU, seen[device.UUID]
		if u.EnergyJoules == nil {
			t.Errorf("card %d gives no energy", device.Index)
		}
		for column, figure := range []struct {
			name            string
			got             *float64
			reduce          func(stats.Float64Data) (float64, error)
			scale           float64
			share, absolute float64
		}{
			{"utilization %", u.Utilization, stats.Mean, 100, 0, 10}, {"memory MiB", u.MemoryBytesMax, stats.Max, 1.0 / (1 << 20), 0.002, 16},
			{"power W", u.PowerWatts, stats.Mean, 1, 0.1, 5}, {"SM clock MHz", u.SMClockMHz, stats.Mean, 1, 0.1, 0},
			{"memory clock MHz", u.MemoryClockMHz, stats.Mean, 1, 0.1, 0}, {"temperature °C", u.CelsiusMax, stats.Max, 1, 0, 3},
			{"throttled %", u.Throttled, stats.Mean, 100, 0, 25},
		} {
			want, err := figure.reduce(smi[column])
			if err != nil || figure.got == nil {
				if (err != nil) != (figure.got == nil) {
					t.Errorf("card %d, %s: only one of bench and nvidia-smi gives it", device.Index, figure.name)
				}
				continue
			}
			got, report := *figure.got*figure.scale, t.Logf
			if math.Abs(got-want) > figure.share*want+figure.absolute {
				report = t.Errorf
			}
			report("card %d, %s: bench %.1f, nvidia-smi %.1f", device.Index, figure.name, got, want)
		}
	}
}

func checkIdentity(t *testing.T, device telemetry.Device) {
	t.Helper()
	listed, err := telemetry.SMIDevices()
	if !slices.ContainsFunc(listed, func(d telemetry.Device) bool {
		return d.UUID == device.UUID && d.Index == device.Index && d.Name == device.Name && d.Driver == device.Driver &&
			math.Abs(float64(d.MemoryBytes-device.MemoryBytes)) <= 1<<20 &&
			slices.Equal(slices.Sorted(slices.Values(d.Processes)), slices.Sorted(slices.Values(device.Processes)))
	}) {
		t.Errorf("NVML has %+v, and nvidia-smi %+v (%v)", device, listed, err)
	}
	card, known := gpu.Lookup(device.Name)
	if !known {
		t.Logf("%s is not in the catalog", device.Name)
	} else if share := float64(device.MemoryBytes) / float64(card.MemoryBytes); share < 0.85 || share > 1.01 {
		t.Errorf("%s has %.0f%% of the catalog's memory", device.Name, share*100)
	}
}

// watchSMI gives each card's values by column.
func watchSMI(t *testing.T, end time.Time) map[string][7][]float64 {
	t.Helper()
	seen := map[string][7][]float64{}
	for ; time.Now().Before(end); time.Sleep(300 * time.Millisecond) {
		rows, err := telemetry.QuerySMI("gpu", "uuid", "utilization.gpu", "memory.used", "power.draw", "clocks.sm", "clocks.mem", "temperature.gpu",
			"clocks_throttle_reasons.active")
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			columns := seen[row[0]]
			for i, text := range row[1:7] {
				if value, err := strconv.ParseFloat(text, 64); err == nil {
					columns[i] = append(columns[i], value)
				}
			}
			// Power cap, hardware slowdown, the two thermal reasons and the power brake.
			if mask, err := strconv.ParseUint(row[7], 0, 64); err == nil {
				columns[6] = append(columns[6], 100*float64(min(mask&0xec, 1)))
			}
			seen[row[0]] = columns
		}
	}
	return seen
}
