package results_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/results"
)

func TestAChangeOfStatusIsStoredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r results.Record
		start := time.Now().UTC()
		r.SetStatus(results.Deployed, "passed")
		for range 5 {
			time.Sleep(time.Minute)
			r.SetStatus(results.TornDown, "removed")
		}
		want := []results.StatusChange{{Status: results.Deployed, At: start, Cause: "passed"}, {Status: results.TornDown, At: start.Add(time.Minute), Cause: "removed"}}
		if r.Status != results.TornDown || !slices.Equal(r.StatusHistory, want) {
			t.Errorf("got %s after %v", r.Status, r.StatusHistory)
		}
	})
}

func TestIneligibleReason(t *testing.T) {
	later := &results.Eligibility{MinBattles: 10000, MaxOutputTokens: 64}
	for _, c := range []struct {
		status          results.Status
		tokens, battles int
		rule            *results.Eligibility
		want            string
	}{
		// The first four are the Chaiverse submission pages.
		{results.TornDown, 64, 5481, nil, ""},
		{results.TornDown, 64, 7567, later, "num_battles<10000"},
		{results.Inactive, 80, 10565, later, "max_output_tokens!=64"},
		{results.TornDown, 80, 11862, later, "max_output_tokens!=64"},
		{results.Pending, 80, 0, nil, "model is not deployable"},
		{results.Failed, 64, 9000, nil, "model is not deployable"},
		{results.TornDown, 80, 0, nil, "max_output_tokens!=64"},
		{results.Deployed, 64, 0, nil, ""},
		{results.Deployed, 0, 0, nil, ""},
		{results.Inactive, 64, 4999, nil, "num_battles<5000"},
		{results.Inactive, 64, 5000, nil, ""},
		{results.Deployed, 64, 0, &results.Eligibility{MaxOutputTokens: 80}, "max_output_tokens!=80"},
	} {
		r := results.Record{Status: c.status, GenerationParams: results.GenerationParams{MaxOutputTokens: c.tokens}}
		r.NumBattles, r.Eligibility, r.IneligibleReason = c.battles, c.rule, "stale"
		if r.Derive(); r.IneligibleReason != c.want {
			t.Errorf("%+v gave %q", c, r.IneligibleReason)
		}
	}
}
