package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

func (r *run) stressTable() *table {
	percentiles := []string{"5", "50", "90", "95", "99"}
	t := r.newTable("Stress check", numbers("Attempt", ""), words("Result"), numbers("Failed", "requests"), numbers("Mean", "s"))
	for _, p := range percentiles {
		t.Columns = append(t.Columns, numbers("p"+p, "s"))
	}
	for i, attempt := range r.Stress {
		cells := []string{strconv.Itoa(i + 1), resultOf(attempt), failedOf(attempt.Failed, attempt.Requests), figure(attempt.Mean)}
		for _, p := range percentiles {
			if seconds, measured := attempt.Percentiles[p]; measured {
				cells = append(cells, figure(&seconds))
			} else {
				cells = append(cells, dash)
			}
		}
		t.add(!attempt.Passed, cells...)
	}
	if slices.ContainsFunc(r.Stress, func(a results.StressAttempt) bool { return a.Failed > 0 }) {
		t.Notes = []string{"Failed requests count in these figures, at the time they took."}
	}
	return t
}

func failedOf(failed, requests int) string {
	if requests == 0 {
		return dash
	}
	return fmt.Sprintf("%d of %d", failed, requests)
}

func (r *run) errorsTable() *table {
	counts := map[results.ErrorClass]int{}
	places := map[results.ErrorClass][]string{}
	examples := map[results.ErrorClass]string{}
	tally := func(place string, errors map[results.ErrorClass]int, messages map[results.ErrorClass]string) {
		for class, n := range errors {
			counts[class] += n
			places[class] = append(places[class], fmt.Sprintf("%d %s", n, place))
			if examples[class] == "" {
				examples[class] = messages[class]
			}
		}
	}
	for i, attempt := range r.Stress {
		tally(fmt.Sprintf("in stress attempt %d", i+1), attempt.Errors, attempt.ErrorExamples)
	}
	points := r.allPoints()
	if len(r.Phases) > 0 {
		points = r.Phases
	}
	for _, p := range points {
		tally(during(p), p.Errors, p.ErrorExamples)
	}

	t := r.newTable("Errors by class", words("Class"), numbers("Requests", ""), words("Where"), words("Example"))
	for _, class := range slices.Sorted(maps.Keys(counts)) {
		t.add(false, string(class), strconv.Itoa(counts[class]), strings.Join(places[class], ", "), examples[class])
	}
	return t
}

func (r *run) stagesTable() *table {
	t := r.newTable("Stages", words("Stage"), words("Status"), numbers("Time", "s"), words("Reason"))
	for _, stage := range r.Stages {
		status := string(stage.Status)
		if stage.Attempts > 1 {
			status += fmt.Sprintf(" after %d attempts", stage.Attempts)
		}
		bad := stage.Status == results.StageFailed || stage.Status == results.StageInterrupted
		t.add(bad, stage.Name, status, figure(stage.Seconds), stage.Reason)
	}
	return t
}
