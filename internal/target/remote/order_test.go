package remote

import (
	"maps"
	"testing"

	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/scenarios"
)

func TestAVariableThatTheScenarioEmptiesIsEmptyOnTheHost(t *testing.T) {
	t.Setenv("HF_ENDPOINT", "")
	p := plan.Outline(scenarios.Default())
	host := &Target{Setup: target.Setup{Progress: progress.New(progress.Unseen{}, "", p.Secrets())}}
	want := map[string]string{"CUDA_VISIBLE_DEVICES": ""}
	order := Order{Env: maps.Clone(want)}
	if err := host.lend(t.Context(), p, &order); err != nil || !maps.Equal(order.Env, want) {
		t.Errorf("the host gets %v (%v)", order.Env, err)
	}
}
