package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// comparisonTable is the terminal's narrow leaderboard, with the runs in the order given.
func comparisonTable(runs []*run) *table {
	t := &table{
		Caption: markedAll(runs, "Throughput within the limits"),
		Columns: []column{
			words("Run"), numbers("Throughput", "requests/s"), numbers("95% interval", "requests/s"),
			words("Load"), words("Limits"), words("Result"),
		},
	}
	for _, r := range runs {
		limits := dash
		if len(r.Points()) > 0 {
			limits = r.limitList()
		}
		t.add(len(r.problems()) > 0, r.name, r.rate(), r.interval(), r.briefLoad(), limits, r.briefResult())
	}
	t.allowForPhases(runs)
	return t
}

// allowForPhases keeps a table of throughputs from ranking runs that have none.
func (t *table) allowForPhases(runs []*run) {
	switch {
	case !slices.ContainsFunc(runs, (*run).HasPhases):
	case differ(runs, (*run).HasPhases):
		t.Notes = append(t.Notes, "A run with phases seeks no throughput, and so is not ranked.")
	default:
		t.Caption = markedAll(runs, "Runs with phases")
		t.dropEmptyColumns(1)
	}
}

func (r *run) briefLoad() string {
	bound := map[results.Figure]string{results.BoundByFailures: " (cap)", results.BoundByPeak: " (peak)"}[r.SLO.Binding]
	switch {
	case r.answered() && r.sessions():
		return plural(int(r.SLO.Load()), "session") + bound
	case r.answered() && known(r.SLO.BatchSize):
		return "batch " + oneDecimal(r.SLO.BatchSize) + bound
	case r.answered() && known(r.SLO.Rate):
		return "rate " + figure(r.SLO.Rate) + bound
	}
	return strings.TrimSuffix(r.loadKind(), " arrivals")
}

func (r *run) briefResult() string {
	switch problems := r.problems(); {
	case len(problems) > 0:
		return problems[0].brief + wordIf(len(problems) > 1, r.ifUnsteady())
	case len(r.Points()) == 0:
		return "no sweep"
	case r.HasPhases():
		return r.phasesVerdict()
	case !r.holdsRate():
		return r.replayVerdict()
	case r.rate() == dash:
		return "no answer"
	case len(r.Warnings) > 0:
		return plural(len(r.Warnings), "warning")
	}
	return "ok"
}

// caveats says why the runs' figures cannot be compared as they stand.
func caveats(runs []*run) []string {
	runs = apartFromPredictions(runs)
	var found []string
	measuredNothing := func(r *run) bool { return len(r.Points())+len(r.Stress) == 0 }
	if differ(slices.DeleteFunc(slices.Clone(runs), measuredNothing), func(r *run) bool { return r.Simulated }) {
		found = append(found, "Simulated and measured runs are mixed here; choose hardware by the measured ones.")
	}
	if differ(slices.DeleteFunc(slices.Clone(runs), measuredNothing), (*run).tool) {
		found = append(found, "These runs were measured by different tools, which count throughput differently; use one tool to compare them closely.")
	}
	swept := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return len(r.Points()) == 0 || r.HasPhases() })
	if differ(swept, (*run).limitPhrase) {
		found = append(found, "These runs have different latency limits; use the same limits to compare their throughput.")
	}
	if differ(swept, (*run).loadKind) {
		found = append(found, "These runs send their requests in different patterns, which queue differently; use one pattern to compare them.")
	}
	if differ(swept, (*run).warmCache) {
		found = append(found, "A warm prefix cache flatters only some of these runs; measure them alike to compare them.")
	}
	if differ(runs, (*run).requestShape) {
		found = append(found, "These runs differ in prompts, token limits or best_of; use one workload to compare them.")
	}
	return found
}

func (r *run) requestShape() string {
	if len(r.Mix) > 0 {
		return r.Environment.WorkloadHash
	}
	w := r.Workload
	// Only a run's settings have these. A schedule's speed is its load, but that of sessions changes what one session is.
	further := []string{wordIf(w.Sessions > 0, r.Load["workload.trace_speed"])}
	for _, key := range []string{"lengths", "prefixes", "trace_scale", "trace_max_idle", "images", "image_size", "tools", "tool_choice", "response_format"} {
		further = append(further, r.Load["workload."+key])
	}
	return fmt.Sprintln(further, r.MaxInputTokens, r.MaxOutputTokens, w.Inputs, cmp.Or(r.BestOf, 1), w.Source, w.Output,
		w.InputSpread, w.OutputSpread, w.SharedPrefix, cmp.Or(w.Turns, 1), w.ThinkTime, w.ReusePrompts)
}
