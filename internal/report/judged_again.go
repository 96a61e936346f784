package report

import "github.com/servebench/servebench/results"

// judgedAgain says that the limits are not the run's own, and what those were. It is empty if they are.
func (r *run) judgedAgain() []string {
	again := r.JudgedAgain
	if again == nil {
		return nil
	}
	own := "It had no limits of its own."
	if again.Own != nil && len(again.Own.All()) > 0 {
		earlier := &run{Record: results.Record{SLO: again.Own}, limits: again.Own.All()}
		own = "The run's own " + map[bool]string{true: "limit was ", false: "limits were "}[len(earlier.limits) == 1] +
			wordIf(earlier.onlyMeanLimit(), "a mean latency of ") + earlier.limitPhrase() + "."
	}
	return []string{joinPresent(" ", "Judged again by "+wordIf(r.onlyMeanLimit(), "a mean latency of ")+r.limitPhrase()+", with no new measurement.", own,
		wordIf(again.OwnGate != "", "Its gate's verdict is left out, since it does not hold for the new limits."))}
}

// knowsRecovery is false where that would take the samples.
func (r *run) knowsRecovery() bool { return r.JudgedAgain == nil || r.JudgedAgain.Lacking == "" }
