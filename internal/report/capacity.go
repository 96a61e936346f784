package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/servebench/servebench/results"
)

// These apply where Options have none.
const (
	DefaultHeadroom = 0.2
	DefaultSpares   = 1
)

const (
	hoursInMonth = 730
	mostReplicas = 1e9
)

// These are what a plan may rest on.
const (
	onInterval = "interval"
	onRange    = "range"
	onAtLeast  = "at_least"
	onAnswer   = "answer"
)

// Plan gives each record its CapacityPlan, or takes it away if there is no WantedRate. It returns the runs in the order
// in which to choose among them, each origin apart: by the plan's cost or cards, and without a rate by those of a request.
func (o Options) Plan(stored ...*results.Run) ([]*results.Run, error) {
	runs, err := o.prepare(stored)
	if err != nil {
		return nil, err
	}
	var ordered []*results.Run
	for _, r := range slices.Concat(candidates(runs)...) {
		r.stored.Record.CapacityPlan = r.CapacityPlan
		ordered = append(ordered, r.stored)
	}
	return ordered, nil
}

// replica is the unit that a plan multiplies. The page's script gets it as JSON.
type replica struct {
	// Rate is what it is taken to serve, and Tokens the output of a request. What is unknown is zero.
	Rate   float64  `json:"rate"`
	Tokens float64  `json:"tokens"`
	Cards  int      `json:"cards"`
	Price  *float64 `json:"price"`
	basis  string
	// of is how many of them the run had.
	of int
}

// replica is the whole deployment where its cards do not divide evenly.
func (r *run) replica() replica {
	one := replica{of: max(r.Setup.Replicas, 1)}
	if r.cards()%one.of != 0 || len(r.GPUCounts) > 1 {
		one.of = 1
	}
	one.Rate, one.basis = r.leastServed()
	one.Rate, one.Cards = one.Rate/float64(one.of), max(r.cards(), 0)/one.of
	if known(r.hourlyCost) {
		one.Price = new(*r.hourlyCost / float64(one.of))
	}
	if tokens := r.tokenRate(); known(tokens) {
		one.Tokens = *tokens / *r.throughput()
	}
	return one
}

// leastServed is the throughput that the run can be counted on for.
func (r *run) leastServed() (rate float64, basis string) {
	switch ends := r.ends(); {
	case r.throughput() == nil:
		return 0, ""
	case ends != nil && r.bounded():
		return ends[0], onAtLeast
	case ends != nil && r.Predicted:
		return ends[0], onRange
	case ends != nil:
		return ends[0], onInterval
	case r.bounded():
		return *r.throughput(), onAtLeast
	}
	return *r.throughput(), onAnswer
}

// ends are those of the answer's interval or range, or nil. A prediction has them for an "at least" too.
func (r *run) ends() *[2]float64 {
	if r.hasInterval() || r.Predicted && r.bounded() {
		return r.SLO.Interval
	}
	return nil
}

// rangeEnd picks the lower (0) or upper (1) end of a predicted figure.
func rangeEnd(f results.Figure, end int) metric {
	return func(p *results.Point) *float64 {
		if ends, found := p.Ranges[f]; found {
			return &ends[end]
		}
		return nil
	}
}

// planFor does what replan in the page's script does.
func (o Options) planFor(r *run) *results.CapacityPlan {
	plan := &results.CapacityPlan{WantedRate: o.WantedRate, Headroom: *cmp.Or(o.Headroom, new(DefaultHeadroom)), Spares: *cmp.Or(o.Spares, new(DefaultSpares))}
	one := r.replica()
	working := replicasAtWork(plan, one.Rate)
	switch {
	case r.misfit():
		plan.Problem = "the model does not fit"
	case one.basis == "":
		plan.Problem = "there is no throughput within the limits"
	case one.Rate <= 0:
		plan.Problem = "the " + r.intervalName() + " reaches down to zero" + wordIf(!r.Predicted, "; measure for longer")
	case working > mostReplicas:
		plan.Problem = "it would take over a billion replicas"
	}
	if plan.Problem != "" {
		return plan
	}
	plan.ReplicaRate, plan.Basis, plan.Unsteady = one.Rate, one.basis, r.unsteady()
	plan.Replicas = int(working) + plan.Spares
	plan.Cards = plan.Replicas * one.Cards
	if one.Price != nil {
		hourly := float64(plan.Replicas) * *one.Price
		plan.MonthlyCost = ifKnown(new(hourly * hoursInMonth))
		plan.CostAtRate = ifKnown(new(hourly / 3600 / (plan.WantedRate * one.Tokens) * 1e6))
		plan.CostAtFullLoad = ifKnown(r.costPerMillion(r.tokenRate()))
	}
	return plan
}

// replicasAtWork is the count without the spares. The hair keeps a rate that just fits from costing a replica through rounding.
func replicasAtWork(plan *results.CapacityPlan, each float64) float64 {
	return max(1, math.Ceil(plan.WantedRate/(each*(1-plan.Headroom))-1e-9))
}

func ifKnown(v *float64) *float64 {
	if !known(v) {
		return nil
	}
	return v
}

// plan gives the runs their plans and ranks. A plan that came with a record was for other prices or limits, so it goes.
func (o Options) plan(runs []*run) {
	for _, r := range runs {
		if r.CapacityPlan = nil; o.WantedRate > 0 {
			r.CapacityPlan = o.planFor(r)
		}
	}
	if o.WantedRate <= 0 {
		return
	}
	for _, group := range candidates(runs) {
		rivals := slices.DeleteFunc(group, func(r *run) bool { return !r.planned() })
		if !mayChoose(rivals) {
			continue
		}
		first := rivals[0].outlay()
		for i, r := range rivals {
			switch own := r.outlay(); {
			case own.unit != first.unit || own.unit == inNothing:
			case i > 0 && own.compare(rivals[i-1].outlay()) == 0:
				r.CapacityPlan.Rank = rivals[i-1].CapacityPlan.Rank
			default:
				r.CapacityPlan.Rank = i + 1
			}
		}
	}
}

func (r *run) planned() bool { return r.CapacityPlan != nil && r.CapacityPlan.Problem == "" }

// outlay is what a candidate takes, in the best unit that is known of it.
type outlay struct {
	unit   int
	amount float64
}

const (
	inMoney = iota
	inCards
	inNothing
	// unserved is for a run that has no plan or no throughput.
	unserved
)

// outlay is that of the plan, or without a wanted rate that of a request a second.
func (r *run) outlay() outlay {
	switch plan := r.CapacityPlan; {
	case r.throughput() == nil || plan != nil && !r.planned():
		return outlay{unit: unserved}
	case plan != nil && plan.MonthlyCost != nil:
		return outlay{inMoney, *plan.MonthlyCost}
	case plan != nil && plan.Cards > 0:
		return outlay{inCards, float64(plan.Cards)}
	case plan == nil && known(r.hourlyCost):
		return outlay{inMoney, *r.hourlyCost / *r.throughput()}
	case plan == nil && r.cards() > 0:
		return outlay{inCards, float64(r.cards()) / *r.throughput()}
	}
	return outlay{unit: inNothing}
}

// leastOutlay is that of a plan on the upper end of the interval.
func (r *run) leastOutlay() outlay {
	least, plan := r.outlay(), r.CapacityPlan
	if ends := r.ends(); ends != nil {
		least.amount *= (replicasAtWork(plan, ends[1]/float64(r.replica().of)) + float64(plan.Spares)) / float64(plan.Replicas)
	}
	return least
}

// compare takes amounts that differ only by rounding for equal.
func (a outlay) compare(b outlay) int {
	if a.unit == b.unit && math.Abs(a.amount-b.amount) <= 1e-9*max(a.amount, b.amount) {
		return 0
	}
	return cmp.Or(cmp.Compare(a.unit, b.unit), cmp.Compare(a.amount, b.amount))
}

// candidates holds the runs of each origin, the least outlay first, and in a tie the faster replica.
// Simulated hardware stays as it was given, since an order would be a choice.
func candidates(runs []*run) [][]*run {
	groups := byOrigin(runs)
	for _, group := range groups {
		if simulatesHardware(group) {
			continue
		}
		rates := map[*run]float64{}
		for _, r := range group {
			rates[r] = r.replica().Rate
		}
		slices.SortStableFunc(group, func(a, b *run) int { return cmp.Or(a.outlay().compare(b.outlay()), cmp.Compare(rates[b], rates[a])) })
	}
	return groups
}
