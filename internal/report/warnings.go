package report

import (
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// qualityCodes are about scores, and so touch only the answer of a run that measured no speed.
var qualityCodes = []results.WarningCode{"judging", "repeated_conversations", "unjudged_replies", "empty_replies", "fidelity"}

// asides are parts of the notes that do not touch an answer. A stored note has no code, so it is known by its words;
// one that is not listed stays in sight.
var asides = []string{
	"divides its requests by its whole run",
	"was taken, so this import is the model's next version",
	"so the run is dated by its file",
	"so only the summary is imported",
	"The file's request_goodput is left out",
	"names the model and the server only in its config.yaml",
	"The log does not show the end of the stage",
	"The log does not time exactly the",
	"The page does not log the times of the",
	"Whether the model fits was not checked",
	"The fit was not estimated",
	"GPU telemetry is off",
	"some points have no GPU figures",
	"some points lack telemetry",
	"telemetry readings are",
	"the server's metrics are left out",
	"the server's /metrics is not read",
	"Some samples cannot be read",
}

// aside reports that one of the run's warnings leaves its answer as it is.
func (r *run) aside(warning string) bool {
	limited := func(t timing) bool {
		return slices.ContainsFunc(r.limited(), func(f results.Figure) bool { return timingOf(f) == t })
	}
	for _, w := range r.CodedWarnings {
		if r.Sentence(w) == warning {
			switch w.Code {
			case "headline_differs":
				return true
			case "estimated_tpot":
				return !limited(tpot) && !limited(itl)
			case "client_error":
				// It names the first of the figures that were moved.
				return r.answered() && !r.ClientMovedAnswer() && !limited(timingOf(results.Figure(w.Detail))) &&
					results.Figure(w.Detail).Metric().Timing != nil
			}
			return slices.Contains(qualityCodes, w.Code) && len(r.Points()) > 0
		}
	}
	return slices.ContainsFunc(asides, func(words string) bool { return strings.Contains(warning, words) })
}

// sortedWarnings parts those that touch the answer from the others, among which are all those about
// runs of a less trusted origin than the answer's.
func sortedWarnings(runs []*run) (touching, others []string) {
	rivals := contenders(runs)
	those := func(folded bool) []string {
		return attributed(inDetail(runs), func(r *run) (sentences []string) {
			lesser := len(rivals) > 0 && r.origin().rank() > rivals[0].origin().rank()
			if r.warmCache() && folded == lesser {
				sentences = append(sentences, r.marked(`A warm prefix cache inflates these figures; see "Why it stops scaling".`))
			}
			for _, warning := range r.Warnings {
				if folded == (lesser || r.aside(warning)) {
					sentences = append(sentences, r.marked(clean(warning)))
				}
			}
			return sentences
		})
	}
	leading := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return len(rivals) > 0 && r.kind() != rivals[0].kind() })
	touching = caveats(leading)
	others = slices.DeleteFunc(caveats(runs), func(caveat string) bool { return slices.Contains(touching, caveat) })
	touching = append(touching, those(false)...)
	for _, doubt := range doubtsAmong(predictions(inDetail(runs))) {
		touching = append(touching, "Predicted: "+doubt)
	}
	return touching, append(others, those(true)...)
}
