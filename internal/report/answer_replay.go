package report

import (
	"fmt"
	"slices"

	"github.com/servebench/servebench/results"
)

// replayAnswer judges a trace's one point. It says nothing of what more the server could serve.
func (r *run) replayAnswer() string {
	p := &r.Rates[0]
	replay := fmt.Sprintf("a replay of %s at %s requests/s on average%s", plural(p.Requests, "request"), figure(&p.Rate), r.where())
	switch {
	case !p.Valid:
		return joinPresent(": ", "has no valid result for "+replay, clean(clip(p.InvalidReason, exampleRunes)))
	case r.verdict(p) == withinLimits:
		return "stayed within " + r.limitPhrase() + " in " + replay
	case p.Overloaded || len(r.exceeded(p)) > 0:
		return "did not stay within " + r.limitPhrase() + " in " + replay + ": " + r.breach(p)
	}
	return "cannot be judged by " + replay + ": " + r.breach(p)
}

// rampAnswer says how far the limits held, each stretch of the ramp taken as a whole.
func (r *run) rampAnswer() string {
	ramp := "a ramp to " + placeOf(r.Rates[len(r.Rates)-1]) + r.where()
	i := r.firstNotWithin()
	if i < 0 {
		return "stayed within " + r.limitPhrase() + " over " + ramp
	}
	p := &r.Rates[i]
	why := r.breach(p)
	if len(r.Rates) > 1 {
		why = "on the way to " + placeOf(*p) + ", " + why
	}
	if p.Valid && (p.Overloaded || len(r.exceeded(p)) > 0) {
		return "did not stay within " + r.limitPhrase() + " over " + ramp + ": " + why
	}
	return "cannot be judged by " + ramp + ": " + why
}

func (r *run) firstNotWithin() int {
	return slices.IndexFunc(r.Rates, func(p results.Point) bool { return r.verdict(&p) != withinLimits })
}

// breach says why a point is not within the limits.
func (r *run) breach(p *results.Point) string {
	if !p.Valid {
		return "the point is invalid"
	}
	var parts []string
	if p.Overloaded {
		parts = append(parts, "the server was overloaded")
	}
	for _, f := range r.exceeded(p) {
		t := timingOf(f)
		parts = append(parts, fmt.Sprintf("the %s was %s %s", nameOf(f), t.measured(p.Figure(f)), t.unit))
	}
	for _, f := range r.unmeasured(p) {
		parts = append(parts, "the "+nameOf(f)+" was not measured")
	}
	return listed(parts)
}

// replayVerdict is the answer of a replay or a ramp in a few words.
func (r *run) replayVerdict() string {
	if i := r.firstNotWithin(); i >= 0 {
		return r.verdict(&r.Rates[i])
	}
	return "within " + r.theLimits()
}
