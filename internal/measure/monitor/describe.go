package monitor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/servebench/servebench/internal/io/spill"
	"github.com/servebench/servebench/results"
)

// Each topic earns one warning.
const (
	topicOff        = "off"
	topicGPULost    = "gpu lost"
	topicSlice      = "slice"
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
	if err := m.describe(point); err != nil {
		m.note(topicFiles, "some points lack telemetry: %v", err)
	}
}

func (m *Monitor) describe(point *results.Point) (err error) {
	defer spill.Recover(&err)
	m.mu.Lock()
	cards, realCards, gpuTrouble, serverTrouble := len(m.cards), !simulated(m.cards) && !sliced(m.cards), m.gpuTrouble, m.serverTrouble
	m.mu.Unlock()

	var gpus, servers stretches
	var source, engine string
	for _, window := range point.Windows {
		seen := m.observe(window)
		source, engine = cmp.Or(seen.source, source), cmp.Or(seen.engine, engine)
		gpus, servers = append(gpus, seen.cards.padded(cards)), append(servers, seen.replicas.padded(len(m.options.MetricsURLs)))
	}
	gpus, servers = gpus.pool(), servers.pool()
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
		point.Server = serverUsage(engine, servers, point)
	}
	if serverTrouble != nil && len(servers) > 0 && (point.Server == nil || point.Server.RunningMean == nil) {
		m.note(topicServerLost, "the server's /metrics stopped answering (%v), so some points lack its figures; see the server's log", serverTrouble)
	}
	return nil
}

func (m *Monitor) reviewGPU(point *results.Point, windows stretches, trouble error) {
	usage, series := point.GPU, point.Windows[0].Series
	lacks, anyLacks, anyHas := usage.PowerWatts == nil && usage.Utilization == nil, false, false
	m.locked(func() {
		m.lacking[series] = lacks
		all := slices.Collect(maps.Values(m.lacking))
		anyLacks, anyHas = slices.Contains(all, true), slices.Contains(all, false)
	})
	// A search gives dcgm-exporter its time only around the answer.
	expected := m.options.Search && usage.Source == sourceDCGM && trouble == nil && anyHas
	switch {
	case !anyLacks || expected:
		// A search lengthens a point with further windows.
		m.withdraw(topicGPULost)
	case !lacks:
	case trouble != nil:
		m.note(topicGPULost, "some points have no GPU figures: dcgm-exporter: %v; check deploy.dcgm_url", trouble)
	case usage.Source == sourceDCGM:
		m.note(topicGPULost, "some points have no GPU figures: dcgm-exporter refreshed too seldom for a window of %.3g s; "+
			"run it with --collect-interval 1000, or at its usual 30 s %s", windows[0].seconds, m.longerWindows())
	default:
		m.note(topicGPULost, "some points have no GPU figures: the GPUs gave too few readings in a window of %.3g s; "+
			"set sweep.duration to 10s or more, and check the GPUs with bench gpu", windows[0].seconds)
	}
	if share := usage.Slowed; share != nil && *share > slowedShare {
		m.note(topicSlowed, "a GPU was slowed by heat or by its hardware for %.0f%% of %s, so the figures understate it; check its cooling and power supply",
			*share*100, point.Label())
	}
}

func (m *Monitor) longerWindows() string {
	if m.options.Search {
		return "set sweep.max_time to 7m or more"
	}
	return "set sweep.duration to 100s"
}
