package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// usualWantedRate is the rate for which the page plans until its reader names another.
const usualWantedRate = 100

// planSentence gives the plan, and how it follows from the answer. It is empty without a wanted rate.
func (r *run) planSentence() string {
	plan := r.CapacityPlan
	if plan == nil {
		return ""
	}
	purpose := " for " + exact(plan.WantedRate) + " requests/s: "
	if !r.planned() {
		return r.marked("No plan" + purpose + plan.Problem + ".")
	}
	one := r.replica()
	basis := map[string]string{
		onInterval: "the lower end of the 95% interval", onRange: "the lower end of the range",
		onAtLeast: cmp.Or(wordIf(r.Predicted, "the lower end of the range, at the loads that were predicted"), "the most that was measured"),
		onAnswer:  "the answer itself, since it has no interval",
	}[plan.Basis] + wordIf(one.of > 1, fmt.Sprintf(", divided by the run's %d replicas", one.of))
	how := fmt.Sprintf("Each replica serves %s requests/s (%s); with %s headroom that takes %s, plus %s.",
		significant(plan.ReplicaRate, 4), basis, share(plan.Headroom), count(plan.Replicas-plan.Spares), plural(plan.Spares, "spare"))
	var tokens string
	if plan.CostAtRate != nil {
		tokens = "A million output tokens then cost " + r.planFigure(money(plan.CostAtRate)) + ", against " + r.atMost(money(plan.CostAtFullLoad)) + " at full load."
	}
	return r.marked(joinPresent(" ", "Plan"+purpose+r.planBrief()+".", how, tokens,
		wordIf(one.of < r.Setup.Replicas, "A replica is here the whole deployment, whose GPUs do not divide evenly among its servers."),
		wordIf(plan.Unsteady, "The server was unsteady, so measure again before you rely on this.")))
}

// planBrief reads "5 replicas, 10 GPUs, 13,140 a month".
func (r *run) planBrief() string {
	plan := r.CapacityPlan
	return r.planFigure(joinPresent(", ", plural(plan.Replicas, "replica"), wordIf(plan.Cards > 0, plural(plan.Cards, "GPU")),
		wordIf(plan.MonthlyCost != nil, money(plan.MonthlyCost)+" a month")))
}

// planFigure marks a figure of a plan that rests on an "at least".
func (r *run) planFigure(text string) string {
	return wordIf(r.CapacityPlan.Basis == onAtLeast && text != dash, "at most ") + text
}

func share(of float64) string { return significant(100*of, 6) + "%" }

func count(n int) string {
	if n <= 0 {
		return dash
	}
	return humanize.Comma(int64(n))
}

// planChoice names the best plan of the most trusted origin that has one, or those that tie. It is empty unless they compare.
func planChoice(runs []*run) string {
	groups := candidates(slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return !r.planned() }))
	if len(groups) == 0 || groups[0][0].CapacityPlan.Rank == 0 {
		return ""
	}
	rivals := briefly(groups[0])
	those := func(keep func(*run) bool) []*run {
		return slices.DeleteFunc(slices.Clone(rivals), func(r *run) bool { return !keep(r) })
	}
	best, tied := rivals[0], those(func(r *run) bool { return r.CapacityPlan.Rank == 1 })
	open := those(func(r *run) bool { return r.CapacityPlan.Rank > 0 && r.bounded() && (r != best || len(tied) > 1) })
	near := those(func(r *run) bool { return r.CapacityPlan.Rank > 1 && r.leastOutlay().compare(best.outlay()) <= 0 })
	prize, amount, known := "the cheapest plan", money(best.CapacityPlan.MonthlyCost)+" a month", "a price"
	if best.CapacityPlan.MonthlyCost == nil {
		prize, amount, known = "the fewest GPUs", plural(best.CapacityPlan.Cards, "GPU"), "known GPUs"
	}
	prize += " for " + exact(best.CapacityPlan.WantedRate) + " requests/s" + wordIf(rivals[len(rivals)-1].CapacityPlan.Rank == 0, ", of those with "+known)
	text := best.name + " has " + prize + ": " + best.planBrief() + "."
	if len(tied) > 1 {
		text = named(tied) + " tie for " + prize + ": " + amount + "."
	}
	unsteady := slices.DeleteFunc(tied, func(r *run) bool { return !r.unsteady() })
	return markedAll(rivals, joinPresent(" ", text,
		wordIf(len(unsteady) > 0, "Measure "+named(unsteady)+" again first: the server was unsteady."),
		wordIf(len(near) > 0, "At the upper end of the "+best.intervalName()+", "+named(near)+" would need no more."),
		wordIf(len(open) > 0, "But "+named(open)+" may serve more at a higher load, and so need less.")))
}

// planTables has one for each origin. Each holds at most so many plans.
func planTables(runs []*run, most int) (tables []*table) {
	for _, group := range candidates(runs) {
		if slices.ContainsFunc(group, func(r *run) bool { return r.CapacityPlan != nil && r.throughput() != nil }) {
			tables = append(tables, planTable(group, most))
		}
	}
	return tables
}

func planTable(group []*run, most int) *table {
	terms := group[0].CapacityPlan
	t := &table{
		Caption: markedAll(group, "Capacity plan for "+exact(terms.WantedRate)+" requests/s"),
		Columns: []column{
			words(capitalized(nounFor(group))), numbers("Rank", "").renewedAs("rank"), numbers("Replica", "requests/s"),
			numbers("Replicas", "").renewedAs("replicas"), numbers("GPUs", "").renewedAs("cards"), numbers("Cost", "a month").renewedAs("month"),
			numbers("1M tokens", "this rate").renewedAs("tokens"), numbers("1M tokens", "full load"), words("Note"),
		},
		Plan: asJSON(map[string]any{"headroom": terms.Headroom, "spares": terms.Spares, "ordered": !simulatesHardware(group)}),
	}
	if group[0].mixed && group[0].origin().words() == "" {
		t.Caption = "Measured: " + t.Caption
	}
	group = slices.DeleteFunc(slices.Clone(group), func(r *run) bool { return r.throughput() == nil })
	ranks := map[int]int{}
	for _, r := range group {
		ranks[r.CapacityPlan.Rank]++
	}
	for _, r := range group[:min(most, len(group))] {
		plan, one := r.CapacityPlan, r.replica()
		note := cmp.Or(plan.Problem, joinPresent(", ", wordIf(plan.Unsteady, "unsteady"), wordIf(plan.Basis == onAnswer, "no interval"), wordIf(r.warmCache(), "warm prefix cache")))
		t.add(!r.planned() || plan.Unsteady, r.name, wordIf(plan.Rank > 0, wordIf(ranks[plan.Rank] > 1, "tie ")+strconv.Itoa(plan.Rank)),
			wordIf(r.planned(), significant(plan.ReplicaRate, 4)), r.planFigure(count(plan.Replicas)), r.planFigure(count(plan.Cards)),
			r.planFigure(money(plan.MonthlyCost)), r.planFigure(money(plan.CostAtRate)), r.atMost(money(plan.CostAtFullLoad)), note)
		if last := &t.Rows[len(t.Rows)-1]; r.planned() {
			last.Replica = asJSON(struct {
				replica
				Hedge  string `json:"hedge"`
				Ranked bool   `json:"ranked"`
			}{one, r.planFigure(""), plan.Rank > 0})
		}
	}
	t.dropEmptyColumns(1)
	t.Notes = planNotes(group, most)
	return t
}

func planNotes(group []*run, most int) []string {
	terms := group[0].CapacityPlan
	notes := []string{fmt.Sprintf("Replicas = rate / (the lower end of a replica's %s, less %s headroom), plus %s.",
		group[0].intervalName(), share(terms.Headroom), plural(terms.Spares, "spare"))}
	if len(withPrices(group)) > 0 {
		notes = append(notes, fmt.Sprintf("A month is %d hours, and tokens are output tokens.", hoursInMonth))
	}
	switch {
	case simulatesHardware(group):
		notes = append(notes, "Simulated plans are not ranked. Measure real GPUs before you choose one.")
	case len(caveats(group)) > 0:
		notes = append(notes, "The plans are not ranked, since the runs do not compare as they stand.")
	}
	if len(group) > most {
		notes = append(notes, fmt.Sprintf("These are the first %d of %d; --json has them all.", most, len(group)))
	}
	return notes
}

// planSection is for several runs, or for one that was given a rate. Its field plans for another.
func planSection(m *material) []section {
	runs, options := m.runs, m.Options
	if options.WantedRate <= 0 && len(runs) == 1 {
		return nil
	}
	if options.WantedRate <= 0 {
		runs = make([]*run, len(m.runs))
		for i, r := range m.runs {
			runs[i] = new(*r)
		}
		options.WantedRate = usualWantedRate
		options.plan(runs)
	}
	return []section{{ID: "plan", Heading: "Capacity plan", Quiet: true, WantedRate: exact(options.WantedRate), Blocks: []block{{Tables: planTables(runs, len(runs))}}}}
}

func asJSON(value any) string {
	var out strings.Builder
	_ = json.NewEncoder(&out).Encode(value) // it holds only finite numbers
	return strings.TrimSpace(out.String())
}
