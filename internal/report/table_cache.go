package report

import (
	"slices"

	"github.com/servebench/servebench/results"
)

// cacheTable sets the prefix cache's hit rate beside the ideal one, where that is known.
func (r *run) cacheTable() *table {
	t := r.newTable("Prefix cache by "+r.nameOf(r.axis()), r.loadColumn(r.axis()), numbers("Prompt", "mean tokens"),
		numbers("Ideal", "hit %"), numbers("By usage", "hit %"), numbers("By metrics", "hit %"), numbers("In flight", "requests"))
	if !slices.ContainsFunc(r.rows(), func(p results.Point) bool { return known(p.IdealCacheHitRate) }) {
		return t
	}
	reported, scraped := false, false
	for _, p := range r.rows() {
		var byMetrics *float64
		if p.Server != nil {
			byMetrics = p.Server.PrefixHitRate
		}
		reported, scraped = reported || known(p.CacheHitRate), scraped || known(byMetrics)
		t.addPoint(&p, whole(p.InputTokensMean), percent(p.IdealCacheHitRate), percent(p.CacheHitRate), percent(byMetrics), oneDecimal(p.InFlight))
	}
	t.dropEmptyColumns(1)
	t.noteOnce("Ideal is what an unbounded cache would have held of the measured prompts. A real one rounds down to its blocks, and may also hold a chat template's opening.")
	if scraped {
		t.noteOnce("The server's metrics count all its requests during the window, and not exactly the measured ones.")
	}
	if !reported {
		t.noteOnce("The replies' usage had no cached tokens. vLLM gives them with --enable-prompt-tokens-details.")
	}
	return t
}
