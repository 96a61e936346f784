package monitor

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/results"
)

// maxCount is the largest whole number that a float64 holds exactly.
const maxCount = 1 << 53

func engineMetrics() map[string]bool {
	wanted := map[string]bool{}
	for _, name := range engine.Names() {
		for _, metric := range engine.Named(name).Metrics.Names() {
			wanted[name+":"+metric] = true
		}
	}
	return wanted
}

// readEngine reports false for another engine's page.
func readEngine(name string, found page) (results.ServerReading, bool) {
	m, present := engine.Named(name).Metrics, false
	first := func(metrics []string) []series {
		for _, metric := range metrics {
			if all := found[name+":"+metric]; len(all) > 0 {
				present = true
				return all
			}
		}
		return nil
	}
	total := func(metrics []string) *float64 { return sum(distinct(m, first(metrics), maxCount)) }
	timed := func(all []engine.Total) *results.Total {
		for _, names := range all {
			if seconds, count := total([]string{names.Seconds}), total([]string{names.Count}); seconds != nil && count != nil {
				return &results.Total{Seconds: *seconds, Count: *count}
			}
		}
		return nil
	}
	state := results.ServerReading{
		Running: total(m.Running), Waiting: total(m.Waiting), KVUse: mean(distinct(m, first(m.KVUse), 1)),
		OutputTokens: total(m.OutputTokens), Preemptions: total(m.Preemptions),
		PrefixHits: total(m.PrefixHits), PrefixQueries: total(m.PrefixQueries),
		TTFT: timed(m.TTFT), TPOT: timed(m.TPOT), TokenGaps: timed(m.TokenGaps), Queue: timed(m.Queue), Latency: timed(m.Latency),
		Drafts: total(m.Drafts), DraftTokens: total(m.DraftTokens), AcceptedTokens: total(m.AcceptedTokens),
	}
	// The gauges are 0 until an engine has speculated, and a step yields at least one token.
	lengths := distinct(m, first(m.AcceptanceLength), maxCount)
	if len(lengths) > 0 && lengths[0] >= 1 {
		state.AcceptanceLength, state.AcceptanceRate = mean(lengths), mean(distinct(m, first(m.AcceptanceRate), 1))
	}
	for _, config := range first(m.CacheConfig) {
		if tokens, known := m.PrefixBlock(config.labels); known {
			state.PrefixBlock = &tokens
			break
		}
	}
	var caches []series
	for _, config := range first(m.CacheConfig) {
		if tokens, err := strconv.ParseFloat(config.labels[m.KVTokensLabel], 64); err == nil {
			config.value = tokens
			caches = append(caches, config)
		}
	}
	state.KVTokens = sum(distinct(m, append(caches, first(m.KVTokens)...), maxCount))
	if prefills := first(m.Prefills); prefills != nil {
		hits := slices.DeleteFunc(slices.Clone(prefills), func(s series) bool { return !m.IsHit(s.labels) })
		state.PrefixHits, state.PrefixQueries = sum(distinct(m, hits, maxCount)), total(m.Prefills)
		// A release with this metric counts preemptions too, but shows no count before the first.
		if len(m.Preemptions) > 0 && first(m.Preemptions) == nil {
			state.Preemptions = new(0.0)
		}
	}
	return state, present
}

// distinct gives a value for each data-parallel engine, and none if any value is out of range.
func distinct(m engine.Metrics, all []series, most float64) []float64 {
	values := map[string]float64{}
	for _, s := range all {
		if slices.ContainsFunc(m.PartLabels, func(name string) bool { return s.labels[name] != "" }) {
			continue
		}
		if within(s.value, most) == nil {
			return nil
		}
		var key strings.Builder
		for _, name := range slices.Sorted(maps.Keys(s.labels)) {
			if !slices.Contains(m.RankLabels, name) {
				key.WriteString(name + "=" + s.labels[name] + "\x00")
			}
		}
		values[key.String()] = max(values[key.String()], s.value)
	}
	return slices.Sorted(maps.Values(values))
}
