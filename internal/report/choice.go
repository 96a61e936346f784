package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// mostNamedRuns is how many runs a sentence names before it counts the others.
const mostNamedRuns = 4

// contenders have a throughput, and the most trusted origin of those that do. The fastest comes first.
func contenders(runs []*run) []*run {
	groups := byOrigin(slices.DeleteFunc(ranked(runs), func(r *run) bool { return r.throughput() == nil }))
	if len(groups) == 0 {
		return nil
	}
	return briefly(groups[0])
}

// briefly gives copies of the runs, without the parts of their names that only tell them from other runs.
func briefly(runs []*run) []*run {
	counts := map[string]int{}
	for _, r := range runs {
		for _, part := range slices.Compact(slices.Sorted(strings.SplitSeq(r.name, ", "))) {
			counts[part]++
		}
	}
	copies := make([]*run, len(runs))
	for i, r := range runs {
		own := slices.DeleteFunc(strings.Split(r.name, ", "), func(part string) bool { return counts[part] == len(runs) })
		copies[i] = new(*r)
		copies[i].name = cmp.Or(strings.Join(own, ", "), r.name)
	}
	return copies
}

// simulatesHardware is true where a winner would be a choice of GPU, which the simulator cannot make.
func simulatesHardware(rivals []*run) bool {
	return originOf(rivals).simulated && differ(rivals, (*run).hardware)
}

func mayChoose(rivals []*run) bool {
	return len(rivals) > 1 && len(caveats(rivals)) == 0 && !simulatesHardware(rivals)
}

// choice names the fastest and the cheapest run, or those that tie. It is empty unless the runs compare.
func choice(runs []*run) string {
	rivals := contenders(runs)
	if !mayChoose(rivals) {
		return ""
	}
	if rivals[0].Predicted {
		return markedAll(rivals, joinPresent(" ", cheapest(rivals), fastest(rivals, runs)))
	}
	return markedAll(rivals, joinPresent(" ", fastest(rivals, runs), cheapest(rivals)))
}

// contest ranks runs by an effort: the time or the money that a request takes.
type contest struct {
	best, next *run
	// tied are the runs within the noise of the best, which leads them. open are those that may be better than they showed.
	tied, open []*run
}

func newContest(rivals []*run, perSecond func(*run) float64) contest {
	effort := func(r *run) float64 { return perSecond(r) / *r.throughput() }
	order := slices.SortedStableFunc(slices.Values(rivals), func(a, b *run) int { return cmp.Compare(effort(a), effort(b)) })
	c := contest{best: order[0], next: order[1], tied: []*run{order[0]}}
	for _, r := range order[1:] {
		slowest, _ := c.best.noise(r)
		_, quickest := r.noise(c.best)
		if within := effort(r)/quickest <= effort(c.best)/slowest*(1+1e-9); within && (r.Predicted || !r.bounded()) {
			c.tied = append(c.tied, r)
		} else if r.bounded() {
			c.open = append(c.open, r)
		}
	}
	return c
}

func (r *run) hasInterval() bool {
	return r.answered() && r.SLO.Interval != nil && known(&r.SLO.Interval[0]) && known(&r.SLO.Interval[1])
}

// noise gives the ends of the interval as multiples of the throughput. A run without one is taken to be as noisy as its rival.
func (r *run) noise(rival *run) (low, high float64) {
	for _, each := range []*run{r, rival} {
		if ends := each.ends(); ends != nil {
			return max(ends[0], 0) / *each.throughput(), ends[1] / *each.throughput()
		}
	}
	return 1, 1
}

// doubt follows a win that no interval supports.
func (c contest) doubt() string {
	switch {
	case c.next.unsteady():
		return ", though the next, " + c.next.name + ", was unsteady"
	case !c.best.hasInterval() && !c.next.hasInterval():
		return ", though without intervals that may be noise"
	}
	return ""
}

func fastest(rivals, all []*run) string {
	if rivals[0].Predicted {
		return fastestPredicted(rivals)
	}
	c := newContest(rivals, func(*run) float64 { return 1 })
	best := c.best
	within := " within " + best.limitPhrase() + wordIf(differ(all, (*run).kind), ", of the "+best.kind()+" runs")
	figure := best.rate() + " requests/s" + wordIf(best.hasInterval(), " (95% interval: "+best.interval()+")") + best.ifUnsteady()
	switch {
	case len(c.open) > 0:
		return "No run is shown to serve the most" + within + ": " + best.name + " serves " + figure + ", but " + named(c.open) + " may serve more than was measured."
	case len(c.tied) > 1:
		return named(c.tied) + " tie for throughput" + within + ": the highest, " + figure + ", leads by less than the noise."
	}
	lead := ", " + wordIf(best.bounded(), "at least ") + strconv.FormatFloat(*best.throughput() / *c.next.throughput(), 'f', 2, 64) + " times the next"
	return best.name + " serves the most" + within + ": " + figure + wordIf(!best.unsteady() && !c.next.unsteady(), lead) + c.doubt() + "."
}

func withPrices(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.hourlyCost == nil })
}

// cheapest is empty unless two of the runs have a price.
func cheapest(rivals []*run) string {
	if rivals[0].Predicted {
		return cheapestPredicted(rivals)
	}
	withPrice := withPrices(rivals)
	if len(withPrice) < 2 {
		return ""
	}
	c := newContest(withPrice, func(r *run) float64 { return *r.hourlyCost })
	best, among := c.best, wordIf(len(withPrice) < len(rivals), " of those with a price")
	figure := best.atMost(money(best.costPerMillion(best.throughput()))) + " for a million requests" + best.ifUnsteady() +
		", in the currency of its price of " + money(best.hourlyCost) + " an hour"
	switch {
	case len(c.open) > 0:
		return "No run" + among + " is shown to cost the least: " + best.name + " costs " + figure + ", but " + named(c.open) + " may cost less than was measured."
	case len(c.tied) > 1:
		return named(c.tied) + " tie for cost" + among + ": the lowest, " + figure + ", leads by less than the noise."
	}
	return best.name + " costs the least" + among + ": " + figure + c.doubt() + "."
}

// spread stands in for a choice among runs that allow none.
func spread(rivals []*run) string {
	text := fmt.Sprintf("%d runs serve from %s to %s requests/s within %s.",
		len(rivals), rivals[len(rivals)-1].rate(), rivals[0].rate(), sharedLimits(rivals))
	if simulatesHardware(rivals) {
		return text + " Measure real GPUs before you choose one."
	}
	return text + " They do not compare as they stand."
}

func named(runs []*run) string { return namedBy(runs, func(r *run) string { return r.name }) }

func namedBy(runs []*run, name func(*run) string) string {
	names := make([]string, len(runs))
	for i, r := range runs {
		names[i] = name(r)
	}
	names = firstFew(names, nounFor(runs))
	if last := len(names) - 1; last > 1 && strings.Contains(strings.Join(names, ""), ",") {
		return strings.Join(names[:last], "; ") + "; and " + names[last]
	}
	return listed(names)
}

// firstFew ends a long list of runs with the number of the others.
func firstFew(names []string, noun string) []string {
	if len(names) <= mostNamedRuns+1 {
		return names
	}
	return append(names[:mostNamedRuns:mostNamedRuns], plural(len(names)-mostNamedRuns, "other "+noun))
}
