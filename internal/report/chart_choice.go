package report

import (
	"slices"

	"gonum.org/v1/plot/plotter"
)

// rankingChart has a bar for each run's throughput within its limits.
func rankingChart(runs []*run) *chart {
	if runs = apartFromPredictions(runs); len(runs) < 2 {
		return nil
	}
	c := &chart{title: "Throughput within " + sharedLimits(runs), xLabel: "Throughput (requests/s)"}
	for _, r := range ranked(runs) {
		if r.throughput() == nil {
			continue
		}
		b := rowBar{label: r.label + ": " + r.rate() + r.ifUnsteady(), to: *r.throughput(), colour: r.barColour(), tags: []string{r.tag()}}
		if b.interval = r.ends(); b.interval != nil {
			c.legend = []legendEntry{intervalKey(runs)}
		}
		c.bars = append(c.bars, b)
	}
	return c.about(runs)
}

// sharedLimits leaves out the runs that have no throughput, unless none has one.
func sharedLimits(runs []*run) string {
	if answered := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.throughput() == nil }); len(answered) > 0 {
		runs = answered
	}
	if differ(runs, (*run).limitPhrase) {
		return "each run's limits"
	}
	return runs[0].limitPhrase()
}

// scatter has one point a run: a figure against its throughput within the limits. It takes two runs.
func scatter(all []*run, name, yLabel string, value func(*run) *float64) (*chart, []*run) {
	runs := slices.DeleteFunc(slices.Clone(all), func(r *run) bool { return r.throughput() == nil || !known(value(r)) })
	if len(runs) < 2 {
		return nil, nil
	}
	c := &chart{
		title: markedAll(runs, name+" against throughput within "+sharedLimits(runs)), subtitle: title(runs),
		xLabel: "Throughput (requests/s)", yLabel: yLabel,
	}
	for _, r := range runs {
		point := series{pen: r.pen().markerOnly(5), name: r.heading(), tags: []string{r.tag()}}
		point.add(*r.throughput(), *value(r), wordIf(r.bounded(), "Its throughput is at least this."))
		c.series = append(c.series, point)
		c.addRun(r, r.label+wordIf(r.bounded(), ": at least this throughput")+r.ifUnsteady(), point.pen)
	}
	return c, runs
}

// paretoChart shows which deployments no other beats on both throughput and price.
func paretoChart(all []*run) *chart {
	c, runs := scatter(all, "Hourly cost", "Cost (currency/hour)", func(r *run) *float64 { return r.hourlyCost })
	if rivals := rivalsAmong(runs); len(rivals) > 1 && !differ(rivals, (*run).limitPhrase) {
		c.addFront(rivals, func(r *run) plotter.XYs { return plotter.XYs{{X: *r.throughput(), Y: *r.hourlyCost}} })
	}
	return c
}

func ratingChart(all []*run) *chart {
	c, _ := scatter(all, "Rating", "Rating (points)", func(r *run) *float64 { return r.CeloRating })
	if c != nil {
		c.floatingY, c.subtitle = true, joinPresent(" ", sentence(c.subtitle), anchorCaveat(all))
	}
	return c
}

// anchorCaveat is empty unless the runs' ratings are on different scales.
func anchorCaveat(runs []*run) string {
	rated := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return !known(r.CeloRating) })
	return wordIf(differ(rated, func(r *run) string { return r.CeloRatingAnchor }),
		"These ratings have different anchors, and so do not compare; rate all the runs from one file of battles.")
}
