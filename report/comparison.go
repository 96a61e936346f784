package report

import (
	"cmp"
	"fmt"
)

// comparisonTable has one row for each run, in the order given.
func comparisonTable(runs []*run) *table {
	t := &table{
		Caption: markedAll(runs, "Throughput within the latency limit"),
		Columns: []column{
			words("Run"), numbers("Throughput", "requests/s"), numbers("95% interval", "requests/s"),
			numbers("Limit", "s"), numbers("Batch", "size"), words("Result"),
		},
	}
	for _, r := range runs {
		problems := r.problems()
		result := "ok"
		switch {
		case len(problems) > 0:
			result = problems[0].brief
		case len(r.Latencies) == 0:
			result = "no sweep"
		case r.rate() == dash:
			result = "no answer"
		case len(r.Warnings) > 0:
			result = plural(len(r.Warnings), "warning")
		}
		t.add(len(problems) > 0, r.label, r.rate(), r.interval(), exact(r.SLO.Limit), oneDecimal(r.SLO.BatchSize), result)
	}
	return t
}

// caveats says why the runs' figures cannot be compared as they stand.
func caveats(runs []*run) []string {
	var found []string
	if differ(runs, func(r *run) bool { return r.Simulated }) {
		found = append(found, "Simulated and measured runs are mixed here; choose hardware by the measured ones.")
	}
	if differ(runs, (*run).limit) {
		found = append(found, "These runs have different latency limits; use one limit to compare their throughput.")
	}
	if differ(runs, (*run).requestShape) {
		found = append(found, "These runs differ in prompts, token limits or best_of; use one workload to compare them.")
	}
	return found
}

func (r *run) requestShape() string {
	return fmt.Sprint(r.MaxInputTokens, r.MaxOutputTokens, cmp.Or(r.BestOf, 1), r.Workload.Source, r.Workload.Output)
}
