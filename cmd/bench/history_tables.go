package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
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
			_ = console.Table(out, []string{"Figure", "Latest level", "Noise", "Trend a run (95%)", "Against the best level (95%)"}, levelRows(series))
		}
		fmt.Fprintln(out)
		for _, line := range append(changeLines(series), conclusion(series)) {
			fmt.Fprintln(out, console.Line(line))
		}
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
		row := []string{run.Time.UTC().Format("2006-01-02 15:04"), cmp.Or(shortCommit(run.Commit), "-"), run.ID}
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
		rows = append(rows, []string{figureLabel(f), figureValue(f, latest.To), fmt.Sprintf("%.1f%%", 100*f.Noise), estimateText(latest.Trend, 2), against})
	}
	return rows
}

// changeLines tells once of the figures that changed at the same runs.
func changeLines(series history.Series) (lines []string) {
	type place struct {
		to, from int
		kind     string
	}
	figures, differed := map[place][]string{}, map[place][]string{}
	for _, f := range series.Figures {
		for _, change := range f.Changes {
			at, direction := place{change.To, change.From, change.Kind}, "better"
			if change.Worse {
				direction = "worse"
			}
			figures[at] = append(figures[at], fmt.Sprintf("  %s %s, %s", figureLabel(f), estimateText(change.Estimate, 1), direction))
			for _, d := range change.Differences {
				if line := fmt.Sprintf("  %s: %s -> %s", d.Name, d.Baseline, d.Candidate); !slices.Contains(differed[at], line) {
					differed[at] = append(differed[at], line)
				}
			}
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(figures), func(a, b place) int { return cmp.Or(a.to-b.to, a.from-b.from) }) {
		title := fmt.Sprintf("%s from %s to %s", map[string]string{"step": "Step", "creep": "Creep"}[at.kind], runName(series.Runs[at.from]), runName(series.Runs[at.to]))
		if len(differed[at]) == 0 {
			differed[at] = []string{"  the recorded set-up did not differ"}
		}
		lines = slices.Concat(lines, []string{title}, figures[at], differed[at])
	}
	return lines
}

func runName(run history.Run) string {
	return fmt.Sprintf("%s (%s)", run.ID, strings.TrimSpace(run.Time.UTC().Format("2006-01-02")+" "+shortCommit(run.Commit)))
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
		text += " The latest run is an outlier; it takes three in a row to count as a change."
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
