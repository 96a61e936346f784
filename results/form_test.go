package results_test

import (
	"math"
	"testing"

	"github.com/servebench/servebench/results"
)

func TestSharesOfForms(t *testing.T) {
	pointOf := func(counts map[results.Form]int) results.Point {
		tally := results.NewTally(results.Criteria{})
		for form, count := range counts {
			for range count {
				tally.Add(&results.Sample{Phase: results.Measured, Latency: 1, Form: form})
				tally.Add(&results.Sample{Phase: results.WarmUp, Latency: 1, Form: results.MalformedCall})
			}
		}
		return tally.Point()
	}
	p := pointOf(map[results.Form]int{
		results.ValidCall: 6, results.CutCall: 1, results.MissingCall: 1, results.NoCall: 7, results.CutText: 1, results.ValidJSON: 3, results.CutJSON: 1, "": 9,
	})
	for name, want := range map[results.Figure]float64{"valid_call_rate": 6.0 / 8, "valid_json_rate": 3.0 / 4, "call_rate": 7.0 / 20, "cut_rate": 3.0 / 20} {
		if got := p.Figure(name); got == nil || *got != want {
			t.Errorf("%s is %v, want %g", name, got, want)
		}
	}
	// Agresti and Coull add two successes and two failures: 8 of 12.
	if got, want := p.StdErr["valid_call_rate"], 0.136; math.Abs(got-want) > 0.001 {
		t.Errorf("the standard error is %g, want %g", got, want)
	}
	// A model that never calls has no share of valid calls, which would pass a requirement.
	p = pointOf(map[results.Form]int{results.NoCall: 5})
	if p.Figure("valid_call_rate") != nil || p.Figure("valid_json_rate") != nil || *p.Figure("call_rate") != 0 {
		t.Errorf("without calls the forms %v have shares", p.Forms)
	}
}
