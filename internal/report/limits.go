package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// timing is a duration of a request that can have limits.
type timing struct {
	// key begins the names of its figures in a record.
	key       string
	title     string
	unit      string
	perSecond float64
}

var (
	latency = timingOf(results.MeanLatency)
	ttft    = timingOf("ttft_mean")
	tpot    = timingOf("tpot_mean")
	itl     = timingOf("itl_mean")
)

func timingOf(f results.Figure) timing {
	t := f.Metric().Timing
	switch {
	case t == nil: // a later release's figure is shown by its key
		return timing{string(f), clean(string(f)), "s", 1}
	case t.Streamed:
		return timing{t.Key, t.Label, "ms", 1000}
	}
	return timing{t.Key, capitalized(t.Label), "s", 1}
}

// statisticOf is "mean" or a percentile, such as "p90".
func statisticOf(f results.Figure) string { return f.Metric().Statistic() }

// nameOf reads "mean latency" or "p90 TTFT".
func nameOf(f results.Figure) string { return clean(f.Metric().Label) }

func (t timing) figure(statistic string) results.Figure {
	return results.Figure(t.key + "_" + statistic)
}

// measured shows a time in the timing's unit, without the unit.
func (t timing) measured(value *float64) string {
	if t.unit == "ms" {
		return milliseconds(value)
	}
	return seconds(value)
}

// setting shows a limit as the user gave it, without the noise that scaling adds.
func (t timing) setting(limit float64) string {
	return significant(limit*t.perSecond, 12) + " " + t.unit
}

// limited lists the figures that have a limit.
func (r *run) limited() []results.Figure { return slices.Sorted(maps.Keys(r.limits)) }

func (r *run) limitOn(f results.Figure) string { return timingOf(f).setting(r.limits[f]) }

func (r *run) onlyMeanLimit() bool { return len(r.limits) == 1 && r.limits[results.MeanLatency] > 0 }

// limitPhrase follows "within": "3.7 s", or "a mean latency of 2 s and a p90 TTFT of 500 ms".
func (r *run) limitPhrase() string {
	if r.onlyMeanLimit() {
		return r.limitOn(results.MeanLatency)
	}
	var parts []string
	for _, f := range r.limited() {
		parts = append(parts, "a "+nameOf(f)+" of "+r.limitOn(f))
	}
	return listed(parts)
}

// limitList is limitPhrase for a table, with the limit that binds marked.
func (r *run) limitList() string {
	var parts []string
	for _, f := range r.limited() {
		part := nameOf(f) + " " + r.limitOn(f)
		if len(r.limits) > 1 && f == r.binding() {
			part += " (binds)"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func (r *run) theLimits() string {
	if len(r.limits) == 1 {
		return "the limit"
	}
	return "the limits"
}

// binding is the figure that is at its limit in the answer. It is empty without an answer, and at a cap or a peak.
func (r *run) binding() results.Figure {
	switch {
	case !r.answered() || r.SLO.Binding == results.BoundByFailures || r.SLO.Binding == results.BoundByPeak:
		return ""
	case len(r.limits) == 1:
		return r.limited()[0]
	}
	return r.SLO.Binding
}

// exceeded lists the point's figures that are over their limits.
func (r *run) exceeded(p *results.Point) []results.Figure {
	return slices.DeleteFunc(r.limited(), func(f results.Figure) bool {
		return !known(p.Figure(f)) || *p.Figure(f) <= r.limits[f]
	})
}

// unmeasured lists the limited figures that the point lacks, such as TTFT without streaming.
func (r *run) unmeasured(p *results.Point) []results.Figure {
	return slices.DeleteFunc(r.limited(), func(f results.Figure) bool { return known(p.Figure(f)) })
}

// dropUnjudgedGoodput removes the zeros of points whose requests could not be held to a limit.
func (r *run) dropUnjudgedGoodput() {
	points := r.Points()
	for i := range points {
		if p := &points[i]; len(r.unmeasured(p)) > 0 {
			p.Goodput, p.Attainment = nil, nil
		}
	}
}

const withinLimits = "within"

// verdict judges a point against the limits in a few words.
func (r *run) verdict(p *results.Point) string {
	switch {
	case !p.Valid:
		return "invalid"
	case p.Overloaded:
		return "overloaded"
	case len(r.exceeded(p)) > 0:
		return "over on " + names(r.exceeded(p))
	case len(r.unmeasured(p)) > 0:
		return "no " + names(r.unmeasured(p))
	}
	return withinLimits
}

func names(figures []results.Figure) string {
	parts := make([]string, len(figures))
	for i, f := range figures {
		if parts[i] = nameOf(f); f == results.BoundByFailures {
			parts[i] = "failures"
		}
	}
	return listed(parts)
}

// reason is the record's reason for having no answer, or a cautious one, with its keys put into words.
func (r *run) reason() string {
	text := r.SLO.Reason
	if start, found := strings.CutSuffix(text, "is within "+r.limits.String()); found {
		text = start + "is within " + r.theLimits()
	}
	for _, f := range r.limited() {
		text = strings.ReplaceAll(text, string(f), "the "+nameOf(f))
	}
	return clean(text)
}
