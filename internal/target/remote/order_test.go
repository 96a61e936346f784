package remote

import (
	"maps"
	"testing"

	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/scenarios"
)

func TestTheAgentStaysOnlineWhereTheServerIsOffline(t *testing.T) {
	s := scenarios.Default()
	s.Deploy.Env = map[string]string{"HF_HUB_OFFLINE": "1", "PATH": "/opt/bin"}
	p := plan.Outline(s)
	p.Env = s.Deploy.Env
	if order := OrderFor(p); !maps.Equal(order.Env, map[string]string{"PATH": "/opt/bin"}) || order.Scenario.Deploy.Env["HF_HUB_OFFLINE"] != "1" {
		t.Errorf("the agent gets %v, and the server %v", order.Env, order.Scenario.Deploy.Env)
	}
}

func TestTheHostGetsTheUsersOfflineModeAndTheScenariosEmptyVariables(t *testing.T) {
	t.Setenv("HF_ENDPOINT", "")
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("TRANSFORMERS_OFFLINE", "")
	p := plan.Outline(scenarios.Default())
	host := &Target{Setup: target.Setup{Progress: progress.New(progress.Unseen{}, "", p.Secrets())}}
	want := map[string]string{"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
	order := Order{Env: map[string]string{"CUDA_VISIBLE_DEVICES": ""}}
	if err := host.lend(t.Context(), p, &order); err != nil || !maps.Equal(order.Env, want) {
		t.Errorf("the host gets %v (%v)", order.Env, err)
	}
}
