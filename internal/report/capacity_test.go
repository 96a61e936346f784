package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

// ofTen has an answer of 10 requests/s with 100 tokens each, and an interval from low.
func ofTen(gpu string, low float64, edits ...edit) *results.Run {
	stored := sweepRun(gpu, [][5]float64{{1, 1, 1, 1, 1}, {37, 10, 3.7, 3.7, 3.7}, {80, 12, 6.67, 6.67, 6.67}})
	r := &stored.Record
	r.SLO = &results.SLO{Limit: 3.7, Throughput: new(10.0), BatchSize: new(37.0), Interval: &[2]float64{low, 11}}
	for i := range r.Latencies {
		r.Latencies[i].OutputTokensMean = new(100.0)
	}
	for _, change := range edits {
		change(r)
	}
	return stored
}

func spreadOver(cards, replicas int) edit {
	return func(r *results.Record) { r.GPUCounts, r.Setup.Cards, r.Setup.Replicas = nil, cards, replicas }
}

func atLeastTen(r *results.Record) { r.SLO = &results.SLO{Limit: 3.7, AtLeast: new(10.0)} }

func unsteadily(r *results.Record) { r.SLO.Steady = new(false) }

func plannedFor(t *testing.T, o Options, stored ...*results.Run) []*run {
	t.Helper()
	runs, err := o.prepare(stored)
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func TestPlansFor50RequestsASecond(t *testing.T) {
	for name, c := range map[string]struct {
		run  *results.Run
		want []string
	}{
		// 50 / (9 x 0.8) is 6.9. Eight at 2 an hour make 18M tokens an hour for 16, and one at full load 3.6M for 2.
		"an interval":    {ofTen("a100", 9, priced(2)), []string{"8 replicas, 8 GPUs, 11,680 a month", "9 requests/s (the lower end of the 95% interval); with 20% headroom that takes 7, plus 1 spare", "cost 0.89, against 0.56 at full load"}},
		"an exact fit":   {ofTen("a100", 6.25), []string{"11 replicas, 11 GPUs."}},
		"several cards":  {ofTen("a100", 9, priced(2), spreadOver(4, 0)), []string{"8 replicas, 32 GPUs, 46,720 a month"}},
		"replicas":       {ofTen("a100", 9, priced(2), spreadOver(6, 3)), []string{"22 replicas, 44 GPUs, 64,240 a month", "3 requests/s", "the run's 3 replicas"}},
		"a shared card":  {ofTen("a100", 9, spreadOver(1, 2)), []string{"8 replicas, 8 GPUs", "the whole deployment"}},
		"unknown cards":  {ofTen("", 9, spreadOver(0, 0)), []string{": 8 replicas. "}},
		"at least":       {ofTen("a100", 9, priced(2), atLeastTen), []string{"at most 8 replicas", "the most that was measured", "cost at most 0.89"}},
		"no interval":    {ofTen("a100", 9, func(r *results.Record) { r.SLO.Interval = nil }), []string{"8 replicas", "it has no interval"}},
		"unsteady":       {ofTen("a100", 5, unsteadily), []string{"14 replicas", "unsteady, so measure again"}},
		"down to zero":   {ofTen("a100", 0), []string{"No plan for 50 requests/s: the 95% interval reaches down to zero"}},
		"nearly zero":    {ofTen("a100", 1e-300), []string{"No plan", "over a billion"}},
		"no answer":      {a100(noPoints), []string{"No plan", "no throughput"}},
		"simulated":      {ofTen("a100", 9, simulated), []string{"Simulated: Plan for"}},
		"predicted":      {candidate("h100", 1, 10), []string{"Predicted: Plan for 50 requests/s: 9 replicas", "8 requests/s (the lower end of the range)"}},
		"predicted more": {candidate("h100", 1, 10, atLeastTen, func(r *results.Record) { r.SLO.Interval = &[2]float64{3.2, 12} }), []string{"at most 21 replicas", "3.2 requests/s (the lower end of the range, at the loads"}},
	} {
		got := plannedFor(t, Options{WantedRate: 50}, c.run)[0].planSentence()
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: no %q in %q", name, want, got)
			}
		}
	}
}

func TestPlansAreRankedByCostOrCards(t *testing.T) {
	// At 11 requests/s, six replicas and a spare would do.
	const within = " At the upper end of the 95% interval, L40S would need no more."
	otherWorkload := func(r *results.Record) { r.MaxOutputTokens = 8 }
	for name, c := range map[string]struct {
		runs          []*results.Run
		order, choice string
	}{
		"by cost":     {[]*results.Run{ofTen("h100", 9, priced(3)), ofTen("l40s", 5, priced(1))}, "l40s 1, h100 2", "L40S has the cheapest plan for 50 requests/s: 14 replicas, 14 GPUs, 10,220 a month."},
		"by cards":    {[]*results.Run{ofTen("l40s", 5), ofTen("h100", 9)}, "h100 1, l40s 2", "H100 has the fewest GPUs for 50 requests/s: 8 replicas, 8 GPUs." + within},
		"a tie":       {[]*results.Run{ofTen("l40s", 5), ofTen("a100", 9), ofTen("h100", 9.5)}, "h100 1, a100 1, l40s 3", "H100 and A100 tie for the fewest GPUs for 50 requests/s: 8 GPUs." + within},
		"some prices": {[]*results.Run{ofTen("h100", 9), ofTen("l40s", 5, priced(1))}, "l40s 1, h100 0", "L40S has the cheapest plan for 50 requests/s, of those with a price: 14 replicas, 14 GPUs, 10,220 a month."},
		"in doubt": {
			[]*results.Run{ofTen("h100", 9, priced(3), atLeastTen), ofTen("l40s", 5, priced(1), unsteadily)}, "l40s 1, h100 2",
			"L40S has the cheapest plan for 50 requests/s: 14 replicas, 14 GPUs, 10,220 a month. Measure L40S again first: the server was unsteady. But H100 may serve more at a higher load, and so need less.",
		},
		"simulated":     {[]*results.Run{ofTen("l40s", 5, simulated), ofTen("h100", 9, simulated)}, "l40s 0, h100 0", ""},
		"two workloads": {[]*results.Run{ofTen("l40s", 5), ofTen("h100", 9, otherWorkload)}, "h100 0, l40s 0", ""},
		"two origins":   {[]*results.Run{candidate("h200", 1, 99), ofTen("l40s", 5)}, "l40s 0, h200 0", ""},
	} {
		o := Options{WantedRate: 50}
		ordered, err := o.Plan(c.runs...)
		if err != nil {
			t.Fatal(err)
		}
		var order []string
		for _, r := range ordered {
			order = append(order, fmt.Sprint(r.Record.Setup.GPU, " ", r.Record.CapacityPlan.Rank))
		}
		if got, choice := strings.Join(order, ", "), planChoice(plannedFor(t, o, c.runs...)); got != c.order || choice != c.choice {
			t.Errorf("%s: got %q and %q", name, got, choice)
		}
		if _, err := (Options{}).Plan(c.runs...); err != nil || c.runs[0].Record.CapacityPlan != nil {
			t.Errorf("%s: a plan outlives its rate (%v)", name, err)
		}
	}
}
