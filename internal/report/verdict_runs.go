package report

import (
	"cmp"
	"slices"

	"github.com/servebench/servebench/results"
)

// judgedRun is one side of a verdict, in clean text.
type judgedRun struct{ side, name, commit, branch, id string }

func newJudgedRun(side, name string, from *results.Provenance) judgedRun {
	from = cmp.Or(from, new(results.Provenance))
	if name == from.RunID {
		name = ""
	}
	record := results.Record{Environment: results.Environment{Commit: from.Commit}}
	return judgedRun{side, clean(cmp.Or(from.Name, name)), clean(record.ShortCommit()), clean(from.Branch), clean(from.RunID)}
}

func (v verdict) judgedRuns() (baseline, candidate judgedRun) {
	baseline = newJudgedRun("baseline", v.Baseline, v.BaselineRun)
	candidate = newJudgedRun("candidate", v.Candidate, v.CandidateRun)
	// One job measured both, so the baseline bears the commit of the job and not its own.
	if v.Method == "paired" && baseline.commit == candidate.commit {
		baseline.commit, baseline.branch = "", ""
	}
	return baseline, candidate
}

func (r judgedRun) String() string {
	details := joinPresent(", ", joinPresent(" on ", r.commit, r.branch), r.id)
	if r.name == "" || details == "" {
		return r.name + details
	}
	return r.name + " (" + details + ")"
}

// subject names the runs in one line.
func (v verdict) subject() string {
	baseline, candidate := v.judgedRuns()
	return joinPresent(" against ", candidate.String(), baseline.String())
}

// runsTable is empty where only requirements were checked on a run of no known commit.
func (v verdict) runsTable() *table {
	t := &table{Caption: "Runs", Columns: []column{words("Side"), verbatim("Name"), verbatim("Commit"), verbatim("Branch"), verbatim("Run id")}}
	baseline, candidate := v.judgedRuns()
	if baseline.id == "" && candidate.commit == "" && v.Result != results.NoBaseline {
		return t
	}
	for _, r := range slices.DeleteFunc([]judgedRun{baseline, candidate}, func(r judgedRun) bool { return r.id == "" }) {
		t.add(false, r.side, r.name, r.commit, r.branch, r.id)
	}
	t.dropEmptyColumns(1)
	return t
}
