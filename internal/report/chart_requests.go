package report

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

// distributionChart draws the share of requests within each latency, for as many points as there are colours.
func (r *run) distributionChart(seen *requests) *chart {
	c := r.newChart("Latency distribution", "Latency (s)", "Successful requests within (%)")
	count := len(seen.distributions)
	shown := min(count, len(palette))
	c.subtitle += ". Markers are p50, p90 and p99" + wordIf(shown < count, fmt.Sprintf("; %d of the %d points are drawn", shown, count)) + "."
	for i := range shown {
		d := seen.distributions[i*(count-1)/max(shown-1, 1)]
		name := placeOf(d.point)
		curve := series{name: name, pen: runPen(i).lineOnly(), tags: []string{name}}
		marks := series{pen: runPen(i).markerOnly(3), tags: curve.tags}
		for j, share := range distributionShares {
			curve.add(d.latencies[j], share, "")
			if share == 50 || share == 90 || share == 99 {
				marks.add(d.latencies[j], share, "")
			}
		}
		c.series = append(c.series, curve, marks)
		c.addKey(name, runPen(i))
	}
	return c
}

// requestsChart draws each request at its start, above the telemetry.
func (r *run) requestsChart(seen *requests) *chart {
	if len(seen.timeline) == 0 {
		return nil
	}
	c := r.newChart("Timeline", "Time under load (s)", "Latency (s)")
	c.wide, c.mayLogY, c.bands = true, true, seen.bands
	c.subtitle += ". Each mark is a request, at its start; stretches are labelled by " + r.nameOf(r.axis()) + "."
	if len(seen.timeline) < seen.all {
		c.subtitle += fmt.Sprintf(" Of %s requests, those that lie close together are drawn once: the marks show range, not density.", humanize.Comma(int64(seen.all)))
	}
	kinds := [...]series{
		measuredRequest:   {name: "measured", pen: dotPen(blue, 1.4)},
		unmeasuredRequest: {name: "warm-up or cool-down", pen: dotPen(grey, 1)},
		failedRequest:     {name: "failed", pen: invalidPen(vermilion)},
	}
	for _, sample := range seen.timeline {
		kinds[sample.kind].add(sample.at, sample.latency, "")
	}
	const mostCrosses = 150
	if failed := &kinds[failedRequest]; len(failed.points) > mostCrosses {
		failed.pen = dotPen(vermilion, 1.8)
	}
	for _, kind := range kinds {
		c.addKind(kind)
	}
	// A limit far above every request would only flatten them.
	if _, y := c.extent(); r.limits[results.MeanLatency] > 0 && r.limits[results.MeanLatency] < 3*y.high {
		c.limits = []float64{r.limits[results.MeanLatency]}
		c.legend = append(c.legend, legendEntry{label: "mean limit, " + r.limitOn(results.MeanLatency), pen: limitPen()})
	}
	c.addGauges(seen.gauges)
	return c
}

func (c *chart) addGauges(lines []plotter.XYs) {
	for i, kind := range gaugeKinds {
		line := series{name: kind.name, points: lines[i], pen: runPen(i + 1).lineOnly(), tags: []string{kind.name}}
		if len(line.points) < 2 {
			continue
		}
		line.pen.line.Width = 1.3
		if slices.ContainsFunc(c.below, func(panel *chart) bool { return panel.yLabel == kind.panel }) {
			line.pen.line.Dashes = dashed.dashes
		} else {
			c.below = append(c.below, &chart{yLabel: kind.panel})
		}
		panel := c.below[len(c.below)-1]
		panel.series = append(panel.series, line)
		c.addKey(kind.name, line.pen)
	}
}
