package pipeline

import (
	"context"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

func TestMatrixTakesItsGravestOutcome(t *testing.T) {
	model, input := failure.Model("slow"), failure.Input("wrong")
	for want, errs := range map[results.Outcome][]error{
		results.OutcomePassed:      {nil, nil},
		results.OutcomeModelFailed: {nil, model},
		results.OutcomeBadInput:    {model, input},
		results.OutcomeNotMeasured: {model, errBroken, input},
		results.OutcomeInterrupted: {errBroken, context.Canceled},
	} {
		if got := OutcomeOf(combine(t.Context(), errs)); got != want {
			t.Errorf("%v: outcome %s, want %s", errs, got, want)
		}
	}
}

func TestOnlyTheServersFailuresCountAgainstTheModel(t *testing.T) {
	for _, c := range []struct {
		classes map[results.ErrorClass]int
		want    results.Outcome
	}{
		{map[results.ErrorClass]int{results.ClassConnect: 3}, results.OutcomeModelFailed},
		{map[results.ErrorClass]int{results.ClassConnect: 4}, results.OutcomeNotMeasured},
		{map[results.ErrorClass]int{results.ClassClient: 1}, results.OutcomeNotMeasured},
	} {
		if got := OutcomeOf(blame(c.classes[results.ClassClient] > 0, c.classes, 4, "failed")); got != c.want {
			t.Errorf("%v of 4 requests: outcome %s, want %s", c.classes, got, c.want)
		}
	}
}
