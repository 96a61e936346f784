package report

import "slices"

// origin says how figures differ from those that bench measured on a real server.
type origin struct {
	simulated, imported bool
	// sped says that the simulator ran faster than the clock.
	sped bool
}

func (r *run) origin() origin { return origin{r.Simulated, r.Imported != nil, r.Setup.SimSpeed > 0} }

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
		all.sped = all.sped || r.origin().sped
	}
	return all
}

// words is empty for measured figures.
func (o origin) words() string {
	return joinPresent(", ", wordIf(o.simulated, "simulated"), wordIf(o.imported, "imported"))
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
	}, func(notice string) bool { return notice == "" })
}

// marked puts the run's origin before a sentence or a title about it.
func (r *run) marked(text string) string { return markedAll([]*run{r}, text) }

// markedAll is marked for a title that covers several runs.
func markedAll(runs []*run, text string) string {
	some := originOf(runs)
	marks := joinPresent(", ",
		wordIf(some.simulated, wordIf(differ(runs, func(r *run) bool { return r.Simulated }), "partly ")+"simulated"),
		wordIf(some.imported, wordIf(differ(runs, func(r *run) bool { return r.Imported != nil }), "partly ")+"imported"))
	return joinPresent(": ", capitalized(marks), text)
}
