package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

// exampleRunes is how much of a server's error a sentence quotes.
const exampleRunes = 200

// answer is the run's result in one sentence.
func (r *run) answer() string {
	slo := r.SLO
	within := "within " + exact(slo.Limit) + " s" + r.where()
	var text string
	switch {
	case len(r.Latencies) == 0:
		text = r.withoutSweep()
	case known(slo.Throughput):
		text = fmt.Sprintf("serves %s requests/s %s", figure(slo.Throughput), within)
		if known(slo.BatchSize) {
			text += ", at batch size " + oneDecimal(slo.BatchSize)
		}
		if slo.Interval != nil {
			text += " (95% interval: " + r.interval() + " requests/s)"
		}
	case known(slo.AtLeast):
		text = fmt.Sprintf("serves at least %s requests/s %s: every valid point was within the limit", figure(slo.AtLeast), within)
	default:
		text = joinPresent(": ", "has no throughput figure "+within, clean(slo.Reason))
	}
	return r.marked(sentence(r.subject() + " " + text))
}

func (r *run) withoutSweep() string {
	if len(r.Stress) == 0 {
		return "was not measured" + r.where()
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
	if r.SLO.Interval == nil || !known(r.SLO.Throughput) {
		return dash
	}
	return figure(&r.SLO.Interval[0]) + " to " + figure(&r.SLO.Interval[1])
}

// rate is the answer as a bare figure.
func (r *run) rate() string {
	if !known(r.SLO.Throughput) && known(r.SLO.AtLeast) {
		return "at least " + figure(r.SLO.AtLeast)
	}
	return figure(r.SLO.Throughput)
}

// problem is something that went wrong: in a few words for a table, and as a
// sentence unless the answer says it already.
type problem struct{ brief, sentence string }

// problems lists what the reader must know beside the answer, gravest first.
func (r *run) problems() []problem {
	var found []problem
	if r.interrupted() {
		found = append(found, problem{"interrupted", "The run was interrupted; only what had finished is shown."})
	}
	if r.failedStress() {
		p := problem{brief: "stress check failed"}
		if len(r.Latencies) > 0 {
			p.sentence = sentence("The stress check failed: " + r.stressFailures())
		}
		found = append(found, p)
	}
	for _, stage := range r.Stages {
		name := clean(stage.Name)
		switch {
		case stage.Status == results.StageFailed && stage.Name == "stress" && r.failedStress() && r.Outcome == results.OutcomeModelFailed:
			// Said above.
		case stage.Status == results.StageFailed:
			// Further lines, such as a server's last ones, are in the table of stages.
			reason, _, _ := strings.Cut(stage.Reason, "\n")
			found = append(found, problem{name + " failed", sentence(joinPresent(": ", "The "+name+" stage failed", clean(strings.TrimSuffix(reason, ":"))))})
		case stage.Status == results.StageRunning && r.Outcome == "":
			found = append(found, problem{"unfinished", "The " + name + " stage has not ended: the run is still going, or was killed."})
		}
	}
	var invalid []string
	for _, p := range r.Latencies {
		if !p.Valid {
			invalid = append(invalid, strconv.Itoa(p.BatchSize))
		}
	}
	if len(invalid) > 0 {
		count := plural(len(invalid), "invalid point")
		found = append(found, problem{count, "The answer leaves out " + count + ", at batch size " + joinPresent(", ", invalid...) + "."})
	}
	if len(found) == 0 && (r.Status == results.Failed || r.Outcome != "" && r.Outcome != results.OutcomePassed) {
		outcome := clean(cmp.Or(string(r.Outcome), string(r.Status)))
		found = append(found, problem{"did not pass", "The run did not pass: its outcome is " + outcome + "."})
	}
	return found
}

func (r *run) interrupted() bool {
	return r.Outcome == results.OutcomeInterrupted ||
		slices.ContainsFunc(r.Stages, func(s results.Stage) bool { return s.Status == results.StageInterrupted })
}

func (r *run) problemSentences() []string {
	var sentences []string
	for _, p := range r.problems() {
		if p.sentence != "" {
			sentences = append(sentences, r.marked(p.sentence))
		}
	}
	return sentences
}
