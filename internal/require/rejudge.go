package require

import (
	"slices"

	"github.com/servebench/servebench/results"
)

// Rejudge checks a stored verdict's requirements against the record as it is now, and brings the
// run's outcome into line. A comparison's own result stands. It reports whether the result changed.
func Rejudge(record *results.Record) bool {
	stored := record.Gate
	if stored == nil || len(stored.Requirements) == 0 {
		return false
	}
	var rules []Rule
	for _, requirement := range stored.Requirements {
		rule, err := Parse(requirement.Text)
		if err != nil {
			return false // the record was edited, and a verdict on part of it could pass
		}
		rules = append(rules, rule)
	}
	fresh, before := Judge(record, rules), stored.Result
	stored.Requirements = fresh.Requirements
	if compared := resultOfComparison(stored); compared != results.Fail && (fresh.Result != results.Pass || before == results.Fail || stored.Baseline == "" && before != results.NoBaseline) {
		if stored.Result, stored.Summary = fresh.Result, fresh.Summary; fresh.Result == results.Pass && compared == results.Inconclusive {
			stored.Result, stored.Summary = compared, fresh.Summary+" Its comparison with the baseline is inconclusive."
		}
	}
	if stored.Result != before {
		followVerdict(record)
	}
	return stored.Result != before
}

func resultOfComparison(verdict *results.Verdict) results.Result {
	has := func(result results.Result) bool {
		return slices.ContainsFunc(verdict.Changes, func(c results.Change) bool { return c.Result == result })
	}
	switch {
	case has(results.Fail) || verdict.Baseline != "" && len(verdict.Changes) == 0: // the candidate broke
		return results.Fail
	case has(results.Inconclusive):
		return results.Inconclusive
	}
	return results.Pass
}

func followVerdict(record *results.Record) {
	status, reason, from, to := results.StageOK, "", results.OutcomeModelFailed, results.OutcomePassed
	if record.Gate.Result == results.Fail {
		status, reason, from, to = results.StageFailed, record.Gate.Summary, to, from
	} else if slices.ContainsFunc(record.Gate.Requirements, func(r results.Requirement) bool { return r.Result == results.Inconclusive }) {
		status, reason, to = results.StageFailed, record.Gate.Summary, results.OutcomeNotMeasured
	}
	if record.Outcome == from && Unfinished(record) == "" {
		record.Outcome = to
	}
	if i := slices.IndexFunc(record.Stages, func(s results.Stage) bool { return s.Name == Stage }); i >= 0 {
		record.Stages[i].Status, record.Stages[i].Reason = status, reason
	}
}
