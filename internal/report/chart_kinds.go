package report

import "slices"

// sharedCharts cover all the runs, and ownCharts one. They are in the page's order, and Write owns their file names.
var (
	sharedCharts = []struct {
		file  string
		build func([]*run) *chart
	}{
		{"tradeoff", tradeoffChart},
		{"pareto", paretoChart},
		{"rating", ratingChart},
		{"latency", latency.chart(byBatch)},
		{"throughput", throughputChart(byBatch)},
		{"ttft", ttft.chart(byBatch)},
		{"tpot", tpot.chart(byBatch)},
		{"itl", itl.chartIfLimited(byBatch)},
		{"rate-latency", latency.chart(byRate)},
		{"rate-throughput", throughputChart(byRate)},
		{"rate-ttft", ttft.chart(byRate)},
		{"rate-tpot", tpot.chart(byRate)},
		{"rate-itl", itl.chartIfLimited(byRate)},
		{"rate-send-lag", sendLagChart},
		{"ranking", rankingChart},
		{variantsFile, variantsChart},
	}
	ownCharts = []struct {
		file  string
		build func(*run, *requests) *chart
	}{
		{"gate", (*run).gateChart},
		{"classes", (*run).classChart},
		{"distribution", (*run).distributionChart},
		{"timeline", (*run).timelineChart},
		{"stress", (*run).stressChart},
		{"stages", (*run).stagesChart},
	}
)

// crowdFile is the one chart that has all the runs of a crowd.
const crowdFile = "all-runs"

// drawings are the charts that have something to show.
type drawings struct {
	shared []*chart
	own    map[*run][]*chart
	// implausible names the charts that were left out for their figures.
	implausible []string
}

func (d drawings) warnings() []string {
	if len(d.implausible) == 0 {
		return nil
	}
	return []string{"A record holds negative or absurdly large figures, so these charts are left out: " +
		listed(slices.Compact(slices.Sorted(slices.Values(d.implausible)))) + ". The tables show the figures."}
}

func drawAll(runs []*run) drawings {
	drawn := drawings{own: map[*run][]*chart{}}
	keep := func(charts []*chart, file string, c *chart) []*chart {
		if c.empty() {
			return charts
		}
		if !c.plausible() {
			drawn.implausible = append(drawn.implausible, file)
			return charts
		}
		c.file = file
		return append(charts, c)
	}
	drawn.shared = keep(drawn.shared, crowdFile, crowdChart(withoutPredictions(runs)))
	for _, kind := range sharedCharts {
		drawn.shared = keep(drawn.shared, kind.file, boundedChart(runs, kind.file, kind.build))
	}
	for i, pair := range twinsOf(runs) {
		for _, kind := range twinFigures {
			drawn.shared = keep(drawn.shared, twinFile(kind.name, i), pair.chart(kind.figure, kind.name, kind.yLabel))
		}
	}
	// In a crowd, each run's own charts are left to the report in its folder.
	if runs = withoutPredictions(runs); len(runs) > mostDetailedRuns {
		return drawn
	}
	for _, r := range runs {
		seen := r.readRequests()
		if seen.damage != nil {
			r.Warnings = append(slices.Clip(r.Warnings),
				"Some samples cannot be read, so their charts are missing ("+seen.damage.Error()+"). Restore the file; the record's figures do not need it.")
		}
		for _, kind := range ownCharts {
			drawn.own[r] = keep(drawn.own[r], kind.file, kind.build(r, seen))
		}
	}
	return drawn
}

func isChartFile(name string) bool {
	for _, kind := range sharedCharts {
		if kind.file == name {
			return true
		}
	}
	for _, kind := range ownCharts {
		if kind.file == name {
			return true
		}
	}
	return name == crowdFile || isTwinFile(name)
}
