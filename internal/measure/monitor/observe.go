package monitor

import (
	"maps"
	"slices"
	"strconv"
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
	byCard, byReplica := map[string][]results.Reading{}, map[string][]results.Reading{}
	for _, r := range m.readingsOf(window, around) {
		if r.GPU != nil {
			seen.source, byCard[r.GPU.UUID] = r.Source, append(byCard[r.GPU.UUID], r)
		} else if r.Server != nil {
			replica := strconv.Itoa(r.Server.Replica)
			seen.engine, byReplica[replica] = r.Source, append(byReplica[replica], r)
		}
	}
	seen.cards, seen.replicas = blank.with(byCard), blank.with(byReplica)
	m.locked(func() { m.observed[key] = seen })
	return seen
}

// mayHaveMetrics spares a server without metrics the reading of its samples.
func (m *Monitor) mayHaveMetrics() bool {
	return slices.ContainsFunc(m.engines, func(e *replicaScraper) bool { return !e.givenUp.Load() })
}

// with gives each card or replica a track, of the readings that reflect nothing outside the window.
func (s stretch) with(readings map[string][]results.Reading) stretch {
	for _, key := range slices.Sorted(maps.Keys(readings)) {
		inside := slices.DeleteFunc(slices.Clone(readings[key]), func(r results.Reading) bool {
			return r.Time.Sub(s.window.from).Seconds() < r.Age || r.Time.After(s.window.to)
		})
		s.tracks = append(s.tracks, track{readings: inside, series: readings[key], seconds: s.seconds})
	}
	return s
}

// padded adds an empty track for each card or replica that gave no reading.
func (s stretch) padded(expected int) stretch {
	s.tracks = slices.Concat(s.tracks, make([]track, max(expected-len(s.tracks), 0)))
	return s
}

// readingsOf moves a series' readings to the run folder, or finds there those of an earlier process.
func (m *Monitor) readingsOf(window results.Window, around span) []results.Reading {
	run := m.options.Run
	if run != nil && window.Origin.Before(m.options.Clock.At(m.started)) {
		// A mirrored folder may still hold those of an earlier window of that name.
		if stored := m.load(window.Series); len(stored) > 0 && !stored[len(stored)-1].Time.Before(window.Origin) {
			return stored
		}
		return nil
	}
	var readings []results.Reading
	m.locked(func() {
		delete(m.unobserved, window.Series)
		others := slices.Collect(maps.Values(m.unobserved))
		m.readings = slices.DeleteFunc(m.readings, func(r results.Reading) bool {
			if around.holds(r.Time) {
				readings = append(readings, r)
			}
			return run != nil && around.holds(r.Time) && !slices.ContainsFunc(others, func(began time.Time) bool { return !began.After(r.Time) })
		})
	})
	slices.SortStableFunc(readings, func(a, b results.Reading) int { return a.Time.Compare(b.Time) })
	if run != nil && len(readings) > 0 {
		if err := runfile.SaveReadings(run, window.Series, readings); err != nil {
			m.note(topicFiles, "telemetry readings are not kept: %v; check the disk of the run's folder", err)
		}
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
