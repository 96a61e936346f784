package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/gate/history"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

func trendsOf(found history.History) (trends []report.Trend) {
	for _, series := range found.Series {
		for _, f := range series.Figures {
			trend := report.Trend{Series: seriesTitle(series.Key), Title: f.Name + " at " + f.At, Axis: f.Name + " (" + string(results.Figure(f.Name).Metric().Unit) + ")", Finding: finding(f)}
			for i, run := range series.Runs {
				trend.Runs = append(trend.Runs, report.TrendRun{
					Tick: cmp.Or(shortCommit(run.Commit), run.Time.UTC().Format(time.DateOnly)), Name: runName(run),
					Value: f.Values[i], Level: f.Level(i), Outlier: slices.Contains(f.Outliers, i),
					Step: slices.ContainsFunc(f.Stretches, func(s history.Stretch) bool { return s.First == i }),
				})
			}
			trends = append(trends, trend)
		}
	}
	return trends
}

func finding(f history.Figure) string {
	switch {
	case len(f.Stretches) == 0:
		return "Too few runs to look for changes."
	case f.Worse && f.AgainstBest != nil:
		return "The latest level is worse than the best: " + estimateText(*f.AgainstBest, 1) + "."
	case len(f.Changes) == 0:
		return "No change beyond noise."
	}
	return "The latest level is not measurably worse than any before it."
}
