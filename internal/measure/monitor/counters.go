package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/servebench/servebench/results"
)

// counted sums what a counter gained over a span of each window, on every replica. It needs them all.
func (all stretches) counted(during func(stretch) span, of field) *float64 {
	var amounts []float64
	for _, s := range all {
		for _, t := range s.tracks {
			amount := t.gained(during(s), of)
			if amount == nil {
				return nil
			}
			amounts = append(amounts, *amount)
		}
	}
	return sum(amounts)
}

// gained runs from the last reading before a span to the first after it. Where one of those is
// missing, the nearest serves, as long as half of the span is seen. It is nil over what may be a restart.
func (t track) gained(during span, of field) *float64 {
	var values, tokens summary
	var from, to time.Time
	given, wasAway := false, false
	for r := range t.series() {
		wasAway = wasAway || r.Server.WasAway
		if values.count == 0 || !r.Time.After(during.from) {
			values, tokens, from, wasAway = summary{}, summary{}, r.Time, false
		}
		// A counter with labels appears with its first event.
		values.add(*cmp.Or(of(r), new(0.0)))
		to, given = r.Time, of(r) != nil
		// Any load moves this counter, so only a restart lowers it.
		if r.Server.OutputTokens != nil {
			tokens.add(*r.Server.OutputTokens)
		}
		if r.Time.After(during.from) && !r.Time.Add(-time.Duration(r.Age*float64(time.Second))).Before(during.to) {
			break
		}
	}
	if values.count < 2 || !given || wasAway || values.falls+tokens.falls > 0 || to.Sub(from).Seconds() < minCoverage*during.to.Sub(during.from).Seconds() {
		return nil
	}
	return new(values.last - values.first)
}

// falls follows one address's count of tokens, which falls when its engine restarts, and when another engine answers.
type falls struct {
	last float64
	// sudden counts the falls of an engine that was never away, and slight those of them that did not start again from little.
	readings, sudden, slight int
}

func (f *falls) add(r *results.ServerReading) {
	if r.OutputTokens == nil {
		return
	}
	if *r.OutputTokens < f.last && !r.WasAway {
		f.sudden++
		if *r.OutputTokens > f.last/2 {
			f.slight++
		}
	}
	f.last = *r.OutputTokens
	f.readings++
}

// balanced reports falls that no restarts explain. Engines that answer in turn give one in every few readings.
func (f *falls) balanced() bool { return f.slight > 1 || f.sudden > max(f.readings/6, 1) }

// Balanced reports that several engines seem to answer at one address, so that no reading speaks for the server.
func (m *Monitor) Balanced() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.engines, func(e *replicaScraper) bool { return e.falls.balanced() })
}

// balanced is Monitor.Balanced for a point's windows.
func balanced(windows stretches) bool {
	all := newJournal(nil)
	for _, s := range windows {
		for _, t := range s.tracks {
			for r := range t.series() {
				all.add(r)
			}
		}
	}
	// A search's series overlap, so each replica's readings are sorted anew.
	replicas := all.tracks(span{}, 0)
	defer all.entries.Clear()
	for _, t := range replicas {
		var tokens falls
		for r := range t.series() {
			tokens.add(r.Server)
		}
		if tokens.balanced() {
			return true
		}
	}
	return false
}
