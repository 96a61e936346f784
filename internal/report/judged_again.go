package report

import (
	"cmp"
	"slices"
)

// judgedAgain says that the limits are not the run's own, and what those were. It is empty if they are.
func (r *run) judgedAgain() []string {
	again := r.JudgedAgain
	if again == nil {
		return nil
	}
	own := "It had no limits of its own."
	if len(again.OwnLimits) > 0 {
		earlier := &run{limits: again.OwnLimits}
		own = "The run's own " + cmp.Or(wordIf(len(earlier.limits) == 1, "limit was "), "limits were ") +
			wordIf(earlier.onlyMeanLimit(), "a mean latency of ") + earlier.limitPhrase() + "."
	}
	return []string{joinPresent(" ", "Judged again by "+wordIf(r.onlyMeanLimit(), "a mean latency of ")+r.limitPhrase()+", with no new measurement.", own,
		wordIf(again.OwnGate != "", "Its gate's verdict is left out, since it does not hold for the new limits."))}
}

// hadItsSamples is false for a run that was judged again by its figures alone, which give no recovery.
func (r *run) hadItsSamples() bool { return r.JudgedAgain == nil || r.JudgedAgain.Lacking == "" }

// withoutSamples stands in for the warnings of a crowd's runs.
func withoutSamples(runs []*run) string {
	lacking := slices.DeleteFunc(slices.Clone(runs), (*run).hadItsSamples)
	return wordIf(len(lacking) > 0, "For "+plural(len(lacking), "run")+" the samples are missing, so only the stored figures were judged again.")
}
