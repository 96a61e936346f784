package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/servebench/servebench/results"
)

// details follows the answer: what binds, how many requests kept the limits, and how sure the answer is.
func (r *run) details() string {
	var text string
	switch {
	case r.Predicted:
		text = joinPresent(" ", wordIf(r.answered() && r.binding() != "" && len(r.limits) > 1, r.bindingSentence()), r.fitSentence())
	case r.arrival() == arrivalRamp:
		text = "A ramp holds no rate steady, so it gives no throughput at the limit; --rates auto finds that."
	case r.arrival() == arrivalTrace && r.Rates[0].Valid:
		text = r.goodputSentence("", r.Rates[0].Goodput, r.Rates[0].Attainment)
	case r.bounded():
		text = joinPresent(" ", wordIf(r.Setup.Search, "To reach "+r.theLimits()+", "+r.SweepFurther()+"."), r.unseenShare())
	case r.answered():
		var attainment *float64
		// A limit on the mean alone promises nothing of single requests.
		if known(r.SLO.Goodput) && !r.onlyMeanLimit() {
			attainment = new(*r.SLO.Goodput / *r.SLO.Throughput)
		}
		text = joinPresent(" ", r.bindingSentence(), r.goodputSentence("about ", r.SLO.Goodput, attainment), r.doubt(), r.unseenShare())
	}
	if text = joinPresent(" ", text, r.course()); text == "" {
		return ""
	}
	return r.marked(text)
}

func (r *run) bindingSentence() string {
	switch {
	case r.SLO.Binding == results.BoundByPeak:
		return "The throughput peaks there, within " + r.theLimits() + ": more load lowers it."
	case r.SLO.Binding == results.BoundByFailures:
		return "The server is still within " + r.theLimits() + " there, but more load makes requests" +
			wordIf(r.SLO.BindingClass != "", " of the class "+clean(r.SLO.BindingClass)) + " fail" + r.firstFailures() + "."
	case r.binding().Metric().Class != "":
		m := r.binding().Metric()
		return "The class " + m.Class + " binds: its " + nameOf(m.Timing.Figure(m.Percentile)) + " reaches its limit first."
	case len(r.limits) == 1 || r.binding() == "":
		return ""
	}
	return "The " + nameOf(r.binding()) + " reaches its limit first."
}

// firstFailures is the phrase " (HTTP 429 at batch size 13)", or nothing.
func (r *run) firstFailures() string {
	for _, p := range r.Points() {
		if p.Load() > r.SLO.Load() && len(p.Errors) > 0 {
			return " (" + className(commonest(p.Errors)) + " at " + placeOf(p) + ")"
		}
	}
	return ""
}

func commonest(errors map[results.ErrorClass]int) results.ErrorClass {
	return slices.MaxFunc(slices.Sorted(maps.Keys(errors)), func(a, b results.ErrorClass) int { return cmp.Compare(errors[a], errors[b]) })
}

func className(class results.ErrorClass) string {
	statuses := map[results.ErrorClass]string{results.ClassRateLimited: "HTTP 429", results.ClassRejected: "HTTP 4xx", results.ClassServer: "HTTP 5xx"}
	return cmp.Or(statuses[class], clean(string(class)))
}

func (r *run) goodputSentence(hedge string, goodput, attainment *float64) string {
	if !known(goodput) || !known(attainment) {
		return ""
	}
	return fmt.Sprintf("Goodput is %s%s requests/s: %s%% of the requests are each within %s.", hedge, figure(goodput), percent(attainment), r.theLimits())
}

// doubt says where the curve through the points is a poor guide.
func (r *run) doubt() string {
	// A load whose interval spans less than this ratio is known well enough to set.
	const vague = 1.5
	slo := r.SLO
	if slo.Reason != "" {
		return capitalized(r.reason()) + ". The answer is the lower point's; measure between them to raise it."
	}
	var overload, spread string
	valid := pointsWhere(r.Points(), isValid)
	if i := slices.IndexFunc(valid, func(p results.Point) bool { return p.Load() > slo.Load() }); i >= 0 && valid[i].Overloaded {
		overload = fmt.Sprintf("At %s the server is overloaded, and finishes %s requests/s.", placeOf(valid[i]), figure(cmp.Or(valid[i].Capacity, valid[i].Throughput)))
	}
	// An open loop's rate is its throughput, whose interval is given.
	if known(slo.BatchSize) && !r.sessions() && slo.Interval != nil && known(slo.LoadAtLeast) && known(slo.LoadAtMost) && *slo.LoadAtMost > vague**slo.LoadAtLeast {
		spread = "The batch size may be anywhere from " + oneDecimal(slo.LoadAtLeast) + " to " + oneDecimal(slo.LoadAtMost) + "."
	}
	return joinPresent(" ", overload, spread)
}

// unseenShare names the largest share of requests that so few would miss altogether 1 time in 20.
func (r *run) unseenShare() string {
	n := r.SLO.Requests
	if n <= 0 || n >= results.SureRequests {
		return ""
	}
	return fmt.Sprintf("With only %s near the answer, it cannot exclude far slower ones that make up to %s%% of the traffic.",
		plural(n, "request"), significant(100*(1-math.Pow(0.05, 1/float64(n))), 2))
}
