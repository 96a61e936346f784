package report

import (
	"io"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// Findings are what a history shows of one series. A Result in it is results.NoBaseline where the runs are too few.
type Findings struct {
	Series, Conclusion string
	Result             results.Result
	Changes            []FoundChange
	Figures            []FoundLevel
	// Levels and Runs are tables, whose first row is the heading.
	Levels, Runs [][]string
	Warnings     []string
}

// FoundChange is a step or creep. Commits is a range for git, or empty.
type FoundChange struct {
	Title, Commits string
	Lines          []string
}

// FoundLevel says whether a figure is worse than it was.
type FoundLevel struct {
	Name, Detail string
	Result       results.Result
}

// Text is the change as a terminal shows it.
func (c FoundChange) Text() []string {
	lines := []string{c.Title}
	for _, line := range c.Lines {
		lines = append(lines, "  "+line)
	}
	if c.Commits != "" {
		lines = append(lines, "  commits: "+c.Commits)
	}
	return lines
}

// FindingsMarkdown writes a history in the Markdown of GitHub and GitLab, what is worse first.
func FindingsMarkdown(w io.Writer, all ...Findings) error {
	var worse, others []string
	for _, f := range all {
		if f.Result == results.Fail {
			worse = append(worse, f.markdown()...)
		} else {
			others = append(others, f.markdown()...)
		}
	}
	_, err := io.WriteString(w, strings.Join(append(worse, others...), "\n\n")+"\n")
	return err
}

func (f Findings) markdown() []string {
	sign := signs[verdict{&results.Verdict{Result: f.Result}}.word()]
	blocks := []string{"### " + sign + " " + joinPresent(": ", "Performance history", escapeMarkdown(f.Series)), escapeMarkdown(f.Conclusion)}
	for _, change := range f.Changes {
		blocks = append(blocks, markdownList(escapeMarkdown(change.Title), change.Lines)...)
		// Only code can be copied into a shell, since escaped text has invisible characters.
		if commits := clean(change.Commits); strings.Contains(commits, "`") {
			blocks = append(blocks, "Commits: "+escapeInline(commits))
		} else if commits != "" {
			blocks = append(blocks, "Commits: `"+commits+"`")
		}
	}
	return slices.Concat(blocks, markdownTables(withRows(plainTable("Levels", f.Levels), plainTable("Runs", f.Runs))), markdownList("Warnings", f.Warnings))
}

func plainTable(caption string, rows [][]string) *table {
	t := &table{Caption: caption}
	if len(rows) == 0 {
		return t
	}
	for _, name := range rows[0] {
		t.Columns = append(t.Columns, words(clean(name)))
	}
	for _, cells := range rows[1:] {
		t.add(false, slices.Clone(cells)...)
	}
	t.dropEmptyColumns(1)
	return t
}

// FindingsJUnit writes a test suite for each series, with a case for the series itself and one for each figure.
func FindingsJUnit(w io.Writer, all ...Findings) error {
	var suites []junitSuite
	for _, f := range all {
		class := joinPresent(": ", "servebench history", clean(f.Series))
		whole := newJUnitCase(class, "history", f.Result, "", clean(f.Conclusion))
		var lines []string
		for _, change := range f.Changes {
			lines = append(lines, change.Text()...)
		}
		for _, warning := range f.Warnings {
			lines = append(lines, "warning: "+warning)
		}
		details := &whole.Output
		if whole.Failure != nil {
			details = &whole.Failure.Text
		}
		for _, line := range lines {
			*details = joinPresent("\n", *details, clean(line))
		}
		suite := junitSuite{Name: class, Cases: []junitCase{whole}}
		for _, figure := range f.Figures {
			suite.Cases = append(suite.Cases, newJUnitCase(class, figure.Name, figure.Result, "", clean(figure.Detail)))
		}
		suites = append(suites, suite)
	}
	return writeJUnit(w, suites)
}
