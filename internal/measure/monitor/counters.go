package monitor

import (
	"cmp"
	"time"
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
// missing, the nearest serves, as long as half of the span is seen. It is nil over a restart.
func (t track) gained(during span, of field) *float64 {
	var values, tokens summary
	var from, to time.Time
	given := false
	for r := range t.series() {
		if values.count == 0 || !r.Time.After(during.from) {
			values, tokens, from = summary{}, summary{}, r.Time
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
	if values.count < 2 || !given || values.falls+tokens.falls > 0 || to.Sub(from).Seconds() < minCoverage*during.to.Sub(during.from).Seconds() {
		return nil
	}
	return new(values.last - values.first)
}

// balanced reports an address at which several engines answer in turn, which looks like more than one restart.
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
		var tokens summary
		for r := range t.series() {
			if r.Server.OutputTokens != nil {
				tokens.add(*r.Server.OutputTokens)
			}
		}
		if tokens.falls > 1 {
			return true
		}
	}
	return false
}
