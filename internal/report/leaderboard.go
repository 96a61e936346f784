package report

import (
	"cmp"
	"slices"
)

// ranked keeps origins apart. In each it puts the highest throughput first, and runs without one last.
func ranked(runs []*run) []*run {
	return slices.SortedStableFunc(slices.Values(runs), func(a, b *run) int {
		return cmp.Or(cmp.Compare(a.origin().rank(), b.origin().rank()),
			cmp.Compare(*cmp.Or(b.throughput(), new(-1.0)), *cmp.Or(a.throughput(), new(-1.0))))
	})
}

func leaderboards(runs []*run) []*table { return apart(runs, leaderboard) }

// leaderboard has a row for each of the runs, which have one origin, and only the columns for which some run has a figure.
func leaderboard(runs []*run) *table {
	if runs[0].Predicted {
		return candidateTable(runs, len(runs))
	}
	t := &table{Caption: markedAll(runs, "Throughput within the limits"), Sortable: true, Columns: []column{
		words("Run"), numbers("Throughput", "requests/s"), numbers("95% interval", "requests/s"), numbers("Goodput", "requests/s"), words("Load"),
		numbers("Price", "an hour"), numbers("Cost", "of 1M requests"), numbers("Cost", "of 1M tokens"), numbers("Energy", "J/token"),
		numbers("Rating", ""), numbers("Win ratio", "%"), numbers("Family-friendly", "%"), numbers("Agreement", "%"),
		words("Limits"), words("Result"),
	}}
	sameLimits := !differ(runs, (*run).limitPhrase)
	for _, r := range ranked(runs) {
		var goodput *float64
		if r.answered() && !r.onlyMeanLimit() {
			goodput = r.SLO.Goodput
		}
		t.add(len(r.problems()) > 0, r.name, r.rate(), r.interval(), figure(goodput), r.briefLoad(),
			money(r.hourlyCost), r.atMost(money(r.costPerMillion(r.throughput()))), r.atMost(money(r.costPerMillion(r.tokenRate()))),
			figure(r.joulesPerToken()),
			whole(r.CeloRating), percent(r.WinRatio), percent(r.FamilyFriendlyScore), percent(r.agreement()),
			wordIf(!sameLimits && len(r.Points()) > 0, r.limitList()), r.briefResult())
		t.Rows[len(t.Rows)-1].Link = r.tag()
	}
	t.dropEmptyColumns(2)
	t.allowForPhases(runs)
	if caveat := anchorCaveat(runs); caveat != "" {
		t.Notes = append(t.Notes, caveat)
	}
	if runs[0].mixed {
		t.Notes = append(t.Notes, caveats(runs)...)
	}
	// The first screen gives the limits of the runs that its answer is about.
	if sameLimits && runs[0].mixed && len(runs[0].Points()) > 0 {
		t.Notes = append(t.Notes, "Limits: "+runs[0].limitList()+".")
	}
	if slices.ContainsFunc(runs, func(r *run) bool { return r.hourlyCost != nil }) {
		t.Notes = append(t.Notes, "Costs are in the currency of the hourly prices, for a deployment that is always this busy. Tokens are output tokens.")
	} else if slices.ContainsFunc(runs, func(r *run) bool { return r.throughput() != nil && r.cards() > 0 }) {
		t.Notes = append(t.Notes, "For costs, give hourly prices: bench report --price a100=1.8.")
	}
	return t
}
