package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/gate/history"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/results"
)

const (
	historyColumns = 5
	// A series of up to historyRows is shown whole; a longer one keeps its latest historyTail.
	historyRows = 15
	historyTail = 5
)

var levelHeader = []string{"Figure", "Latest level", "Noise", "Trend a run (95%)", "Against the best level (95%)"}

func printHistory(to io.Writer, found history.History) error {
	out := bufio.NewWriter(to) // Flush reports any failed write
	for i, series := range found.Series {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "%s\n\n", seriesTitle(series.Key))
		header, rows := runTable(series)
		_ = console.Table(out, header, rows)
		if isJudged(series) {
			fmt.Fprintln(out)
			_ = console.Table(out, levelHeader, levelRows(series))
		}
		fmt.Fprintln(out)
		for _, change := range changesOf(series) {
			for _, line := range change.Text() {
				fmt.Fprintln(out, console.Line(line))
			}
		}
		fmt.Fprintln(out, conclusion(series))
	}
	return out.Flush()
}

func isJudged(series history.Series) bool {
	return slices.ContainsFunc(series.Figures, func(f history.Figure) bool { return len(f.Stretches) > 0 })
}

// columnsOf falls back on each metric's lowest and highest load where all would not fit.
func columnsOf(figures []history.Figure) (shown []history.Figure) {
	for i, f := range figures {
		if len(figures) <= historyColumns || i == 0 || i == len(figures)-1 || figures[i-1].Name != f.Name || figures[i+1].Name != f.Name {
			shown = append(shown, f)
		}
	}
	return shown
}

func runTable(series history.Series) (header []string, rows [][]string) {
	header = []string{"Started (UTC)", "Commit", "Run"}
	columns := columnsOf(series.Figures)
	for _, f := range columns {
		header = append(header, figureLabel(f))
	}
	marks := map[int]string{}
	shown := map[int]bool{0: true}
	for _, f := range series.Figures {
		for _, change := range f.Changes {
			shown[change.From], shown[change.To] = true, true
			marks[change.To] = cmp.Or(marks[change.To], map[string]string{"step": "<- step", "creep": "<- creep up to here"}[change.Kind])
		}
	}
	hidden := 0
	for i, run := range series.Runs {
		if !shown[i] && len(series.Runs) > historyRows && i < len(series.Runs)-historyTail {
			hidden++
			continue
		}
		if hidden > 0 {
			rows, hidden = append(rows, append([]string{fmt.Sprintf("... %d more", hidden)}, make([]string, len(header))...)), 0
		}
		row := []string{run.Time.UTC().Format("2006-01-02 15:04"), cmp.Or(shortCommit(run.Commit), "-"), run.Name}
		for _, f := range columns {
			switch value := f.Values[i]; {
			case value == nil:
				row = append(row, "-")
			case slices.Contains(f.Outliers, i):
				row = append(row, figureValue(f, *value)+" (outlier)")
			default:
				row = append(row, figureValue(f, *value))
			}
		}
		rows = append(rows, append(row, marks[i]))
	}
	return append(header, ""), rows
}

func levelRows(series history.Series) (rows [][]string) {
	for _, f := range series.Figures {
		if len(f.Stretches) == 0 {
			rows = append(rows, []string{figureLabel(f), "too few runs", "-", "-", "-"})
			continue
		}
		latest, against := f.Stretches[len(f.Stretches)-1], "-"
		if f.AgainstBest != nil {
			against = estimateText(*f.AgainstBest, 1)
		}
		if f.Worse {
			against += " worse"
		}
		trend := "-"
		if latest.Trend != (history.Estimate{}) {
			trend = estimateText(latest.Trend, 2)
		}
		rows = append(rows, []string{figureLabel(f), figureValue(f, latest.To), fmt.Sprintf("%.1f%%", 100*f.Noise), trend, against})
	}
	return rows
}

func runName(run history.Run) string {
	return fmt.Sprintf("%s (%s)", run.Name, strings.TrimSpace(run.Time.UTC().Format("2006-01-02")+" "+shortCommit(run.Commit)))
}

func conclusion(series history.Series) string {
	last := len(series.Runs) - 1
	some := func(test func(history.Figure) bool) bool { return slices.ContainsFunc(series.Figures, test) }
	text := "The latest level is not measurably worse than any before it."
	switch {
	case !isJudged(series):
		return fmt.Sprintf("It takes %d runs with a figure to look for changes.", history.LeastRuns)
	case some(func(f history.Figure) bool { return f.Worse }):
		text = "The latest level is worse than an earlier one."
	case !some(func(f history.Figure) bool { return len(f.Changes) > 0 }):
		text = fmt.Sprintf("No change beyond noise in %d runs.", len(series.Runs))
	}
	if some(func(f history.Figure) bool { return slices.Contains(f.Outliers, last) }) {
		text += " The latest run is an outlier, and not far enough out to count as a step yet."
	}
	if some(func(f history.Figure) bool { return len(f.Changes) > 0 && f.Changes[len(f.Changes)-1].Unconfirmed }) {
		text += " The last step is new, and is withdrawn if the next run is back at the old level."
	}
	if !some(func(f history.Figure) bool { return f.Values[last] != nil }) {
		text += " The latest run has none of these figures."
	}
	return text
}

func figureLabel(f history.Figure) string {
	return f.Name + "@" + strings.TrimPrefix(f.At, "batch size ")
}

func figureValue(f history.Figure, value float64) string {
	unit := " " + string(results.Figure(f.Name).Metric().Unit)
	if f.HigherIsBetter {
		unit = "/s"
	} else if unit == " s" && value < 1 {
		value, unit = 1000*value, " ms"
	}
	if value >= 999.5 {
		return fmt.Sprintf("%.0f%s", value, unit)
	}
	return fmt.Sprintf("%#.4g%s", value, unit)
}

func estimateText(e history.Estimate, decimals int) string {
	return fmt.Sprintf("%+.*f%% (%+.*f to %+.*f)", decimals, 100*e.Change, decimals, 100*e.Interval[0], decimals, 100*e.Interval[1])
}

var fullCommit = regexp.MustCompile(`^[0-9a-f]{40,}$`)

// shortCommit leaves a tag or any other name whole.
func shortCommit(commit string) string {
	if fullCommit.MatchString(commit) {
		return commit[:8]
	}
	return commit
}
