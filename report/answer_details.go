package report

import (
	"fmt"
	"slices"

	"github.com/servebench/servebench/results"
)

// details follows the answer: the limit that binds, how many requests kept the limits, and how sure the answer is.
func (r *run) details() string {
	var text string
	switch {
	case r.arrival() == arrivalRamp:
		text = "A ramp holds no rate steady, so it gives no throughput at the limit; --rates auto finds that."
	case r.arrival() == arrivalTrace && r.Rates[0].Valid:
		text = r.goodputSentence("", r.Rates[0].Goodput, r.Rates[0].Attainment)
	case r.bounded() && r.Setup.Search:
		text = "To reach " + r.theLimits() + ", " + r.SweepFurther() + "."
	case r.answered():
		var attainment *float64
		// A limit on the mean alone promises nothing of single requests.
		if known(r.SLO.Goodput) && !r.onlyMeanLimit() {
			attainment = new(*r.SLO.Goodput / *r.SLO.Throughput)
		}
		text = joinPresent(" ", r.bindingSentence(), r.goodputSentence("about ", r.SLO.Goodput, attainment), r.doubt())
	}
	if text == "" {
		return ""
	}
	return r.marked(text)
}

func (r *run) bindingSentence() string {
	if len(r.limits) == 1 || r.binding() == "" {
		return ""
	}
	return "The " + nameOf(r.binding()) + " reaches its limit first."
}

func (r *run) goodputSentence(hedge string, goodput, attainment *float64) string {
	if !known(goodput) || !known(attainment) {
		return ""
	}
	return fmt.Sprintf("Goodput is %s%s requests/s: %s%% of the requests are each within %s.", hedge, figure(goodput), percent(attainment), r.theLimits())
}

// doubt says what the two points around the answer cannot show.
func (r *run) doubt() string {
	load, _ := r.answerLoad()
	points := pointsWhere(r.Points(), isValid)
	i := slices.IndexFunc(points, func(p results.Point) bool { return p.Load() > load })
	if i < 1 {
		return ""
	}
	low, high := points[i-1], points[i]
	switch {
	case high.Overloaded:
		return "The limit lies between " + placeOf(low, high) +
			". The server is overloaded at the second, so the answer is the first, and the interval reaches to the server's capacity."
	case low.Load() < load && r.SLO.Interval == nil && len(low.StdErr) > 0 && len(high.StdErr) > 0:
		return "The points at " + placeOf(low, high) + " are too alike or too noisy to give an interval."
	}
	return ""
}
