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

// GateTag holds the verdict that a stored run got against the latest baseline.
const GateTag = "gate"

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

// Latest returns the newest passing run that fits, or nil. It reads only those whose names in the index fit.
func (s *Store) Latest(ctx context.Context, q Query) (*results.Run, error) {
	wanted := q.labels()
	for e, err := range s.entries(ctx, "") {
		if err != nil {
			return nil, err
		}
		mayPass := e.mayHave(map[string]string{passedLabel: "true"}) || e.mayHave(map[string]string{taggedLabel: "yes"})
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
		if fits && run.passes(q.Labels) {
			return run.Run, nil
		}
	}
	return nil, nil
}

// passes reports a run that is fit to be a baseline. One that only lost a comparison is fit once
// it has been promoted: by gate=pass, or by a later tag that the query names.
func (r *Run) passes(wanted map[string]string) bool {
	record := &r.Record
	promoted := r.LaterTags[GateTag] == string(results.Pass)
	named := slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(key string) bool { return r.LaterTags[key] != "" })
	lostComparison := record.Gate != nil && record.Gate.Baseline != "" && record.Outcome == results.OutcomeModelFailed
	_, byBranch := wanted["branch"]
	switch {
	case record.Predicted || record.Setup.Side == "baseline" || len(record.Points()) == 0 || record.HasPhases() || record.Faulty() != nil || record.Environment.SharedGPU:
		return false
	case byBranch && record.Environment.PullRequest && record.Tags["branch"] == "":
		return false // a fork may call its branch main
	case lostComparison || record.Outcome == results.OutcomePassed && record.Tags[GateTag] == string(results.Fail):
		return promoted || named
	}
	return record.Outcome == results.OutcomePassed
}
