package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/servebench/servebench/results"
)

// The index has labels of its own, under keys that no tag can have.
const (
	passedLabel   = "#passed"
	taggedLabel   = "#tagged"
	workloadLabel = "#workload"
	setUpLabel    = "#set-up"
)

// GateTag holds a verdict that the run's outcome does not tell.
const GateTag = "gate"

// Unjudged is the GateTag of a candidate that was measured, but could not be compared.
const Unjudged = "unjudged"

// heldBack are the GateTags of runs that are no baseline.
var heldBack = []string{string(results.Fail), string(results.Inconclusive), Unjudged}

func labelsOf(record *results.Record) map[string]string {
	labels := record.Labels()
	maps.Copy(labels, likeness(record))
	labels[passedLabel] = fmt.Sprint(record.Outcome == results.OutcomePassed)
	return labels
}

// likeness is what two runs must share to be compared: the requests, the loads, the cards, and who measured.
func likeness(r *results.Record) map[string]string {
	var loads []float64
	for _, point := range r.Points() {
		if !r.Setup.Search {
			loads = append(loads, point.Load())
		}
	}
	var tool string
	if r.Imported != nil {
		tool = r.Imported.Tool
	}
	return map[string]string{
		workloadLabel: r.Environment.WorkloadHash,
		setUpLabel:    fmt.Sprint(r.Setup.GPU, r.GPUCounts, r.Simulated, tool, r.Load.Pattern(), len(r.Rates) > 0, loads),
	}
}

// Query describes a baseline.
type Query struct {
	// Labels are the user's.
	Labels map[string]string
	// Like, if set, is the candidate. The baseline has its workload, loads and cards, and with its model
	// and variant unless Labels names those.
	Like *results.Record
	// Workload, if set, is the hash that a run must have where there is no candidate yet.
	Workload string
	// Besides is the id of a run that does not count.
	Besides string
}

func (q Query) labels() map[string]string {
	labels := map[string]string{}
	if q.Workload != "" {
		labels[workloadLabel] = q.Workload
	}
	if q.Like != nil {
		own := q.Like.Labels()
		labels = likeness(q.Like)
		labels["model"], labels["variant"] = own["model"], own["variant"]
	}
	maps.Copy(labels, q.Labels)
	return labels
}

// Latest returns the newest passing run that fits, or nil. One with the candidate's name comes first,
// since two scenarios may serve one model in different ways. Another will do, since names may be new in each run.
func (s *Store) Latest(ctx context.Context, q Query) (*results.Run, error) {
	wanted := q.labels()
	run, err := s.newest(ctx, q, wanted)
	if _, asked := wanted["name"]; run == nil || asked || q.Like == nil {
		return run, err
	}
	if wanted["name"] = q.Like.Labels()["name"]; wanted["name"] == "" || wanted["name"] == run.Record.Labels()["name"] {
		return run, nil
	}
	namesake, err := s.newest(ctx, q, wanted)
	if namesake == nil && err == nil {
		return run, nil
	}
	return namesake, err
}

// newest reads only the runs whose names in the index fit.
func (s *Store) newest(ctx context.Context, q Query, wanted map[string]string) (*results.Run, error) {
	for e, err := range s.entries(ctx, "") {
		if err != nil {
			return nil, err
		}
		mayPass := e.mayHave(map[string]string{passedLabel: "true"}) || e.mayHave(map[string]string{taggedLabel: "yes"}) ||
			e.mayHave(map[string]string{GateTag: string(results.Pass)})
		if !mayPass || !e.mayHave(wanted) || e.id == q.Besides {
			continue
		}
		// An older run must not stand in for one that cannot be read.
		run, err := s.read(ctx, e)
		if err != nil {
			return nil, fmt.Errorf("the latest baseline, %s: %w; send it again with bench push, or name another", e.id, err)
		}
		own, fits := labelsOf(&run.Record), run.Record.HasLabels(q.Labels)
		for key, value := range wanted {
			_, users := q.Labels[key]
			fits = fits && (users || own[key] == value)
		}
		if fits && run.passes(q) {
			return run.Run, nil
		}
	}
	return nil, nil
}

// passes reports a run that is fit to be a baseline. One that only did not win its comparison is fit once
// it has been promoted: by gate=pass, or by a later tag that the query names.
func (r *Run) passes(q Query) bool {
	record := &r.Record
	promoted := record.Tags[GateTag] == string(results.Pass)
	named := slices.ContainsFunc(slices.Collect(maps.Keys(q.Labels)), func(key string) bool { return r.LaterTags[key] != "" })
	compared := record.Gate != nil && record.Gate.Baseline != ""
	_, byBranch := q.Labels["branch"]
	_, byCommit := q.Labels["commit"]
	// A fork may call its branch main, so only a tag makes a pull request's run a branch's own.
	proposed := record.Environment.PullRequest && record.Tags["branch"] == ""
	bisected := compared && record.Environment.Commit != "" && record.Labels()["branch"] == ""
	switch {
	case record.Predicted || record.Setup.Incidental() || len(record.Points()) == 0 || record.HasPhases() || record.Faulty() != nil || record.Environment.SharedGPU:
		return false
	case proposed && (byBranch || !byCommit && !named):
		return false
	case bisected && !promoted && len(q.Labels) == 0 && q.Like != nil && q.Like.Labels()["branch"] != "":
		return false
	case compared && record.Outcome == results.OutcomeModelFailed, record.Outcome == results.OutcomePassed && slices.Contains(heldBack, record.Tags[GateTag]):
		return promoted || named
	}
	return record.Outcome == results.OutcomePassed
}
