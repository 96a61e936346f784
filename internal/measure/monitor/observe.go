package monitor

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/results"
)

// observation is one window's readings, by card and by replica.
type observation struct {
	source, engine  string
	cards, replicas stretch
}

type windowKey struct {
	series string
	origin int64
}

// observe reads a window's files once.
func (m *Monitor) observe(window results.Window) observation {
	key := windowKey{window.Series, window.Origin.UnixNano()}
	m.mu.Lock()
	seen, known := m.observed[key]
	around, driven := m.driven[window.Series]
	m.mu.Unlock()
	if known {
		return seen
	}
	var sent traffic
	if window.Drains || m.mayHaveMetrics() {
		sent = trafficOf(m.options.Run, window)
	}
	// These are the bounds that the point's throughput has: a replay counts to its last reply.
	if window.Drains {
		window.Close = max(window.Close, sent.lastEnd)
	}
	blank := stretch{
		seconds: window.Close - window.Open, traffic: sent, window: span{moment(window, window.Open), moment(window, window.Close)},
		series: span{window.Origin, moment(window, max(window.Close, sent.lastEnd))},
	}
	if !driven || !around.holds(window.Origin) {
		around = blank.series
	}
	if window.Relieved > 0 {
		blank.series.to = moment(window, window.Relieved).Add(-engineLead) // the next series began with a reading
	}
	seen = sortOut(blank, m.readingsOf(window, around).tracks(blank.window, blank.seconds))
	m.locked(func() { m.observed[key] = seen })
	return seen
}

// sortOut parts the cards' tracks from the replicas'.
func sortOut(blank stretch, tracks []track) observation {
	seen := observation{cards: blank, replicas: blank}
	for _, t := range tracks {
		if t.source.isCard {
			seen.source, seen.cards.tracks = t.source.name, append(seen.cards.tracks, t)
		} else {
			seen.engine, seen.replicas.tracks = t.source.name, append(seen.replicas.tracks, t)
		}
	}
	return seen
}

// mayHaveMetrics spares a server without metrics the reading of its samples.
func (m *Monitor) mayHaveMetrics() bool {
	return slices.ContainsFunc(m.engines, func(e *replicaScraper) bool { return !e.givenUp.Load() })
}

// padded adds an empty track for each card or replica that gave no reading.
func (s stretch) padded(expected int) stretch {
	s.tracks = slices.Concat(s.tracks, make([]track, max(expected-len(s.tracks), 0)))
	return s
}

// readingsOf saves a series' readings in the run folder, or finds there those of an earlier process.
func (m *Monitor) readingsOf(window results.Window, around span) (readings *journal) {
	run := m.options.Run
	if run != nil && window.Origin.Before(m.options.Clock.At(m.started)) {
		return m.load(window)
	}
	m.locked(func() { readings = m.readings.during(around) })
	if run != nil && readings.entries.Len() > 0 {
		readings.sort(mixed)
		if err := runfile.SaveReadings(run, window.Series, readings.all()); err != nil {
			m.note(topicFiles, "telemetry readings are not kept: %v; check the disk of the run's folder", err)
		}
	}
	return readings
}

func (m *Monitor) load(window results.Window) *journal {
	readings := newJournal(nil)
	var last time.Time
	for reading, err := range m.options.Run.Readings(window.Series) {
		if err != nil {
			m.note(topicFiles, "telemetry readings are damaged, so their point has none: %v; measure it again to get them", err)
			return newJournal(nil)
		}
		readings.add(reading)
		last = reading.Time
	}
	// A mirrored folder may still hold those of an earlier window of that name.
	if last.Before(window.Origin) {
		return newJournal(nil)
	}
	return readings
}
