package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// verdict is a gate's decision as every format shows it.
type verdict struct{ *results.Verdict }

// VerdictText prints a gate's verdict for a terminal: its tables, and last its sentence.
func VerdictText(w io.Writer, decided results.Verdict) error {
	text, err := verdict{&decided}.text()
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text+"\n")
	return err
}

func (v verdict) text() (string, error) {
	var blocks []string
	for _, t := range v.tables() {
		var lines []string
		for _, note := range t.Notes {
			lines = append(lines, wrapToTerminal(note))
		}
		t.Caption, t.Notes = wrapToTerminal(t.Caption), lines
		text, err := t.text()
		if err != nil {
			return "", fmt.Errorf("lay out a table: %w", err)
		}
		blocks = append(blocks, text)
	}
	return strings.Join(append(blocks, v.sentence()), "\n\n"), nil
}

func (v verdict) origin() origin { return origin{simulated: v.Simulated, imported: v.Imported} }

func (v verdict) marked(title string) string { return v.origin().after(title) }

// word does not call a calibration a pass, since it judges nothing.
func (v verdict) word() string {
	if v.Calibration != nil {
		return "calibrated"
	}
	return clean(strings.ReplaceAll(string(v.Result), "_", " "))
}

func (v verdict) sentence() string {
	return v.marked(strings.ToUpper(v.word())) + ": " + clean(v.Summary)
}

func (v verdict) tables() []*table {
	return withRows(v.runsTable(), v.changesTable(), v.requirementsTable(), v.differencesTable(), v.calibrationTable())
}

// shownChanges puts the gated first, and of the others keeps those over the whole sweep.
func (v verdict) shownChanges() []results.Change {
	var gated, others []results.Change
	for _, change := range v.Changes {
		overSweep := func(c results.Change) bool { return c.Figure == change.Figure && c.At == "" }
		if change.Result != "" {
			gated = append(gated, change)
		} else if change.At == "" || !slices.ContainsFunc(v.Changes, overSweep) {
			others = append(others, change)
		}
	}
	return append(gated, others...)
}

func (v verdict) changesTable() *table {
	t := &table{Caption: v.marked(joinPresent(": ", "Changes", joinPresent(" against ", clean(v.Candidate), clean(v.Baseline)))), Columns: []column{
		words("Figure"), words("At"), numbers("Baseline", ""), numbers("Candidate", ""), numbers("Change", ""), numbers("90% interval", ""), words("Result"),
	}}
	changes := v.shownChanges()
	for _, c := range changes {
		baseline, candidate := sides(c)
		t.add(c.Result == results.Fail, c.Figure, place(c), baseline, candidate, shift(c), interval(c), outcome(c.Result))
		if c.Reason != "" {
			t.Notes = append(t.Notes, sentence(clean(joinPresent(" at ", c.Figure, c.At)+": "+c.Reason)))
		}
	}
	if !slices.ContainsFunc(changes, func(c results.Change) bool { return c.Interval != nil }) {
		const intervalColumn = 5
		t.Columns = slices.Delete(t.Columns, intervalColumn, intervalColumn+1)
		for i := range t.Rows {
			t.Rows[i].Cells = slices.Delete(t.Rows[i].Cells, intervalColumn, intervalColumn+1)
		}
	}
	if slices.ContainsFunc(changes, func(c results.Change) bool { return c.At == "" && c.Unit == "s" }) {
		t.Notes = append(t.Notes, "A rate or time over the sweep is the geometric mean of its points.")
	}
	return t
}

// outcome shouts what stops a pass, so that it stands out of a column without colour.
func outcome(result results.Result) string {
	if result == "" || result == results.Pass {
		return cmp.Or(string(result), "not gated")
	}
	return strings.ToUpper(string(result))
}

func place(c results.Change) string {
	if strings.HasPrefix(c.Figure, "slo.") {
		return "the limit"
	}
	return cmp.Or(strings.NewReplacer("batch size", "batch", " requests/s", "/s").Replace(c.At), "sweep")
}

// sides gives both values in one unit.
func sides(c results.Change) (baseline, candidate string) {
	format, unit := figure, " "+c.Unit
	long := func(time *float64) bool { return known(time) && *time >= 1 }
	switch {
	case c.Unit == "share":
		format, unit = percent, "%"
	case c.Unit == "tokens":
		format, unit = oneDecimal, ""
	case strings.HasSuffix(c.Unit, "/s"):
		format, unit = threeDigits, "/s"
	case c.Unit == "s" && !long(c.Baseline) && !long(c.Candidate):
		format, unit = milliseconds, " ms"
	}
	show := func(value *float64) string {
		if !known(value) {
			return dash
		}
		return format(value) + unit
	}
	return show(c.Baseline), show(c.Candidate)
}

// threeDigits keeps a change of one percent visible in a small rate.
func threeDigits(rate *float64) string {
	if *rate > 0 && *rate < 1 {
		return fmt.Sprintf("%.*f", decimals(*rate)+1, *rate)
	}
	return figure(rate)
}

func signed(share float64) string {
	if math.Abs(share) < 0.0005 {
		return "0.0"
	}
	return fmt.Sprintf("%+.1f", 100*share)
}

func shift(c results.Change) string {
	switch {
	case !known(c.Change):
		return dash
	case c.Unit == "share":
		return signed(*c.Change) + " pp"
	}
	return signed(*c.Change) + "%"
}

func interval(c results.Change) string {
	if c.Interval == nil {
		return ""
	}
	if c.Unit == "share" {
		return signed(c.Interval[0]) + " to " + signed(c.Interval[1]) + " pp"
	}
	return signed(c.Interval[0]) + "% to " + signed(c.Interval[1]) + "%"
}

func (v verdict) requirementsTable() *table {
	t := &table{Caption: v.marked("Requirements"), Columns: []column{verbatim("Requirement"), words("Measured"), words("Result")}}
	for _, r := range v.Requirements {
		t.add(r.Result != results.Pass, r.Text, r.Detail, outcome(r.Result))
	}
	return t
}

func (v verdict) differencesTable() *table {
	t := &table{Caption: "What differed between the sides", Columns: []column{words("Setting"), verbatim("Baseline"), verbatim("Candidate")}}
	for _, d := range v.Differences {
		t.add(false, d.Name, d.Baseline, d.Candidate)
	}
	return t
}

func (v verdict) calibrationTable() *table {
	t := &table{Caption: v.marked("Calibration"), Columns: []column{words("For the noisiest gated figure"), numbers("Value", "")}}
	if c := v.Calibration; c != nil {
		needed := "too many"
		if c.RoundsNeeded > 0 {
			needed = fmt.Sprint(c.RoundsNeeded)
		}
		t.add(false, "Noise of one round (standard deviation)", oneDecimal(new(100*c.Noise))+"%")
		t.add(false, "Smallest slowdown that "+plural(v.Rounds, "round")+" catch 95% of the time", oneDecimal(new(100*c.Detectable))+"%")
		t.add(false, "Rounds that catch a slowdown of "+significant(100*c.Slowdown, 4)+"% as often", needed)
	}
	return t
}
