package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
)

// exampleRunes is how much of a server's error a sentence quotes.
const exampleRunes = 200

// answer is the run's result in one sentence.
func (r *run) answer() string {
	within := "within " + r.limitPhrase() + r.where()
	var text string
	switch {
	case r.Predicted:
		text = r.predictedAnswer()
	case r.HasPhases() && (len(r.rows())+len(r.Slices) > 0):
		text = r.phasesAnswer()
	case len(r.Points()) == 0 && len(r.Slices) > 0:
		text = "has not finished a point" + r.where()
	case len(r.Points()) == 0:
		text = r.withoutSweep()
	case r.arrival() == arrivalTrace:
		text = r.replayAnswer()
	case r.arrival() == arrivalRamp:
		text = r.rampAnswer()
	case r.sessions() && (r.answered() || r.bounded()):
		text = r.sessionsAnswer(within)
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
	return r.marked(joinPresent(" ", sentence(r.subject()+" "+text+wordIf(r.unsteady(), ", but the server was unsteady, so that may not hold")), r.inputRate()))
}

// inputRate is the answer in texts, where each request embeds or ranks several.
func (r *run) inputRate() string {
	if r.Workload.Inputs < 2 || r.throughput() == nil {
		return ""
	}
	return "That is " + wordIf(r.bounded(), "at least ") + figure(new(*r.throughput()*float64(r.Workload.Inputs))) + " inputs/s."
}

// sessionsAnswer leads with the number of sessions, of which only whole ones count.
func (r *run) sessionsAnswer(within string) string {
	count := func(sessions float64) string { return plural(int(sessions), "concurrent session") }
	if r.bounded() {
		most := 0.0
		for _, p := range pointsWhere(r.Points(), isValid) {
			most = max(most, p.Load())
		}
		return joinPresent(": ", "serves at least "+count(most)+" "+within+", and "+r.rate()+" requests/s", r.reason())
	}
	text := "serves " + count(r.SLO.Load()) + " " + within
	if low, high := r.SLO.LoadAtLeast, r.SLO.LoadAtMost; known(low) && known(high) {
		text += fmt.Sprintf(" (95%% interval: %.0f to %.0f)", math.Floor(*low), math.Floor(*high))
	}
	return text + ", and up to " + r.rate() + " requests/s"
}

// unsteady is true where the run has a figure, and the server's speed changed while it was measured.
func (r *run) unsteady() bool { return r.rate() != dash && r.SLO.Steady != nil && !*r.SLO.Steady }

// ifUnsteady follows the figure wherever that stands without its sentence.
func (r *run) ifUnsteady() string { return wordIf(r.unsteady(), " (unsteady)") }

// answered is true where the points reach a limit, a cap or a peak.
func (r *run) answered() bool { return r.holdsRate() && known(r.SLO.Throughput) }

// bounded is true where they stay within the limits, and so give only an "at least".
func (r *run) bounded() bool { return r.holdsRate() && !r.answered() && known(r.SLO.AtLeast) }

// atLoad is the phrase ", at batch size 5.0", or nothing.
func (r *run) atLoad() string {
	switch {
	case r.answered() && r.sessions():
		return ", at " + plural(int(r.SLO.Load()), "session")
	case r.answered() && known(r.SLO.BatchSize):
		return ", at batch size " + oneDecimal(r.SLO.BatchSize)
	case r.answered() && known(r.SLO.Rate) && r.Workload.Turns > 1 && len(r.Mix) > 0:
		return ", with " + r.loadKind() + " at " + figure(r.SLO.Rate) + " requests or conversations a second"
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
	return len(r.Stress) > 0 && !r.Stress[len(r.Stress)-1].Passed && !r.Stress[len(r.Stress)-1].CutShort && !r.interrupted()
}

// stressFailures describes the last attempt by its commonest error.
func (r *run) stressFailures() string {
	last := r.Stress[len(r.Stress)-1]
	text := fmt.Sprintf("%d of %s failed", last.Failed, plural(last.Requests, "request"))
	if len(r.Stress) > 1 {
		text += fmt.Sprintf(" in the last of %d attempts", len(r.Stress))
	}
	if len(last.Errors) > 0 {
		class := commonest(last.Errors)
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
	case r.Predicted && r.throughput() != nil:
		return wordIf(r.bounded(), "at least ") + roughly(r.throughput())
	case r.answered() && r.SLO.Interval != nil:
		// With fewer digits it could seem to lie outside its interval.
		return strconv.FormatFloat(*r.SLO.Throughput, 'f', intervalDecimals(r.SLO.Interval[0], r.SLO.Interval[1]), 64)
	case r.answered():
		return figure(r.SLO.Throughput)
	case r.bounded():
		return "at least " + figure(r.SLO.AtLeast)
	}
	return dash
}
