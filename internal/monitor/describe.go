package monitor

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/servebench/servebench/results"
)

// Each topic earns one warning.
const (
	topicOff        = "off"
	topicGPULost    = "gpu lost"
	topicSlowed     = "slowed"
	topicServerLost = "server lost"
	topicBalanced   = "balanced"
	topicFiles      = "files"
)

// slowedShare is how much throttling for heat or by the hardware earns a warning. The power cap earns none: a busy card lives at it.
const slowedShare = 0.05

// Describe fills in the telemetry of a point and of its repeats, and saves the readings of windows that it
// has not seen before. It may be called again, also for a point of an earlier process. It never waits for a source.
func (m *Monitor) Describe(point *results.Point) {
	for i := range point.Repeats {
		m.Describe(&point.Repeats[i])
	}
	m.mu.Lock()
	cards, realCards, gpuTrouble, serverTrouble := len(m.cards), !simulated(m.cards), m.gpuTrouble, m.serverTrouble
	m.mu.Unlock()

	var gpus, servers stretches
	var source, engine string
	for _, window := range point.Windows {
		open, end := m.bounds(window)
		byCard, byReplica := map[string][]results.Reading{}, map[string][]results.Reading{}
		for _, r := range m.readingsOf(window, end) {
			if r.GPU != nil {
				source, byCard[r.GPU.UUID] = r.Source, append(byCard[r.GPU.UUID], r)
			} else if r.Server != nil {
				replica := strconv.Itoa(r.Server.Replica)
				engine, byReplica[replica] = r.Source, append(byReplica[replica], r)
			}
		}
		gpus = append(gpus, newStretch(byCard, cards, open, end))
		servers = append(servers, newStretch(byReplica, len(m.options.MetricsURLs), open, end))
	}
	// A window can fall between two refreshes.
	if source == "" && point.GPU == nil && cards > 0 && len(gpus) > 0 && m.options.DCGMURL != "" && realCards {
		source = sourceDCGM
	}
	if source != "" {
		point.GPU = gpuUsage(source, gpus, point)
		if source != sourceSimulated {
			m.reviewGPU(point, gpus, gpuTrouble)
		} else if point.GPU.Utilization == nil {
			point.GPU = nil // nobody needs a remedy for the lack of invented figures
		}
	}
	if balanced(servers) {
		point.Server = nil
		m.note(topicBalanced, "the server's metrics are left out: its counters rise and fall, as when several engines answer at one address; measure one replica to get them")
	} else if engine != "" {
		point.Server = serverUsage(engine, servers)
	}
	if serverTrouble != nil && len(servers) > 0 && (point.Server == nil || point.Server.RunningMean == nil) {
		m.note(topicServerLost, "the server's /metrics stopped answering (%v), so some points lack its figures; see the server's log", serverTrouble)
	}
}

func (m *Monitor) reviewGPU(point *results.Point, windows stretches, trouble error) {
	usage, series := point.GPU, point.Windows[0].Series
	lacks, anyLacks := usage.PowerWatts == nil && usage.Utilization == nil, false
	m.locked(func() {
		m.lacking[series] = lacks
		anyLacks = slices.Contains(slices.Collect(maps.Values(m.lacking)), true)
	})
	switch {
	case !anyLacks:
		// A search lengthens a point with further windows.
		m.withdraw(topicGPULost)
	case !lacks:
	case trouble != nil:
		m.note(topicGPULost, "some points have no GPU figures: dcgm-exporter: %v; check deploy.dcgm_url", trouble)
	case usage.Source == sourceDCGM:
		m.note(topicGPULost, "some points have no GPU figures: dcgm-exporter refreshed too seldom for a window of %.3g s; "+
			"run it with --collect-interval 1000, or at its usual 30 s set sweep.duration to 200s", windows[0].seconds)
	default:
		m.note(topicGPULost, "some points have no GPU figures: the cards gave too few readings in a window of %.3g s; "+
			"set sweep.duration to 10s or more, and check the cards with bench gpu", windows[0].seconds)
	}
	if share := usage.Slowed; share != nil && *share > slowedShare {
		m.note(topicSlowed, "a card was slowed by heat or by its hardware for %.0f%% of %s, so the figures understate it; check its cooling and power supply",
			*share*100, point.Label())
	}
}

// newStretch keeps the readings that reflect nothing outside the window. A card or replica that gave none gets an empty track.
func newStretch(readings map[string][]results.Reading, expected int, open, end time.Time) stretch {
	s := stretch{seconds: end.Sub(open).Seconds()}
	for _, key := range slices.Sorted(maps.Keys(readings)) {
		inside := slices.DeleteFunc(readings[key], func(r results.Reading) bool { return r.Time.Sub(open).Seconds() < r.Age || r.Time.After(end) })
		s.tracks = append(s.tracks, track{readings: inside, seconds: s.seconds})
	}
	for len(s.tracks) < expected {
		s.tracks = append(s.tracks, track{seconds: s.seconds})
	}
	return s
}

// bounds are those that the point's throughput has: a replay counts to its last reply.
func (m *Monitor) bounds(window results.Window) (open, end time.Time) {
	if window.Drains && m.options.Run != nil {
		for sample, err := range m.options.Run.SampleTimes(window.Series) {
			if err == nil {
				window.Close = max(window.Close, sample.Start+sample.Latency)
			}
		}
	}
	at := func(seconds float64) time.Time {
		return window.Origin.Add(time.Duration(seconds * float64(time.Second)))
	}
	return at(window.Open), at(window.Close)
}

// readingsOf returns those from the series' origin to the window's end, from the run folder once they are there.
func (m *Monitor) readingsOf(window results.Window, end time.Time) []results.Reading {
	run := m.options.Run
	inside := func(r results.Reading) bool { return !r.Time.Before(window.Origin) && !r.Time.After(end) }
	m.mu.Lock()
	stored := run != nil && (window.Origin.Before(m.started) || m.saved[window.Series].Equal(window.Origin))
	var readings []results.Reading
	for i := 0; !stored && i < len(m.readings); i++ {
		if r := m.readings[i]; inside(r) {
			readings = append(readings, r)
		}
	}
	m.mu.Unlock()
	if stored {
		// A mirrored folder may still hold those of an earlier window of that name.
		return slices.DeleteFunc(m.load(window.Series), func(r results.Reading) bool { return r.Time.Before(window.Origin) })
	}
	slices.SortStableFunc(readings, func(a, b results.Reading) int { return a.Time.Compare(b.Time) })
	if run == nil || len(readings) == 0 {
		return readings
	}
	if err := run.SaveReadings(window.Series, readings); err != nil {
		m.note(topicFiles, "telemetry readings are not kept: %v; check the disk of the run's folder", err)
	} else {
		m.locked(func() {
			m.saved[window.Series] = window.Origin
			m.readings = slices.DeleteFunc(m.readings, inside)
		})
	}
	return readings
}

func (m *Monitor) load(series string) (readings []results.Reading) {
	for reading, err := range m.options.Run.Readings(series) {
		if err != nil {
			m.note(topicFiles, "telemetry readings are damaged, so their point has none: %v; measure it again to get them", err)
			return nil
		}
		readings = append(readings, reading)
	}
	return readings
}
