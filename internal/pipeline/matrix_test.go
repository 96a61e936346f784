package pipeline

import (
	"context"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/runstore"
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
		if got := runstore.OutcomeOf(combine(t.Context(), errs)); got != want {
			t.Errorf("%v: outcome %s, want %s", errs, got, want)
		}
	}
}
