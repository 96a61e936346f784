package report

// The report of a tuning.

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/results"
)

const trialsChartFile = "trials"

type tuning struct{ *results.Tuning }

func (t tuning) origin() origin { return origin{simulated: t.Simulated} }

func (t tuning) summary() string {
	return joinPresent(": ", capitalized(t.origin().words()), clean(t.Summary))
}

// TrialLine says in a line what a trial tried, and what came of it.
func TrialLine(of *results.Tuning, trial results.Trial) string {
	var value string
	if trial.Value != nil && *trial.Value > 0 {
		value = tuning{of}.origin().after(valueText(trial) + " " + of.Unit)
	}
	return clean(choiceText(trial.Choice) + ": " + joinPresent(", but ", value, trial.Lost))
}

func valueText(trial results.Trial) string {
	return wordIf(trial.AtLeast, "at least ") + figure(trial.Value)
}

func settingValue(value *string) string {
	return cmp.Or(*cmp.Or(value, new("(unset)")), "(given)")
}

func choiceText(choice results.Choice) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(choice.Set)) {
		parts = append(parts, key+"="+settingValue(choice.Set[key]))
	}
	for _, flag := range slices.Sorted(maps.Keys(choice.Args)) {
		if value := choice.Args[flag]; value != nil {
			parts = append(parts, strings.TrimSpace(flag+" "+*value))
		} else {
			parts = append(parts, "no "+flag)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "the starting point")
}

func signedPercent(share float64) string { return fmt.Sprintf("%+.1f%%", 100*share) }

func (t tuning) trialsTable() *table {
	found := &table{
		Caption:  t.origin().after("Trials"),
		Columns:  []column{numbers("Trial", ""), verbatim("Settings"), numbers("Within the limits", t.Unit), numbers("95% interval", t.Unit).onPage(), numbers("Load", ""), words("Result"), numbers("Took", "s").onPage(), words("Run").onPage()},
		Notes:    []string{"Trials are brief, and the highest is usually a lucky one. Only the confirmation gives the gain."},
		Sortable: true,
	}
	for i, trial := range t.Trials {
		var ends, load string
		if trial.Interval != nil {
			ends, load = intervalText(trial.Interval[0], trial.Interval[1]), significant(trial.Load, 3)
		}
		result := cmp.Or(wordIf(trial.Unmeasured, "not measured: "+trial.Lost), wordIf(trial.Lost != "", "lost: "+trial.Lost),
			wordIf(t.Improved && t.Best.Trial == i+1, "won"), wordIf(slices.ContainsFunc(t.Confirmations, func(c *results.Confirmation) bool { return c.Trial == i+1 && !c.Improved }), "led, not confirmed"), "ok")
		found.add(trial.Lost != "", strconv.Itoa(i+1), choiceText(trial.Choice), valueText(trial), ends, load, result, oneDecimal(&trial.Seconds), trial.Run)
	}
	return found
}

func (t tuning) roundsTable() *table {
	found := &table{Columns: []column{numbers("Round", ""), numbers("Starting point", t.Unit), numbers("Leader", t.Unit), numbers("Change", "")}}
	c := t.Confirmation()
	if c == nil {
		return found
	}
	found.Caption = t.origin().after(fmt.Sprintf("Confirmation of trial %d, on fresh servers", c.Trial))
	for i := range min(len(c.Baseline), len(c.Candidate)) {
		ours, theirs, change := c.Baseline[i], c.Candidate[i], ""
		if known(ours.Value) && known(theirs.Value) && *ours.Value > 0 {
			change = signedPercent(*theirs.Value / *ours.Value - 1)
		}
		found.add(theirs.Lost != "", strconv.Itoa(i+1), valueText(ours), valueText(theirs), change)
	}
	return found
}

func (t tuning) effectsTable() *table {
	found := &table{
		Caption: t.origin().after("Which setting mattered"),
		Columns: []column{verbatim("Setting"), verbatim("Worst"), verbatim("Best"), numbers("Gain", ""), numbers("Range", ""), words("Mattered")},
		Notes:   []string{"Estimated from all starts, with the other settings as in the leader. These gains are not confirmed."},
	}
	for _, e := range t.Effects {
		mattered := cmp.Or(wordIf(e.Mattered, "yes"), wordIf(e.Range[1] < 0.1, "little"), "unclear")
		found.add(false, e.Setting, settingValue(e.Worst), settingValue(e.Best), signedPercent(e.Gain), signedPercent(e.Range[0])+" to "+signedPercent(e.Range[1]), mattered)
	}
	return found
}

// droppedTable has a row for each of the first reasons, since hundreds of candidates may share one.
func (t tuning) droppedTable() *table {
	const mostReasons = 10
	found := &table{Caption: "Dropped without a start", Columns: []column{numbers("Candidates", ""), verbatim("The first"), words("Reason")}}
	var reasons []string
	alike := map[string][]results.Trial{}
	for _, trial := range t.Dropped {
		if alike[trial.Lost] = append(alike[trial.Lost], trial); len(alike[trial.Lost]) == 1 {
			reasons = append(reasons, trial.Lost)
		}
	}
	for _, reason := range reasons[:min(len(reasons), mostReasons)] {
		found.add(false, strconv.Itoa(len(alike[reason])), choiceText(alike[reason][0].Choice), reason)
	}
	if len(reasons) > mostReasons {
		found.Notes = []string{"tuning.json has the rest."}
	}
	return found
}

func (t tuning) winnerFacts() (facts []fact) {
	if t.Improved {
		facts = append(facts, fact{"Settings", clean(choiceText(t.Best.Choice))})
	}
	if t.Best.Scenario != "" {
		facts = append(facts, fact{"Scenario", clean(t.Best.Scenario)})
	}
	if t.Best.Command != nil {
		facts = append(facts, fact{"Server", clean(shellescape.QuoteCommand(t.Best.Command))})
	}
	return facts
}

func (t tuning) chart() *chart {
	c := &chart{
		file: trialsChartFile, title: joinPresent(": ", capitalized(t.origin().words()), "Each start of a server"), subtitle: clean(t.Model) + ". The trials, and then the rounds that confirm their leader.",
		xLabel: "Start", yLabel: capitalized(t.Unit) + " within the limits", wholeX: true, wide: true,
	}
	own, leader := series{name: "starting point", pen: runPen(0).markerOnly(3.4)}, series{name: "leader", pen: runPen(1).markerOnly(3.4)}
	others, lost := series{name: "other trial", pen: runPen(2).markerOnly(2.6)}, series{name: "lost", pen: invalidPen(ink)}
	starts, leading := slices.Clone(t.Trials), -1
	if confirmation := t.Confirmation(); confirmation != nil {
		leading = t.Trials[confirmation.Trial-1].Candidate
		for i := range min(len(confirmation.Baseline), len(confirmation.Candidate)) {
			round := []results.Trial{confirmation.Candidate[i], confirmation.Baseline[i]}
			starts = append(starts, round[i%2], round[1-i%2])
		}
		c.bands = []band{{0.5, float64(len(t.Trials)) + 0.5, "trials", "trials"}, {float64(len(t.Trials)) + 0.5, float64(len(starts)) + 0.5, "confirmation", "rounds"}}
	}
	for i, trial := range starts {
		kind := &others
		switch {
		case trial.Candidate == 0:
			kind = &own
		case trial.Lost != "":
			kind = &lost
		case trial.Candidate == leading:
			kind = &leader
		}
		kind.add(float64(i+1), *cmp.Or(trial.Value, new(0.0)), clean(choiceText(trial.Choice)))
	}
	for _, kind := range []series{own, leader, others, lost} {
		c.addKind(kind)
	}
	return c
}

// TuningText prints a tuning's tables, and ends with its answer.
func TuningText(w io.Writer, of *results.Tuning) error {
	t := tuning{of}
	var blocks []string
	for _, each := range withRows(t.trialsTable(), t.droppedTable(), t.effectsTable(), t.roundsTable()) {
		text, err := each.text()
		if err != nil {
			return fmt.Errorf("lay out a table: %w", err)
		}
		blocks = append(blocks, text)
	}
	lines := []string{t.summary()}
	for _, f := range t.winnerFacts() {
		lines = append(lines, f.Name+": "+f.Value)
	}
	_, err := fmt.Fprintln(w, strings.Join(append(blocks, strings.Join(lines, "\n")), "\n\n"))
	return err
}

// WriteTuning puts report.html and its chart into the tuning's folder.
func WriteTuning(dir string, of *results.Tuning) error {
	t := tuning{of}
	p := page{Title: joinPresent(": ", capitalized(t.origin().words()), "Tuning of "+clean(t.Model)), Answer: t.summary(), Notices: t.origin().notices()}
	p.Facts = append(t.winnerFacts(), fact{"Objective", joinPresent(", within ", t.Unit, t.Limits.String())})
	for _, warning := range t.Warnings {
		p.Warnings = append(p.Warnings, clean(warning))
	}
	var charts []*chart
	var figures []figureOnPage
	if c := t.chart(); !c.empty() && c.plausible() {
		figure, err := c.onPage()
		if err != nil {
			return fmt.Errorf("draw %s: %w", c.file, err)
		}
		charts, figures = []*chart{c}, []figureOnPage{figure}
	}
	p.Sections = slices.DeleteFunc([]section{
		{ID: "confirmation", Heading: "Confirmation", Quiet: true, Blocks: []block{{Figures: figures, Tables: withRows(t.roundsTable())}}},
		{ID: "settings", Heading: "Settings", Quiet: true, Blocks: []block{{Tables: withRows(t.effectsTable())}}},
		{ID: "trials", Heading: "Trials", Quiet: true, Blocks: []block{{Tables: withRows(t.trialsTable(), t.droppedTable())}}},
	}, section.empty)
	html, err := p.render()
	if err != nil {
		return fmt.Errorf("make %s: %w", pageFile, err)
	}
	return writeFolder(dir, outfile.Page{Name: pageFile, HTML: html, IsChart: func(name string) bool { return name == trialsChartFile }}, charts)
}
