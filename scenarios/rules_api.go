package scenarios

import (
	"cmp"

	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
)

const maxInputs = 10_000

// API is the one asked for, or else the one whose whole route the URL names.
func (s *Scenario) API() loadgen.API {
	return cmp.Or(loadgen.API(s.Workload.API), loadgen.APIOfRoute(secret.PublicURL(s.Deploy.URL)))
}

// api refuses the settings that the API has no place for.
func (c checker) api() {
	w, name := c.Workload, c.API()
	api := name.Traits()
	c.require(api.Choices || c.GenerationParams.BestOf == 1, "generation_params.best_of", "must be 1 with the %s API, which gives one reply", name)
	c.require(api.Limits || w.Output != "forced", "workload.output", "must be natural with the %s API, which carries no length", name)
	for _, field := range api.Owns {
		_, given := w.ExtraBody[field]
		c.require(!given, join("workload.extra_body", field), "cannot hold %s, since the figures depend on what bench sends there", field)
	}
	if !api.Pools {
		c.require(w.Inputs == 0, "workload.inputs", "is for the embeddings and rerank APIs, not %s; set workload.api", name)
		return
	}
	c.count("workload.inputs", w.Inputs, 1, maxInputs)
	c.require(w.Inputs*c.GenerationParams.MaxInputTokens <= maxTokens, "workload.inputs", "makes requests of over %d tokens; lower it, or the length of each", maxTokens)
	c.require(w.Inputs == 1 || w.Trace == "", "workload.inputs", "must be 1 with a trace, each of whose rows is one request")
	c.require(!api.Queries || w.SharedPrefix == 0, "workload.shared_prefix", "cannot be given with the %s API, where each request begins with its own query", name)
	c.require(w.Turns <= 1, "workload.turns", "needs replies, and the %s API generates none", name)
	for _, path := range []string{"workload.output_spread", "reward_model.url", "score.judge.url", "score.against"} {
		c.require(!c.isSet(path), path, "needs replies, and the %s API generates none", name)
	}
}
