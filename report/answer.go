package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/servebench/servebench/results"
)

// exampleRunes is how much of a server's error a sentence quotes.
const exampleRunes = 200

// answer is the run's result in one sentence.
func (r *run) answer() string {
	within := "within " + r.limitPhrase() + r.where()
	var text string
	switch {
	case len(r.Points()) == 0:
		text = r.withoutSweep()
	case r.arrival() == arrivalTrace:
		text = r.replayAnswer()
	case r.arrival() == arrivalRamp:
		text = r.rampAnswer()
	case r.answered():
		text = "serves " + r.rate() + " requests/s " + within + r.atLoad()
		if r.SLO.Interval != nil {
			text += " (95% interval: " + r.interval() + " requests/s)"
		}
	case r.bounded():
		text = joinPresent(": ", "serves "+r.rate()+" requests/s "+within, r.reason())
	default:
		text = joinPresent(": ", "has no throughput figure "+within, r.reason())
	}
	return r.marked(sentence(r.subject() + " " + text))
}

// answered is true where the points reach a limit.
func (r *run) answered() bool { return r.steady() && known(r.SLO.Throughput) }

// bounded is true where they stay within the limits, and so give only an "at least".
func (r *run) bounded() bool { return r.steady() && !r.answered() && known(r.SLO.AtLeast) }

// atLoad is the phrase ", at batch size 5.0", or nothing.
func (r *run) atLoad() string {
	switch {
	case r.answered() && known(r.SLO.BatchSize):
		return ", at batch size " + oneDecimal(r.SLO.BatchSize)
	case r.answered() && known(r.SLO.Rate) && r.Workload.Turns > 1:
		return ", with " + r.loadKind() + " at " + figure(r.SLO.Rate) + " conversations/s"
	case r.answered() && known(r.SLO.Rate):
		return ", with " + r.loadKind() + " at " + figure(r.SLO.Rate) + " requests/s"
	}
	return ""
}

func (r *run) withoutSweep() string {
	if len(r.Stress) == 0 {
		return cmp.Or(r.qualityAnswer(), "was not measured"+r.where())
	}
	if r.failedStress() {
		return "failed the stress check" + r.where() + ": " + r.stressFailures()
	}
	last := r.Stress[len(r.Stress)-1]
	if !last.Passed {
		return "did not finish the stress check" + r.where()
	}
	text := "passed the stress check" + r.where()
	if len(r.Stress) > 1 {
		text += fmt.Sprintf(" at attempt %d", len(r.Stress))
	}
	text += fmt.Sprintf(": %d of %s failed", last.Failed, plural(last.Requests, "request"))
	if known(last.Mean) {
		text += ", and the mean latency was " + figure(last.Mean) + " s"
	}
	return text
}

// failedStress is false for a check that was interrupted, which is no verdict on the model.
func (r *run) failedStress() bool {
	return len(r.Stress) > 0 && !r.Stress[len(r.Stress)-1].Passed && !r.interrupted()
}

// stressFailures describes the last attempt by its commonest error.
func (r *run) stressFailures() string {
	last := r.Stress[len(r.Stress)-1]
	text := fmt.Sprintf("%d of %s failed", last.Failed, plural(last.Requests, "request"))
	if len(r.Stress) > 1 {
		text += fmt.Sprintf(" in the last of %d attempts", len(r.Stress))
	}
	if len(last.Errors) > 0 {
		class := slices.MaxFunc(slices.Sorted(maps.Keys(last.Errors)), func(a, b results.ErrorClass) int {
			return cmp.Compare(last.Errors[a], last.Errors[b])
		})
		text += " (" + clean(joinPresent(": ", string(class), clip(last.ErrorExamples[class], exampleRunes))) + ")"
	}
	return text
}

func (r *run) interval() string {
	if r.SLO.Interval == nil || !r.answered() {
		return dash
	}
	return intervalText(r.SLO.Interval[0], r.SLO.Interval[1])
}

// rate is the answer as a bare figure.
func (r *run) rate() string {
	switch {
	case r.answered():
		return figure(r.SLO.Throughput)
	case r.bounded():
		return "at least " + figure(r.SLO.AtLeast)
	}
	return dash
}
