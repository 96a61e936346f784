package engine

import "slices"

// Metrics names an engine's Prometheus metrics without their prefix, which is its name and a colon.
// Of several names the first that is present counts, since some releases serve the old beside the new.
type Metrics struct {
	Running, Waiting, KVUse   []string
	OutputTokens, Preemptions []string
	PrefixHits, PrefixQueries []string
	// Prefills counts prompt tokens, for an engine without the two above. IsHit picks the series of those that were cached.
	Prefills []string
	IsHit    func(labels map[string]string) bool
	// CacheConfig has the cache's settings as labels, from which PrefixBlock reads the tokens of a block: zero if it is off.
	CacheConfig []string
	PrefixBlock func(labels map[string]string) (tokens float64, known bool)
	// KVTokens is the size of the KV cache, which an engine may instead give as a label of CacheConfig.
	KVTokens      []string
	KVTokensLabel string

	// Drafts counts the steps of speculative decoding. An engine without these three counters may have the two gauges.
	Drafts, DraftTokens, AcceptedTokens []string
	AcceptanceLength, AcceptanceRate    []string
	// DraftsShowSpeculation says that the counters are there only if speculation is on, even before its first draft.
	DraftsShowSpeculation bool

	// TPOT counts replies, and TokenGaps tokens.
	TTFT, TPOT, TokenGaps, Queue, Latency []Total
	// GapsCountFirstToken says that TokenGaps also counts a reply's first token, whose time belongs to the prompt.
	GapsCountFirstToken bool

	// RankLabels tell apart series that repeat one value. A series with one of the PartLabels is part of another.
	RankLabels, PartLabels []string
}

// Total names the counters of a sum of seconds and of its count.
type Total struct{ Seconds, Count string }

func histograms(names ...string) (totals []Total) {
	for _, name := range names {
		totals = append(totals, Total{name + "_seconds_sum", name + "_seconds_count"})
	}
	return totals
}

// Names lists every metric that is read.
func (m Metrics) Names() []string {
	names := slices.Concat(m.Running, m.Waiting, m.KVUse, m.OutputTokens, m.Preemptions, m.PrefixHits, m.PrefixQueries, m.Prefills, m.CacheConfig, m.KVTokens,
		m.Drafts, m.DraftTokens, m.AcceptedTokens, m.AcceptanceLength, m.AcceptanceRate)
	for _, total := range slices.Concat(m.TTFT, m.TPOT, m.TokenGaps, m.Queue, m.Latency) {
		names = append(names, total.Seconds, total.Count)
	}
	return names
}
