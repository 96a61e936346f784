package report

import (
	"cmp"
	"fmt"
	"image/color"
	"maps"
	"slices"
	"strconv"

	"github.com/servebench/servebench/results"
)

// stressChart shows each attempt request by request, or by its percentiles if its samples are missing.
func (r *run) stressChart(seen *requests) *chart {
	c := r.newChart("Stress check", "Request (in order of start)", "Latency (s)")
	c.wholeX, c.mayLogY = true, true
	var failures []series
	for i, attempt := range r.Stress {
		curve := series{name: fmt.Sprintf("attempt %d: %s", i+1, resultOf(attempt)), pen: runPen(i)}
		if len(seen.stress) == len(r.Stress) {
			curve.pen.line.Width, curve.pen.marker.Radius = 1.1, 2.4
			// Failures stay off the line, where a quick refusal would look like a quick reply.
			failed := series{name: fmt.Sprintf("failures in attempt %d", i+1), pen: invalidPen(curve.pen.line.Color)}
			for _, sample := range seen.stress[i] {
				if sample.kind == failedRequest {
					failed.add(sample.at, sample.latency, "")
				} else {
					curve.add(sample.at, sample.latency, "")
				}
			}
			failures = append(failures, failed)
		} else {
			c.xLabel = "Percentile (%)"
			for _, key := range slices.SortedFunc(maps.Keys(attempt.Percentiles), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) {
				if percentile, err := strconv.ParseFloat(key, 64); err == nil && percentile >= 0 && percentile <= 100 {
					curve.add(percentile, attempt.Percentiles[key], "")
				}
			}
		}
		c.addKind(curve)
	}
	for _, failed := range failures {
		c.addKind(failed)
	}
	return c
}

func resultOf(attempt results.StressAttempt) string {
	if attempt.CutShort {
		return "cut short"
	}
	if attempt.Passed {
		return "passed"
	}
	return "failed"
}

// stagesChart is a waterfall. It lays the stages end to end, so that the pause before a resume takes no room.
func (r *run) stagesChart(*requests) *chart {
	c := r.newChart("Stages", "Time (s)", "")
	var clock float64
	for _, stage := range r.Stages {
		if !known(stage.Seconds) {
			continue
		}
		b := rowBar{label: clean(stage.Name) + ": " + strconv.FormatFloat(*stage.Seconds, 'f', 2, 64) + " s", from: clock, to: clock + *stage.Seconds, colour: blue}
		if stage.Status != results.StageOK {
			b.label, b.colour = b.label+", "+clean(string(stage.Status)), vermilion
		}
		c.bars, clock = append(c.bars, b), b.to
	}
	return c
}

// gateChart shows each compared figure's change with its interval.
func (r *run) gateChart(*requests) *chart {
	if r.Gate == nil {
		return nil
	}
	v := verdict{r.Gate}
	c := &chart{title: v.marked("Gate: " + v.word()), subtitle: v.subject(), xLabel: "Change from the baseline (%)"}
	colours := map[results.Result]color.Color{results.Pass: blue, results.Fail: vermilion, results.Inconclusive: orange}
	for _, change := range v.shownChanges() {
		if !known(change.Change) || change.Unit == "share" {
			continue
		}
		better := map[bool]string{true: "higher", false: "lower"}[change.HigherIsBetter]
		b := rowBar{
			label: clean(fmt.Sprintf("%s, %s: %s, %s", change.Figure, place(change), shift(change), outcome(change.Result)) +
				wordIf(change.Unit != "tokens", " ("+better+" is better)")),
			to: 100 * *change.Change, point: true, colour: cmp.Or[color.Color](colours[change.Result], grey),
		}
		if ends := change.Interval; ends != nil {
			b.interval, c.legend = &[2]float64{100 * ends[0], 100 * ends[1]}, []legendEntry{{label: "90% interval", pen: intervalPen()}}
		}
		c.bars = append(c.bars, b)
	}
	return c
}

// newChart starts a chart about one run.
func (r *run) newChart(name, xLabel, yLabel string) *chart {
	return &chart{title: r.marked(name), subtitle: r.subject() + r.where(), xLabel: xLabel, yLabel: yLabel}
}
