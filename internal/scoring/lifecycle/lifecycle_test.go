package lifecycle

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

var now = time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC)

type fleet struct {
	runs     []*results.Run
	presence map[string]Presence
}

func (f *fleet) add(id string, rating float64, found Presence) *results.Record {
	run := &results.Run{Dir: id, Record: results.Record{
		SubmissionID: id, Status: results.Deployed, Outcome: results.OutcomePassed, Timestamp: now,
		Deployment: &results.Deployment{UID: id, Kept: true},
		Quality:    results.Quality{NumBattles: 5000, CeloRating: &rating, CeloRatingAnchor: "base"},
	}}
	if f.presence == nil {
		f.presence = map[string]Presence{}
	}
	f.runs, f.presence[id] = append(f.runs, run), found
	return &run.Record
}

func (f *fleet) expect(t *testing.T, policy Policy, want string) {
	t.Helper()
	decisions, err := policy.Plan(f.runs, f.presence, now)
	var got []string
	for _, d := range decisions {
		got = append(got, d.SubmissionID+":"+string(d.Action))
	}
	if err != nil || !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func TestAllButTheBestGoInAnyOrderOfFolders(t *testing.T) {
	var f fleet
	f.add("best", 1300, Serving)
	f.add("proven", 1200, Serving).NumBattles = 9000
	f.add("older", 1200, Serving).Timestamp = now.Add(-time.Hour)
	f.add("a", 1200, Serving)
	f.add("b", 1200, Serving)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		random.Shuffle(len(f.runs), func(i, j int) { f.runs[i], f.runs[j] = f.runs[j], f.runs[i] })
		f.expect(t, Policy{KeepBest: 2, MinBattles: 5000}, "best:keep proven:keep older:deactivate a:deactivate b:deactivate")
	}
	f.expect(t, Policy{KeepBest: 9, MinBattles: 5000}, "best:keep proven:keep older:keep a:keep b:keep")
}

func TestWhatIsNotRankedNeitherGoesNorTakesAPlace(t *testing.T) {
	for _, rating := range []float64{900, 1500} {
		var f fleet
		f.add("only", 1100, Serving)
		f.add("young", rating, Serving).NumBattles = 4999
		f.add("unrated", rating, Serving).CeloRating = nil
		f.add("running", rating, Serving).Outcome = ""
		f.add("held", rating, Held)
		f.add("gone", rating, Absent)
		f.add("unreachable", rating, Unknown)
		f.add("original", rating, Serving)
		f.add("copy", rating, Serving).Deployment.UID = "original"
		f.add("imported", rating, Serving).Imported = &results.Import{}
		f.add("attached", rating, Serving).Setup.Target = "attach"
		f.add("local", rating, Serving).Deployment = nil
		f.add("failed", rating, Serving).Status = results.Failed
		f.expect(t, Policy{KeepBest: 1, MinBattles: 5000},
			"only:keep young:leave unrated:leave running:leave held:leave gone:leave unreachable:leave original:leave copy:leave")
	}
}

func TestAModelThatIsDownDisplacesNone(t *testing.T) {
	var f fleet
	f.add("down", 1300, Idle)
	f.add("up", 1200, Serving)
	f.add("scaled-before-a-kill", 1100, Idle)
	f.expect(t, Policy{KeepBest: 1}, "down:leave up:keep scaled-before-a-kill:deactivate")
}

func TestAnchorsMustAgree(t *testing.T) {
	var f fleet
	f.add("a", 1300, Serving)
	other := f.add("b", 1200, Serving)
	other.CeloRatingAnchor = "elsewhere"
	_, err := Policy{KeepBest: 1}.Plan(f.runs, f.presence, now)
	if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), "a against base, b against elsewhere") {
		t.Errorf("got %v", err)
	}
	other.NumBattles = 10
	f.expect(t, Policy{KeepBest: 1, MinBattles: 5000}, "a:keep b:leave")
}

func TestTeardownWaits(t *testing.T) {
	var f fleet
	inactive := func(id string, length time.Duration, found Presence) *results.Record {
		r := f.add(id, 1500, found)
		r.Status, r.StatusHistory = results.Inactive, []results.StatusChange{{Status: results.Inactive, At: now.Add(-length)}}
		return r
	}
	inactive("due", time.Hour, Idle)
	inactive("early", time.Hour-time.Second, Idle)
	inactive("revived", time.Hour, Serving)
	inactive("undated", time.Hour, Idle).StatusHistory = nil
	f.expect(t, Policy{}, "due:leave early:leave revived:leave undated:leave")
	f.expect(t, Policy{TeardownAfter: new(time.Hour)}, "due:teardown early:leave revived:leave undated:leave")
}
