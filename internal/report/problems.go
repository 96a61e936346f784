package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// problem is something that went wrong: in a few words for a table, and as a
// sentence unless the answer says it already.
type problem struct{ brief, sentence string }

// problems lists what the reader must know beside the answer, gravest first.
func (r *run) problems() []problem {
	var found []problem
	// This leads, since it also makes the profile stage fail, and must not count against the server.
	if blamed := pointsWhere(r.Points(), func(p results.Point) bool { return !p.Valid && !p.CutShort && p.ClientAtFault() }); len(blamed) > 0 {
		found = append(found, problem{"client at fault", "The client was at fault " + during(blamed...) + ", which says nothing about the server."})
	}
	if r.interrupted() {
		found = append(found, problem{"interrupted", "The run was interrupted; what it had measured is shown."})
	}
	if r.failedStress() {
		p := problem{brief: "stress check failed"}
		if len(r.Points()) > 0 {
			p.sentence = sentence("The stress check failed: " + r.stressFailures())
		}
		found = append(found, p)
	}
	for _, stage := range r.Stages {
		name := clean(stage.Name)
		switch {
		case stage.Status == results.StageFailed && stage.Name == "stress" && r.failedStress() && r.Outcome == results.OutcomeModelFailed:
			// Said above.
		case stage.Name == "gate" && r.Gate != nil:
			// Its verdict is shown.
		case stage.Status == results.StageFailed:
			// Further lines, such as a server's last ones, are in the table of stages.
			reason, _, _ := strings.Cut(stage.Reason, "\n")
			found = append(found, problem{name + " failed", sentence(joinPresent(": ", "The "+name+" stage failed", clean(strings.TrimSuffix(reason, ":"))))})
		case stage.Status == results.StageRunning && r.Outcome == "":
			fate := map[string]string{"running": "is still going", "killed": "was killed"}[r.state]
			found = append(found, problem{cmp.Or(r.state, "unfinished"), "The " + name + " stage has not ended: the run " + cmp.Or(fate, "is still going, or was killed") + "."})
		}
	}
	if invalid := pointsWhere(r.Points(), r.faulty); len(invalid) > 0 {
		count := plural(len(invalid), "invalid point")
		p := problem{brief: count}
		if r.HasPhases() {
			p.brief = "invalid"
		} else if r.arrival() != arrivalTrace {
			p.sentence = "The answer leaves out " + count + ", at " + placeOf(invalid...) + "."
		}
		found = append(found, p)
	}
	if stalled := pointsWhere(r.Points(), func(p results.Point) bool { return p.Valid && p.ClientStall > 0 }); len(stalled) > 0 {
		found = append(found, problem{"client stalled", "The answer may be " + cmp.Or(wordIf(r.HasPhases(), "too harsh"), "too low") + ", since bench itself stalled " + during(stalled...) + "."})
	}
	if r.clientMovedAnswer() && !slices.ContainsFunc(found, func(p problem) bool { return p.brief == "client stalled" }) {
		found = append(found, problem{"client ran late", "The answer may be off by over 5%, since bench itself ran late."})
	}
	if r.Gate != nil && r.Gate.Result != results.Pass && r.Gate.Result != results.NoBaseline {
		found = append(found, problem{brief: "gate: " + clean(string(r.Gate.Result))})
	}
	if len(found) == 0 && (r.Status == results.Failed || r.Outcome != "" && r.Outcome != results.OutcomePassed) {
		outcome := clean(cmp.Or(string(r.Outcome), string(r.Status)))
		found = append(found, problem{"did not pass", "The run did not pass: its outcome is " + outcome + "."})
	}
	if r.warmCache() {
		found = append(found, problem{brief: "warm prefix cache"}) // its diagnosis says the rest
	}
	if r.unsteady() {
		found = append(found, problem{brief: "unsteady"})
	}
	return found
}

// faulty is false for a point that a search sent past a cap on purpose.
func (r *run) faulty(p results.Point) bool { return !p.Valid && !r.Excused(&p) }

func (r *run) excused(p results.Point) bool { return !p.Valid && r.Excused(&p) }

func (r *run) warmCache() bool { return r.WarmCacheWarning() != "" }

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
