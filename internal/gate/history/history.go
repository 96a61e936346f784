// Package history owns the course of stored runs' figures over time: which runs form
// a series, and where a figure stepped or crept. It prints nothing.
package history

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// mostRuns bounds a series, since finding its stretches takes quadratic time.
const mostRuns = 5000

// Options say what to follow.
type Options struct {
	// Metrics names the figures; none means DefaultMetrics.
	Metrics []string
	// Since leaves out earlier runs.
	Since time.Time
	// Differences lists what two runs did not share.
	Differences func(before, after *results.Record) []results.Difference
}

// History is all that a folder of runs shows.
type History struct {
	Series  []Series  `json:"series"`
	LeftOut []LeftOut `json:"left_out"`
}

// LeftOut is a run that is in no series.
type LeftOut struct {
	Run
	Reason string `json:"reason"`
}

// Key is what the runs of a series share.
type Key struct {
	// Scenario, Model and URL have a * for what is new in each run.
	Scenario string `json:"scenario"`
	Variant  string `json:"variant"`
	Model    string `json:"model"`
	URL      string `json:"url,omitempty"`
	Branch   string `json:"branch,omitempty"`
	// GPU has the cards' count where that is known.
	GPU          string `json:"gpu"`
	Replicas     int    `json:"replicas"`
	WorkloadHash string `json:"workload_hash"`
	// Pattern is how the requests were spaced in time, if not by default.
	Pattern   string `json:"pattern,omitempty"`
	Simulated bool   `json:"simulated"`
	// Imported names the other tool that measured the runs.
	Imported string `json:"imported,omitempty"`
}

// Series holds comparable runs, oldest first.
type Series struct {
	Key
	Runs    []Run    `json:"runs"`
	Figures []Figure `json:"figures"`
	// Warnings cast doubt on the figures.
	Warnings []string `json:"warnings,omitempty"`
}

// Run says when and on what a record was measured.
type Run struct {
	// ID is unique in its folder, and RunID everywhere.
	ID    string `json:"id"`
	RunID string `json:"run_id"`
	// Name is the one of them to show.
	Name   string    `json:"-"`
	Path   string    `json:"path"`
	Time   time.Time `json:"time"`
	Commit string    `json:"commit,omitempty"`
	record *results.Record
	// copies are the files that hold the record, Path first.
	copies []string
}

// Analyse sorts records into series and finds the changes in each.
func Analyse(stored []Stored, options Options) (History, error) {
	metrics, err := checkMetrics(options.Metrics)
	if err != nil {
		return History{}, err
	}
	history := History{Series: []Series{}, LeftOut: []LeftOut{}}
	baselines, groups := baselineSides(stored), map[Key][]Run{}
	onlyProposed := !slices.ContainsFunc(stored, func(s Stored) bool { return !isProposed(s.Record) })
	for _, run := range distinctRuns(stored) {
		r := run.record
		switch stage := require.Unfinished(r); {
		case run.Time.Before(options.Since):
		case r.Predicted:
			history.LeftOut = append(history.LeftOut, LeftOut{run, "predicted"})
		case stage != "":
			history.LeftOut = append(history.LeftOut, LeftOut{run, "stopped at " + stage})
		case r.Outcome != results.OutcomePassed && r.Outcome != results.OutcomeModelFailed:
			history.LeftOut = append(history.LeftOut, LeftOut{run, "unfinished"})
		case r.HasPhases():
			history.LeftOut = append(history.LeftOut, LeftOut{run, "with phases, which do not compare"})
		case len(r.Points()) == 0:
			history.LeftOut = append(history.LeftOut, LeftOut{run, "no sweep"})
		case baselines[r]:
			history.LeftOut = append(history.LeftOut, LeftOut{run, "the baseline of a live comparison"})
		case isProposed(r) && !onlyProposed:
			history.LeftOut = append(history.LeftOut, LeftOut{run, "of a pull request; --tag branch=NAME shows those of one"})
		default:
			key := keyOf(r)
			groups[key] = append(groups[key], run)
		}
	}
	groups = divide(groups)
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b Key) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		runs := groups[key]
		for ; len(runs) > mostRuns; runs = runs[1:] {
			history.LeftOut = append(history.LeftOut, LeftOut{runs[0], fmt.Sprintf("before the latest %d of its series", mostRuns)})
		}
		warnings := slices.Concat(warmCacheWarnings(runs), addPercentiles(runs, metrics))
		series := Series{Key: key, Runs: runs, Figures: sharedFigures(runs, metrics), Warnings: warnings}
		nameRuns(runs)
		followAll(series.Figures)
		for _, figure := range series.Figures {
			explain(figure.Changes, runs, options.Differences)
		}
		history.Series = append(history.Series, series)
	}
	return history, nil
}

// warmCacheWarnings gives the latest such run's warning and counts the others, so that a long series takes one line.
func warmCacheWarnings(runs []Run) []string {
	latest, count := "", 0
	for _, run := range runs {
		if warning := run.record.WarmCacheWarning(); warning != "" {
			latest, count = warning, count+1
		}
	}
	if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s The cache was warm in %d of the series' %d runs.", latest, count, len(runs))}
}

// distinctRuns orders the records by time. A committed copy of a run counts once.
func distinctRuns(stored []Stored) (runs []Run) {
	seen := map[string]int{}
	for _, s := range stored {
		r := s.Record
		identity := identityOf(r)
		if points := r.Points(); len(points) > 0 && points[0].LatencyMean != nil {
			identity += fmt.Sprint(*points[0].LatencyMean)
		}
		if i, isCopy := seen[identity]; isCopy {
			runs[i].copies = append(runs[i].copies, s.Path)
			continue
		}
		seen[identity] = len(runs)
		runs = append(runs, Run{ID: r.SubmissionID, RunID: r.ID(), Path: s.Path, Time: r.Timestamp, Commit: r.Environment.Commit, record: r, copies: []string{s.Path}})
	}
	// Within one second, _v10 follows _v9.
	slices.SortStableFunc(runs, func(a, b Run) int {
		return cmp.Or(results.CompareStarts(a.record, b.record), len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID))
	})
	return runs
}

// identityOf is equal for copies of one run.
func identityOf(r *results.Record) string {
	return fmt.Sprint(r.ID(), r.Timestamp.UnixNano(), r.Setup.Scenario, r.ModelRepo, keyOf(r))
}

// nameRuns takes the short ids only if they tell the runs apart, and open them: every fresh job calls its run the same.
func nameRuns(runs []Run) {
	short := map[string]bool{}
	for _, run := range runs {
		if filepath.Base(filepath.Dir(run.Path)) != run.RunID {
			short[run.ID] = true
		}
	}
	for i, run := range runs {
		if runs[i].Name = run.RunID; len(short) == len(runs) {
			runs[i].Name = run.ID
		}
	}
}

func isLiveCandidate(r *results.Record) bool { return r.Gate != nil && r.Gate.Method == "paired" }

// baselineSides finds the runs that measured the old set-up under the new one's commit.
// One without setup.side is named by its candidate's verdict, by an id that is unique in its folder alone.
func baselineSides(stored []Stored) map[*results.Record]bool {
	type side struct{ folder, id, commit string }
	sideOf := func(s Stored, id string) side {
		folder := filepath.Dir(s.Path)
		if filepath.Base(s.Path) == runpath.Record {
			folder = filepath.Dir(folder)
		}
		return side{folder, id, s.Record.Environment.Commit}
	}
	named := map[side]bool{}
	for _, s := range stored {
		if isLiveCandidate(s.Record) && s.Record.Setup.Side == "" {
			named[sideOf(s, s.Record.Gate.Baseline)] = true
		}
	}
	identities, sides := map[string]bool{}, map[*results.Record]bool{}
	for _, s := range stored {
		if named[sideOf(s, s.Record.SubmissionID)] {
			identities[identityOf(s.Record)] = true
		}
	}
	for _, s := range stored {
		sides[s.Record] = s.Record.Setup.Incidental() || identities[identityOf(s.Record)]
	}
	return sides
}
