package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/servebench/servebench/internal/gate/history"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

func findingsOf(found history.History) (all []report.Findings) {
	for _, series := range found.Series {
		header, rows := runTable(series)
		own := report.Findings{
			Series: seriesTitle(series.Key), Conclusion: conclusion(series), Result: results.NoBaseline,
			Changes: changesOf(series), Runs: append([][]string{header}, rows...), Warnings: series.Warnings,
		}
		if isJudged(series) {
			own.Result, own.Levels = results.Pass, append([][]string{levelHeader}, levelRows(series)...)
		}
		for _, f := range series.Figures {
			result := results.Pass
			if f.Worse {
				result, own.Result = results.Fail, results.Fail
			} else if len(f.Stretches) == 0 {
				result = results.NoBaseline
			}
			own.Figures = append(own.Figures, report.FoundLevel{Name: figureLabel(f), Result: result, Detail: finding(f)})
		}
		all = append(all, own)
	}
	return all
}

// changesOf tells once of the figures that changed at the same runs.
func changesOf(series history.Series) (changes []report.FoundChange) {
	type place struct {
		to, from int
		kind     string
	}
	figures, widest := map[place][]string{}, map[place]history.Change{}
	for _, f := range series.Figures {
		for _, change := range f.Changes {
			at, direction := place{change.To, change.From, change.Kind}, "better"
			if change.Worse {
				direction = "worse"
			}
			figures[at] = append(figures[at], fmt.Sprintf("%s %s, %s", figureLabel(f), estimateText(change.Estimate, 1), direction))
			if other := widest[at].Around; change.Around[1]-change.Around[0] > other[1]-other[0] {
				widest[at] = change
			}
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(figures), func(a, b place) int { return cmp.Or(a.to-b.to, a.from-b.from, cmp.Compare(a.kind, b.kind)) }) {
		change := widest[at]
		before, after := series.Runs[change.Around[0]], series.Runs[change.Around[1]]
		found := report.FoundChange{
			Title: fmt.Sprintf("%s from %s to %s", map[string]string{"step": "Step", "creep": "Creep"}[at.kind], runName(series.Runs[at.from]), runName(series.Runs[at.to])),
			Lines: figures[at],
		}
		if change.Around != [2]int{at.from, at.to} {
			found.Lines = append(found.Lines, fmt.Sprintf("noise may have moved it, so what follows is from %s to %s", before.Name, after.Name))
		}
		found.Lines = append(found.Lines, setUpLines(change)...)
		if change.Commits != "" {
			found.Commits = shortCommit(before.Commit) + ".." + shortCommit(after.Commit)
		} else if before.Commit != "" && after.Commit != "" {
			found.Lines = append(found.Lines, "the commit did not change")
		}
		changes = append(changes, found)
	}
	return changes
}

func setUpLines(change history.Change) (lines []string) {
	for _, d := range change.Differences {
		lines = append(lines, fmt.Sprintf("%s: %s -> %s", d.Name, d.Baseline, d.Candidate))
	}
	switch {
	case len(lines) > 0:
		return lines
	case change.NoScenario:
		return []string{"the records show the same set-up, but a run has no scenario.yaml to compare"}
	}
	return []string{"the recorded set-up did not differ"}
}
