package report

import (
	"cmp"
	"slices"
	"strconv"
)

// usualWantedRate is the rate for which the page counts GPUs until its reader names another.
const usualWantedRate = 100

// ranked puts the highest throughput first, and runs without one last.
func ranked(runs []*run) []*run {
	return slices.SortedStableFunc(slices.Values(runs), func(a, b *run) int {
		return cmp.Compare(*cmp.Or(b.throughput(), new(-1.0)), *cmp.Or(a.throughput(), new(-1.0)))
	})
}

// leaderboard has a row for each run, and only the columns for which some run has a figure.
func leaderboard(runs []*run, wantedRate float64) *table {
	gpus := numbers("GPUs", "for "+exact(wantedRate)+" requests/s")
	gpus.CountsGPUs = true
	t := &table{Caption: markedAll(runs, "Throughput within the limits"), Sortable: true, Columns: []column{
		words("Run"), numbers("Throughput", "requests/s"), numbers("95% interval", "requests/s"), numbers("Goodput", "requests/s"), words("Load"),
		numbers("Cost", "an hour"), numbers("Cost", "1M requests"), numbers("Cost", "1M tokens"), numbers("Energy", "J/token"), gpus,
		numbers("Rating", ""), numbers("Win ratio", "%"), numbers("Family-friendly", "%"), numbers("Agreement", "%"),
		words("Limits"), words("Result"),
	}}
	sameLimits := !differ(runs, (*run).limitPhrase)
	for _, r := range ranked(runs) {
		var goodput *float64
		if r.answered() && !r.onlyMeanLimit() {
			goodput = r.SLO.Goodput
		}
		t.add(len(r.problems()) > 0, r.label, r.rate(), r.interval(), figure(goodput), r.briefLoad(),
			money(r.hourlyCost), r.atMost(money(r.costPerMillion(r.throughput()))), r.atMost(money(r.costPerMillion(r.tokenRate()))),
			figure(r.joulesPerToken()), r.gpusFor(wantedRate),
			whole(r.CeloRating), percent(r.WinRatio), percent(r.FamilyFriendlyScore), percent(r.agreement()),
			wordIf(!sameLimits && len(r.Points()) > 0, r.limitList()), r.briefResult())
		if last := &t.Rows[len(t.Rows)-1]; r.throughput() != nil {
			last.Throughput, last.Cards = *r.throughput(), r.cards()
		}
	}
	t.dropEmptyColumns(2)
	t.allowForPhases(runs)
	if caveat := anchorCaveat(runs); caveat != "" {
		t.Notes = append(t.Notes, caveat)
	}
	if sameLimits {
		t.Notes = append(t.Notes, "Limits: "+runs[0].limitList()+".")
	}
	if slices.ContainsFunc(runs, func(r *run) bool { return r.hourlyCost != nil }) {
		t.Notes = append(t.Notes, "Costs are in the currency of the hourly prices, for a deployment that is always this busy. Tokens are output tokens.")
	} else if slices.ContainsFunc(runs, func(r *run) bool { return !r.HasPhases() }) {
		t.Notes = append(t.Notes, "For costs, give hourly prices: bench report --price a100=1.8.")
	}
	return t
}

// choice names the fastest and the cheapest run. It is empty unless the runs compare.
func choice(runs []*run) string {
	answered := slices.DeleteFunc(ranked(runs), func(r *run) bool { return r.throughput() == nil })
	if len(answered) < 2 || len(caveats(answered)) > 0 {
		return ""
	}
	best, next := answered[0], answered[1]
	text := best.label + " serves the most within " + best.limitPhrase() + ": " + best.rate() + " requests/s" + best.ifUnsteady()
	rival := slices.IndexFunc(answered, func(r *run) bool {
		return r != best && best.SLO.Interval != nil && r.SLO.Interval != nil && best.SLO.Interval[0] <= r.SLO.Interval[1]
	})
	switch {
	case slices.ContainsFunc(answered[1:], (*run).bounded):
		text += ", as far as was measured"
	case rival >= 0:
		text += ", though its interval overlaps that of " + answered[rival].label
	case next.unsteady():
		text += ", though the next, " + next.label + ", was unsteady"
	case best.answered() && !best.unsteady():
		text += ", " + strconv.FormatFloat(*best.throughput() / *next.throughput(), 'f', 2, 64) + " times the next"
	}
	text += "."
	priced := slices.DeleteFunc(slices.Clone(answered), func(r *run) bool { return r.hourlyCost == nil })
	if len(priced) < 2 {
		return text
	}
	cost := func(r *run) *float64 { return r.costPerMillion(r.throughput()) }
	cheapest := slices.MinFunc(priced, func(a, b *run) int { return cmp.Compare(*cost(a), *cost(b)) })
	return text + " " + cheapest.label + " costs the least" + wordIf(len(priced) < len(answered), " of those with a price") +
		wordIf(slices.ContainsFunc(priced, func(r *run) bool { return r != cheapest && r.bounded() }), ", as far as was measured") +
		": " + cheapest.atMost(money(cost(cheapest))) + " for a million requests" + cheapest.ifUnsteady() + "."
}
