package monitor

import (
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/io/spill"
	"github.com/servebench/servebench/results"
)

const (
	// longestBeat is the most time between two readings of a source that answers promptly.
	longestBeat = engineInterval * 7 / 4
	// sliceLag is the age, in seconds, that any slice allows a reading: that of dcgm-exporter at its fastest.
	sliceLag = 3
)

// DescribeCourse fills in the telemetry of its slices and phases, one call at a time. It warns of nothing: the run's points do.
func (m *Monitor) DescribeCourse(course results.Course) {
	for i := range course.Slices {
		m.describePart(&course.Slices[i], windowOf(&course.Slices[i]), true)
	}
	for i := range course.Phases {
		phase := &course.Phases[i]
		if i == len(m.phases) {
			m.describePart(phase, windowOf(phase), false)
			m.phases = append(m.phases, results.Point{GPU: phase.GPU, Server: phase.Server})
		}
		phase.GPU, phase.Server = m.phases[i].GPU, m.phases[i].Server
	}
}

// Latest is the engine's state now. It is nil if the engine has not just answered.
func (m *Monitor) Latest() *results.ServerUsage {
	if slices.ContainsFunc(m.engines, func(e *replicaScraper) bool { return e.silent.Load() }) {
		return nil
	}
	var point results.Point
	now := m.now()
	m.describePart(&point, span{now.Add(-time.Nanosecond), now}, true)
	return point.Server
}

func windowOf(part *results.Point) span {
	if len(part.Windows) == 0 {
		return span{}
	}
	window := part.Windows[0]
	return span{moment(window, window.Open), moment(window, window.Close)}
}

// describePart reads nothing after the window, so the counters of parts that follow each other do not overlap.
func (m *Monitor) describePart(part *results.Point, window span, isSlice bool) {
	var err error
	defer spill.Recover(&err) // the whole point meets the same error, and reports it
	var readings *journal
	var cards int
	m.locked(func() {
		readings, cards = m.readings.during(span{window.from.Add(-longestBeat), window.to}), len(m.cards)
	})
	blank := stretch{seconds: window.to.Sub(window.from).Seconds(), window: window, series: window}
	tracks := readings.tracks(window, blank.seconds)
	defer readings.entries.Clear()
	for i := range tracks {
		tracks[i].pooled = isSlice || blank.seconds <= briefSeconds
		if isSlice {
			tracks[i].fitToSlice()
		}
	}
	seen := sortOut(blank, tracks)
	if seen.source != "" {
		part.GPU = partGPUUsage(seen.source, seen.cards.padded(cards), part, isSlice)
	}
	if seen.engine != "" && !m.Balanced() {
		usage := serverUsage(seen.engine, stretches{seen.replicas.padded(len(m.options.MetricsURLs))}, part)
		if usage.RunningMean != nil || usage.WaitingMean != nil || usage.KVUseMean != nil {
			part.Server = usage
		}
	}
}

// fitToSlice lets a reading count where it was taken, and gives a slice that fell between two the one just before it.
func (t *track) fitToSlice() {
	t.lag = max(t.seconds, sliceLag)
	for last := range t.journal.read(t.to-1, t.to) {
		if last.Time.Before(t.window.from) && t.window.to.Sub(last.Time) <= longestBeat {
			t.window.from = last.Time
		}
	}
}

// partGPUUsage is nil where no reading speaks for the part.
func partGPUUsage(source string, cards stretch, part *results.Point, isSlice bool) *results.GPUUsage {
	usage := gpuUsage(source, stretches{cards}, part)
	if isSlice {
		// Memory moves slowly, so even an old reading of it shows a leak.
		cards.tracks = slices.Clone(cards.tracks)
		for i := range cards.tracks {
			cards.tracks[i].lag = math.Inf(1)
		}
		usage.MemoryBytesMax = peakMemory(stretches{cards})
	}
	if usage.Utilization == nil && usage.PowerWatts == nil && usage.MemoryBytesMax == nil {
		return nil
	}
	return usage
}
