// Package lifecycle decides which kept deployments stay: the best rated go on serving,
// the others become inactive, and those are torn down later. It changes nothing itself.
package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/results"
)

// Policy is the rule of auto-deactivation.
type Policy struct {
	KeepBest, MinBattles int
	// TeardownAfter is how long a run stays inactive; nil is for ever.
	TeardownAfter *time.Duration
}

// Presence is what a cluster says of a run.
type Presence int

// Held is a run that some bench has taken up and not left as kept.
const (
	Unknown Presence = iota
	Absent
	Held
	Idle
	Serving
)

// Action is what the policy asks for a run.
type Action string

// Keep is for one of the best, and Leave for a run that the policy has no say in.
const (
	Keep       Action = "keep"
	Leave      Action = "leave"
	Deactivate Action = "deactivate"
	TearDown   Action = "teardown"
)

// Decision is the policy's answer for one run.
type Decision struct {
	SubmissionID string         `json:"submission_id"`
	Dir          string         `json:"dir"`
	Status       results.Status `json:"status"`
	NumBattles   int            `json:"num_battles"`
	CeloRating   *float64       `json:"celo_rating"`
	Action       Action         `json:"action"`
	Reason       string         `json:"reason"`
	// Applied and Error are set by whoever acts.
	Applied bool   `json:"applied"`
	Error   string `json:"error,omitempty"`

	Run *results.Run `json:"-"`
}

// Acts reports whether the decision asks for a change.
func (d Decision) Acts() bool { return d.Action == Deactivate || d.Action == TearDown }

func decide(run *results.Run, action Action, reason string, args ...any) Decision {
	r := &run.Record
	return Decision{
		SubmissionID: r.SubmissionID, Dir: run.Dir, Status: r.Status, NumBattles: r.NumBattles, CeloRating: r.CeloRating,
		Action: action, Reason: fmt.Sprintf(reason, args...), Run: run,
	}
}

// Governs reports whether a record stands for a deployment that bench keeps on a cluster.
func Governs(r *results.Record) bool {
	d := r.Deployment
	return r.Imported == nil && !kind.Of(r.Setup.Target).Attached && d != nil && d.Kept && !d.Removed &&
		(r.Status == results.Deployed || r.Status == results.Inactive)
}

// Plan decides on each governed run: the ranked ones first, best first. presence is by the deployment's UID.
func (p Policy) Plan(runs []*results.Run, presence map[string]Presence, now time.Time) ([]Decision, error) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *results.Run) bool { return !Governs(&run.Record) })
	folders := map[string]int{}
	for _, run := range runs {
		folders[run.Record.Deployment.UID]++
	}
	var ranked []*results.Run
	var others []Decision
	for _, run := range runs {
		r := &run.Record
		switch found := presence[r.Deployment.UID]; {
		case folders[r.Deployment.UID] > 1:
			others = append(others, decide(run, Leave, "another folder names the same deployment; move the copy away"))
		case r.Outcome == "" || found == Held:
			others = append(others, decide(run, Leave, "the run has not ended"))
		case found == Unknown:
			others = append(others, decide(run, Leave, "its cluster could not be asked"))
		case r.Status == results.Inactive:
			others = append(others, p.whileInactive(run, found, now))
		case found == Absent:
			others = append(others, decide(run, Leave, "its cluster no longer has it; bench teardown records that"))
		case r.NumBattles < p.MinBattles:
			others = append(others, decide(run, Leave, "it has %d of the %d battles needed", r.NumBattles, p.MinBattles))
		case r.CeloRating == nil:
			others = append(others, decide(run, Leave, "it has no rating"))
		default:
			ranked = append(ranked, run)
		}
	}
	if err := checkAnchors(ranked); err != nil {
		return nil, err
	}
	return append(p.rank(ranked, presence), others...), nil
}

func (p Policy) rank(runs []*results.Run, presence map[string]Presence) []Decision {
	slices.SortFunc(runs, func(one, other *results.Run) int {
		a, b := &one.Record, &other.Record
		return cmp.Or(cmp.Compare(*b.CeloRating, *a.CeloRating), cmp.Compare(b.NumBattles, a.NumBattles),
			a.Timestamp.Compare(b.Timestamp), cmp.Compare(a.SubmissionID, b.SubmissionID), cmp.Compare(one.Dir, other.Dir))
	})
	decisions, kept := []Decision{}, 0
	for i, run := range runs {
		place := fmt.Sprintf("rank %d of %d at %.2f", i+1, len(runs), *run.Record.CeloRating)
		switch {
		case kept >= p.KeepBest:
			decisions = append(decisions, decide(run, Deactivate, "%s, outside the best %d", place, p.KeepBest))
		// A model that serves must not give way to one that does not.
		case presence[run.Record.Deployment.UID] != Serving:
			decisions = append(decisions, decide(run, Leave, "%s, but not ready, so it takes no place", place))
		default:
			kept++
			decisions = append(decisions, decide(run, Keep, "%s", place))
		}
	}
	return decisions
}

func (p Policy) whileInactive(run *results.Run, found Presence, now time.Time) Decision {
	history := run.Record.StatusHistory
	switch {
	case found == Serving:
		return decide(run, Leave, "someone has scaled it up again")
	case p.TeardownAfter == nil:
		return decide(run, Leave, "no --teardown-after was given")
	case len(history) == 0 || history[len(history)-1].Status != results.Inactive:
		return decide(run, Leave, "its record does not say since when it is inactive")
	}
	idle := max(now.Sub(history[len(history)-1].At), 0).Truncate(time.Second)
	if idle < *p.TeardownAfter {
		return decide(run, Leave, "inactive for %s, less than %s", idle, *p.TeardownAfter)
	}
	return decide(run, TearDown, "inactive for %s, at least %s", idle, *p.TeardownAfter)
}

// checkAnchors refuses ratings whose differences mean nothing.
func checkAnchors(runs []*results.Run) error {
	examples := map[string]string{}
	for _, run := range slices.Backward(runs) {
		examples[run.Record.CeloRatingAnchor] = run.Record.SubmissionID
	}
	if len(examples) <= 1 {
		return nil
	}
	var scales []string
	for _, anchor := range slices.Sorted(maps.Keys(examples)) {
		scales = append(scales, examples[anchor]+" against "+cmp.Or(anchor, "an unknown anchor"))
	}
	return failure.Input("ratings with different anchors do not compare (%s), so nothing was changed; rate all the models in one bench rate", strings.Join(scales, ", "))
}
