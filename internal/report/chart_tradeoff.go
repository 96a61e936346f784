package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

// tradeoffChart draws what each step of throughput costs in the timing that is limited.
func tradeoffChart(all []*run) *chart {
	runs := slices.DeleteFunc(slices.Clone(all), func(r *run) bool { return len(r.Points()) == 0 || !r.holdsRate() })
	if len(runs) == 0 {
		return nil
	}
	shown := cmp.Or(runs[0].binding(), runs[0].limited()[0])
	t, name := timingOf(shown), nameOf(shown)
	if statisticOf(shown) == "mean" {
		name = capitalized(name)
	}
	s := sweep{
		chart: &chart{title: name + " against throughput", xLabel: "Throughput (requests/s)", yLabel: name + " (" + t.unit + ")", mayLogY: true},
		runs:  runs, points: func(r *run) []results.Point { return r.Points() }, x: func(p *results.Point) *float64 { return p.Throughput },
	}
	value := t.metric(shown)
	s.addRuns(value)
	if !s.crowded() {
		s.labelLoads(value)
	}
	if rivals := rivalsAmong(runs); len(rivals) > 1 {
		s.addFront(rivals, func(r *run) plotter.XYs { return s.curveOf(r, "", value, r.held, pen{}).points })
	}
	t.addLimits(s, []results.Figure{shown})
	s.addAnswers(func(r *run, _ float64) (callout, bool) {
		height := r.atAnswer(value)
		if height == nil || r.throughput() == nil {
			return callout{}, false
		}
		mark := callout{at: plotter.XY{X: *r.throughput(), Y: *height}, sideways: true}
		if r.answered() {
			mark.interval = r.SLO.Interval
		}
		return mark, true
	})
	return s.done()
}

func (s sweep) labelLoads(value metric) {
	for i, r := range s.runs {
		for _, p := range s.points(r) {
			if r.onCurve(p) && known(value(&p)) && known(s.x(&p)) {
				s.series[i].labels = append(s.series[i].labels, loadOf(&p)+wordIf(p.Rate > 0, "/s"))
			}
		}
	}
	s.subtitle = joinPresent(" ", s.subtitle, "Points are labelled by "+s.runs[0].nameOf(s.runs[0].axis())+".")
}

// rivalsAmong keeps the simulator or another tool from beating a measured run, and is empty where the runs' requests differ.
// Predictions have no front, which their ranges would not bear out.
func rivalsAmong(runs []*run) []*run {
	if runs = withoutPredictions(runs); len(runs) == 0 {
		return nil
	}
	runs = byOrigin(runs)[0]
	if differ(runs, (*run).requestShape) {
		return nil
	}
	return runs
}

// addFront joins the points that no other beats with both a higher x and a lower y.
func (c *chart) addFront(rivals []*run, pointsOf func(*run) plotter.XYs) {
	key := "Pareto front" + wordIf(rivals[0].mixed, " of the "+rivals[0].kind()+" runs")
	var points plotter.XYs
	for _, r := range rivals {
		own := series{points: pointsOf(r), tags: []string{r.tag()}, front: key}
		points, c.series = append(points, own.points...), append(c.series, own)
	}
	slices.SortFunc(points, func(a, b plotter.XY) int { return cmp.Or(cmp.Compare(b.X, a.X), cmp.Compare(a.Y, b.Y)) })
	var front plotter.XYs
	for _, p := range points {
		if len(front) == 0 || p.Y < front[len(front)-1].Y {
			front = append(front, p)
		}
	}
	c.series = slices.Insert(c.series, 0, series{points: front, pen: frontPen(), tags: []string{key}})
	c.addKey(key, frontPen().lineOnly())
}
