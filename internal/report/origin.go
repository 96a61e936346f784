package report

import (
	"cmp"
	"slices"
)

// origin says how figures differ from those that bench measured on a real server.
type origin struct {
	simulated, imported, predicted bool
	// sped says that the simulator ran faster than the clock.
	sped bool
}

func (r *run) origin() origin {
	return origin{r.Simulated, r.Imported != nil, r.Predicted, r.Setup.SimSpeed > 0}
}

// intervalName is what the ends around the run's answer are called.
func (r *run) intervalName() string { return cmp.Or(wordIf(r.Predicted, "range"), "95% interval") }

// intervalKey is that for a chart's legend.
func intervalKey(runs []*run) legendEntry {
	label := runs[0].intervalName()
	if differ(runs, isPredicted) {
		label = "95% interval, or a prediction's range"
	}
	return legendEntry{label: label, pen: intervalPen()}
}

// misfit is true of a predicted candidate whose cards cannot serve the model.
func (r *run) misfit() bool { return r.Predicted && !r.Prediction.Fits }

// tool is empty for bench's own runs.
func (r *run) tool() string {
	if r.Imported == nil {
		return ""
	}
	return clean(r.Imported.Tool)
}

// originOf has each mark that any of the runs has.
func originOf(runs []*run) (all origin) {
	for _, r := range runs {
		all.simulated, all.imported = all.simulated || r.Simulated, all.imported || r.Imported != nil
		all.predicted, all.sped = all.predicted || r.Predicted, all.sped || r.origin().sped
	}
	return all
}

// words is empty for measured figures.
func (o origin) words() string {
	return joinPresent(", ", wordIf(o.simulated, "simulated"), wordIf(o.imported, "imported"), wordIf(o.predicted, "predicted"))
}

// rank orders origins by trust: measured, imported, predicted, simulated, and simulated for another tool.
func (o origin) rank() (rank int) {
	if o.imported {
		rank++
	}
	if o.predicted {
		rank += 2
	}
	if o.simulated {
		rank += 4
	}
	return rank
}

// kind is the run's origin in words, also where it was measured.
func (r *run) kind() string { return cmp.Or(r.origin().words(), "measured") }

// byOrigin parts runs whose figures must not be ranked together. The most trusted come first.
func byOrigin(runs []*run) [][]*run {
	groups := groupBy(runs, (*run).kind)
	slices.SortFunc(groups, func(a, b []*run) int { return cmp.Compare(a[0].origin().rank(), b[0].origin().rank()) })
	return groups
}

// after marks a name or a caption.
func (o origin) after(text string) string {
	return text + wordIf(o.words() != "", " ("+o.words()+")")
}

func (o origin) notices() []string {
	return slices.DeleteFunc([]string{
		wordIf(o.simulated, "Simulated figures come from a model of a server. No GPU produced them."+
			wordIf(o.sped, " It ran faster than the clock, so times and rates are in simulated seconds.")),
		wordIf(o.imported, "Imported figures were measured by another tool, with its own definitions."),
		wordIf(o.predicted, "Predicted figures come from a cost model, not a GPU. A measurement should fall within their range."),
	}, func(notice string) bool { return notice == "" })
}

// marked puts the run's origin before a sentence or a title about it.
func (r *run) marked(text string) string { return markedAll([]*run{r}, text) }

// markedAll is marked for a title that covers several runs.
func markedAll(runs []*run, text string) string {
	some := originOf(runs)
	marks := joinPresent(", ",
		wordIf(some.simulated, wordIf(differ(runs, func(r *run) bool { return r.Simulated }), "partly ")+"simulated"),
		wordIf(some.imported, wordIf(differ(runs, func(r *run) bool { return r.Imported != nil }), "partly ")+"imported"),
		wordIf(some.predicted, wordIf(differ(runs, isPredicted), "partly ")+"predicted"))
	return joinPresent(": ", capitalized(marks), text)
}

// apart makes a table for each origin. Where there are several, the measured one says so too.
func apart(runs []*run, tableOf func([]*run) *table) (tables []*table) {
	groups := byOrigin(runs)
	for _, group := range groups {
		t := tableOf(group)
		if len(groups) > 1 && group[0].origin().words() == "" {
			t.Caption = "Measured: " + t.Caption
		}
		tables = append(tables, withRows(t)...)
	}
	return tables
}

// about titles a chart by those of the runs that it draws, and takes the others out of its legend.
func (c *chart) about(runs []*run) *chart {
	drawn := map[string]bool{}
	for _, s := range c.series {
		for _, tag := range s.tags {
			drawn[tag] = drawn[tag] || len(s.points) > 0
		}
	}
	for _, b := range c.bars {
		for _, tag := range b.tags {
			drawn[tag] = true
		}
	}
	if runs = slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return !drawn[r.tag()] }); len(runs) > 0 {
		c.title, c.subtitle = markedAll(runs, c.title), joinPresent(". ", title(runs), c.subtitle)
		c.legend = slices.DeleteFunc(c.legend, func(e legendEntry) bool { return e.ofRun && !drawn[e.tag] })
	}
	return c
}
