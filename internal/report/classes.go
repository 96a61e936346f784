package report

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/results"
)

// classTables has one table for each class of a mix.
func (r *run) classTables() (tables []*table) {
	for _, class := range r.Mix {
		t := r.figuresTable(fmt.Sprintf("Class %s, %s of the arrivals", clean(class.Name), shareOf(class)), r.axis(), class)
		t.dropEmptyColumns(1)
		t.dropOptionalColumns()
		tables = append(tables, t)
	}
	return tables
}

func shareOf(class results.Class) string { return significant(100*class.Weight, 3) + "%" }

// describeClasses stands for the facts about prompts, which differ from class to class.
func (r *run) describeClasses(t *table) {
	for _, class := range r.Mix {
		w := class.Workload
		input, output := strconv.Itoa(class.MaxInputTokens)+" input tokens", strconv.Itoa(class.MaxOutputTokens)+" output tokens"
		if w.SyntheticText {
			input, output = "input tokens as in the file", "output tokens as in the file"
		} else if w.Source != "synthetic" {
			input = "at most " + input
		}
		t.fact("Class "+clean(class.Name), joinPresent(", ", shareOf(class)+" of the arrivals", class.Model, w.API, wordIf(!w.Stream, "not streamed"), w.Source,
			input, wordIf(w.Inputs > 1, plural(w.Inputs, "input")), wordIf(class.Generates(), output+", "+w.Output),
			wordIf(w.SharedPrefix > 0, "a shared prefix of "+plural(w.SharedPrefix, "token")+wordIf(w.Prefixes > 1, " from a pool of "+positive(w.Prefixes))),
			wordIf(w.Turns > 1, plural(w.Turns, "turn")), wordIf(w.ThinkTime > 0, exact(w.ThinkTime)+" s of think time")))
	}
}

// classChart draws each limited figure of a mix as a share of its limit, so that the first to reach 100% binds.
func (r *run) classChart(*requests) *chart {
	if r.HasPhases() || !slices.ContainsFunc(r.limited(), func(f results.Figure) bool { return f.Metric().Class != "" }) {
		return nil
	}
	s := newSweep([]*run{r}, r.axis(), "Classes against their limits", "Share of the limit (%)", func(*results.Point) *float64 { return nil })
	s.series, s.legend, s.limits, s.mayLogY = nil, nil, []float64{100}, true
	for i, f := range r.limited() {
		share := func(p *results.Point) *float64 {
			if value := p.Figure(f); value != nil {
				return new(100 * *value / r.limits[f])
			}
			return nil
		}
		key, style := nameOf(f)+", limit "+r.limitOn(f)+wordIf(f == r.binding(), ": binds"), runPen(i)
		if curve := s.curveOf(r, key, share, r.onCurve, style); len(curve.points) > 0 {
			s.series = append(s.series, curve)
			s.addKey(key, style)
		}
	}
	s.legend = append(s.legend, legendEntry{label: "limit", pen: limitPen()})
	s.addAnswers(func(r *run, load float64) (callout, bool) {
		return callout{at: plotter.XY{X: load, Y: 100}}, r.binding() != ""
	})
	return s.chart
}
