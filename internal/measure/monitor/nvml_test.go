package monitor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/results"
)

// cardsThat gives options for two cards whose state depends on the seconds since now.
func cardsThat(run *results.Run, state func(uuid string, seconds float64) results.GPUReading) Options {
	began := time.Now()
	return Options{Run: run, Devices: []string{"a", "b"}, openCard: func(uuid string) (card, func() results.GPUReading, error) {
		return card{uuid, "NVIDIA H200", "570.1"}, func() results.GPUReading {
			reading := state(uuid, time.Since(began).Seconds())
			reading.UUID = uuid
			return reading
		}, nil
	}}
}

func drawing(watts float64) func(string, float64) results.GPUReading {
	return func(_ string, seconds float64) results.GPUReading {
		return results.GPUReading{EnergyJoules: new(1e6 + watts*seconds), Utilization: new(watts / 1000)}
	}
}

func TestOnlyTheWindowCountsAndCardsAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// From 10 s to 30 s each card draws 400 W, and otherwise 50 W. The driver's averages lag by a second.
		m := start(t, cardsThat(nil, func(uuid string, s float64) results.GPUReading {
			r := results.GPUReading{
				EnergyJoules: new(50*s + 350*min(max(s-10, 0), 20)), PowerWatts: new(1.0), Utilization: new(0.0), MemoryBytes: new(99e9),
				Celsius: new(90.0), ClockEvents: new(uint64(0x40)),
			}
			if s >= 11 && s <= 30 {
				*r.Utilization, *r.MemoryBytes, *r.Celsius, *r.ClockEvents = 1, 70e9, 60, 0x1
				if uuid == "b" {
					*r.Utilization, *r.Celsius, *r.ClockEvents, r.SMClockMHz = 0.5, 70, 0x4, new(1980.0)
				}
			}
			return r
		}))
		u := described(m, measure("s", 10, 20)).GPU
		near(t, "power", u.PowerWatts, 800, 0)
		near(t, "energy", u.EnergyJoules, 16000, 0)
		near(t, "energy a request", u.JoulesPerRequest, 400, 0)
		near(t, "energy a token", u.JoulesPerOutputToken, 1.6, 0)
		near(t, "utilization", u.Utilization, 0.75, 0)
		near(t, "memory", u.MemoryBytesMax, 140e9, 0)
		near(t, "temperature", u.CelsiusMax, 70, 0)
		near(t, "throttled", u.Throttled, 1, 0)
		null(t, "what only one card gave, or none", u.SMClockMHz, u.MemoryClockMHz)
		if u.Cards != 2 || u.Source != "nvml" || !slices.Equal(u.ThrottleReasons, []string{"power"}) || m.GPUCounts()["NVIDIA H200"] != 2 || m.Driver() != "570.1" {
			t.Errorf("%+v, %v, %q", u, m.GPUCounts(), m.Driver())
		}
		noted(t, m, "")
	})
}

func TestFaultyCardsGiveNullsOrAWarning(t *testing.T) {
	for name, c := range map[string]struct {
		seconds float64
		change  func(r *results.GPUReading, seconds float64)
		power   bool
		note    string
	}{
		"a short window":    {1.2, func(*results.GPUReading, float64) {}, false, "too few readings"},
		"a lost card":       {20, func(r *results.GPUReading, s float64) { *r = map[bool]results.GPUReading{true: *r}[s < 5] }, false, "too few readings"},
		"no energy counter": {20, func(r *results.GPUReading, _ float64) { r.EnergyJoules = nil }, true, ""},
		"a stuck counter":   {20, func(r *results.GPUReading, _ float64) { *r.EnergyJoules = 5 }, true, ""},
		"a counter's reset": {20, func(r *results.GPUReading, s float64) { *r.EnergyJoules = float64(int(s) % 15 * 300) }, true, ""},
		"a hot card":        {20, func(r *results.GPUReading, _ float64) { r.EnergyJoules, r.ClockEvents = nil, new(uint64(0x20)) }, true, "heat or by its hardware for 100% of batch size 4"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := start(t, cardsThat(nil, func(uuid string, s float64) results.GPUReading {
					r := results.GPUReading{EnergyJoules: new(300 * s), PowerWatts: new(310.0)}
					if uuid == "b" || name == "a hot card" {
						c.change(&r, s)
					}
					return r
				}))
				u := described(m, measure("s", 0, c.seconds)).GPU
				null(t, "energy", u.EnergyJoules, u.JoulesPerRequest)
				if c.power {
					near(t, "power", u.PowerWatts, 620, 0)
				} else {
					null(t, "power", u.PowerWatts)
				}
				noted(t, m, c.note)
			})
		})
	}
}

func TestAResumedPointPoolsItsWindowsFromTheRunFolder(t *testing.T) {
	run := &results.Run{Dir: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		m := start(t, cardsThat(run, drawing(100)))
		first := measure("batch-4", 2, 30)
		before := described(m, first)
		m.Stop()

		m = start(t, cardsThat(run, drawing(500)))
		point := &results.Point{Windows: []results.Window{first, measure("batch-4-2", 2, 10)}, Repeats: []results.Point{*before}}
		point.Repeats[0].GPU = nil
		for range 2 {
			m.Describe(point)
			near(t, "energy", point.GPU.EnergyJoules, 2*(100*30+500*10), 0)
			near(t, "utilization", point.GPU.Utilization, 0.2, 0)
			if diff := cmp.Diff(before.GPU, point.Repeats[0].GPU, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
				t.Error(diff)
			}
		}
		var times []time.Time
		for reading, err := range run.Readings("batch-4") {
			if err != nil {
				t.Fatal(err)
			}
			times = append(times, reading.Time)
		}
		if len(times) < 80 || !slices.IsSortedFunc(times, time.Time.Compare) || times[0].Sub(first.Origin) > time.Second {
			t.Errorf("the saved readings are at %v", times)
		}
		noted(t, m, "")

		if err := os.WriteFile(filepath.Join(run.Dir, "samples", "batch-4.readings.jsonl"), []byte("{"), 0o600); err != nil {
			t.Fatal(err)
		}
		m = start(t, cardsThat(run, drawing(500)))
		if u := described(m, first).GPU; u != nil {
			t.Errorf("a damaged file gives %+v", u)
		}
		noted(t, m, "batch-4.readings.jsonl:1")
	})
}

func TestALengthenedPointLosesItsWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, cardsThat(nil, drawing(100)))
		short := measure("batch-4", 0, 1)
		described(m, short)
		noted(t, m, "too few readings")
		near(t, "power", described(m, short, measure("batch-4-2", 0, 20)).GPU.PowerWatts, 200, 0)
		noted(t, m, "")
	})
}

func TestAReplayCountsToItsLastReply(t *testing.T) {
	run := &results.Run{Dir: t.TempDir()}
	file, err := runfile.NewSeries(run, "trace")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(file.Write(&results.Sample{Start: 5, Latency: 15}), file.Commit()); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		m := start(t, cardsThat(run, drawing(100)))
		window := measure("trace", 0, 20)
		window.Close, window.Drains = 5, true
		near(t, "energy", described(m, window).GPU.EnergyJoules, 4000, 0)
	})
}

func TestWithoutTheCardTelemetryIsOff(t *testing.T) {
	m := start(t, Options{Devices: []string{"GPU-of-no-machine"}})
	noted(t, m, "GPU telemetry is off: ")
	if point := described(m, results.Window{Origin: time.Now(), Close: 1}); point.GPU != nil || m.GPUCounts() != nil {
		t.Error(point.GPU, m.GPUCounts())
	}
}
