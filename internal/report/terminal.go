package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/servebench/servebench/internal/io/texttable"
	"github.com/servebench/servebench/results"
)

const (
	terminalWidth = 100
	// narrowestColumn is where wrapping a column of words stops helping.
	narrowestColumn = 12
	cellPadding     = 2
)

// renderText leaves sentences unwrapped, so that they can be searched for in a log.
func (o Options) renderText(runs []*run) (string, error) {
	var blocks []string
	addTables := func(tables ...*table) error {
		for _, t := range withRows(tables...) {
			if t.pageOnly {
				continue
			}
			text, err := t.text()
			if err != nil {
				return fmt.Errorf("lay out a table: %w", err)
			}
			blocks = append(blocks, text)
		}
		return nil
	}
	for _, r := range runs {
		points := r.pointTables()
		if o.Slices || r.Outcome == "" {
			points = withRows(append(points, r.slicesTable())...)
		}
		var tables []*table
		if len(runs) == 1 {
			tables = append([]*table{r.stressTable()}, append(points, r.qualityTable())...)
		} else {
			if len(points) > 0 {
				points[0].Caption = r.heading()
			}
			stress, quality := r.stressTable(), r.qualityTable()
			stress.Caption, quality.Caption = stress.Caption+": "+r.name, quality.Caption+": "+r.name
			// A check that passed at once would only lengthen the output.
			stress.pageOnly = !slices.ContainsFunc(r.Stress, func(a results.StressAttempt) bool { return !a.Passed || a.Failed > 0 })
			tables = slices.Concat([]*table{stress}, points, []*table{quality})
		}
		if err := addTables(tables...); err != nil {
			return "", err
		}
		lines := slices.Concat([]string{r.answer(), r.details(), r.costSentence(), r.planSentence()}, r.judgedAgain(), r.problemSentences(), r.diagnosisSentences())
		if len(runs) > 1 && len(points) == 0 {
			lines = append([]string{r.heading()}, lines...)
		}
		blocks = append(blocks, joinPresent("\n", lines...))
		if r.Gate != nil {
			text, err := verdict{r.Gate}.text()
			if err != nil {
				return "", err
			}
			blocks = append(blocks, text)
		}
	}
	if len(runs) > 1 {
		if text := joinPresent("\n", append(caveats(runs), choice(runs))...); text != "" {
			blocks = append(blocks, text)
		}
		if err := addTables(append(apart(runs, comparisonTable), planTables(runs, Crowd)...)...); err != nil {
			return "", err
		}
		if text := planChoice(runs); text != "" {
			blocks = append(blocks, text)
		}
	}
	for _, f := range familiesOf(runs) {
		blocks = append(blocks, f.heading())
		if err := addTables(f.tables()...); err != nil {
			return "", err
		}
		blocks = append(blocks, strings.Join(f.sentences(), "\n"))
	}
	return strings.Join(blocks, "\n\n") + "\n", nil
}

func wrapToTerminal(text string) string { return strings.Join(wrap(text, fitsIn(terminalWidth)), "\n") }

func fitsIn(width int) func(string) bool {
	return func(line string) bool { return twwidth.Width(line) <= width }
}

func (t *table) text() (string, error) {
	var columns []texttable.Column
	rows := make([][]string, len(t.Rows))
	for i, width := range t.terminalWidths() {
		c := t.Columns[i]
		if c.pageOnly {
			continue
		}
		columns = append(columns, texttable.Column{Heading: joinPresent("\n", c.Name, c.Unit), AlignRight: c.Numeric})
		for j, r := range t.Rows {
			lines := wrap(r.Cells[i], fitsIn(width))
			rows[j] = append(rows[j], strings.Join(lines, "\n"))
		}
	}

	lines, err := texttable.Lines(columns, rows)
	return strings.Join(slices.Concat([]string{t.Caption}, lines, t.Notes), "\n"), err
}

// terminalWidths narrows the widest column of words until the table fits.
func (t *table) terminalWidths() []int {
	widths := make([]int, len(t.Columns))
	total := 0
	for i, c := range t.Columns {
		if c.pageOnly {
			continue
		}
		widths[i] = max(twwidth.Width(c.Name), twwidth.Width(c.Unit))
		for _, r := range t.Rows {
			widths[i] = max(widths[i], twwidth.Width(r.Cells[i]))
		}
		total += widths[i] + cellPadding
	}
	for ; total > terminalWidth; total-- {
		widest := -1
		for i, c := range t.Columns {
			if !c.Numeric && widths[i] > narrowestColumn && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}
