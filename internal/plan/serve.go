package plan

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/results"
)

// These match an architecture, or a repo's name where no config.json is at hand, as in render.
var (
	linearFamilies  = regexp.MustCompile(`(?i)qwen3([._][56]|-?next)`)
	mistralFamilies = regexp.MustCompile(`(?i)(mi|mini|magi|dev|code)stral|[mp]ixtral`)
)

// Card returns the scenario's card and their number; zero if it names none.
func (p Plan) Card() (gpu.Card, int) {
	if len(p.Scenario.Deploy.GPUs) == 0 {
		return gpu.Card{}, 0
	}
	card, _ := cards.Lookup(p.Scenario.Deploy.GPUs[0].Card)
	return card, p.Scenario.Deploy.GPUs[0].Count
}

// Serve says how the engine is to serve the model, as far as that is known.
func (p Plan) Serve(model weights.Model) engine.Spec {
	s := p.Scenario
	spec := engine.Spec{
		Engine: s.Deploy.Engine, ModelPath: model.Path, ModelName: p.ModelName(), Model: p.traitsOf(model),
		Args: s.Deploy.Args, Launcher: s.Deploy.Launcher, Command: s.Deploy.Command, Env: p.Env,
		Dir: p.Given.WorkDir, ReadyTimeout: s.Deploy.ReadyTimeout,
		MaxBatchSize: p.LargestBatch(), BestOf: s.GenerationParams.BestOf,
		PrefixCache: slices.ContainsFunc(p.Parts(), Plan.repeatsPrefixes),
	}
	spec.MaxInputTokens, spec.MaxOutputTokens = p.Longest()
	for _, part := range p.Parts() {
		spec.SpareTokens = max(spec.SpareTokens, part.Load.Workload.SpareTokens())
		spec.Inputs = max(spec.Inputs, part.Scenario.Workload.Inputs)
		spec.Reranks = spec.Reranks || part.Scenario.API().Traits().Queries
	}
	// An engine that is set up to pool generates nothing.
	if slices.ContainsFunc(p.Mix(), results.Class.Generates) {
		spec.Inputs, spec.Reranks = 0, false
	}
	spec.Card, spec.GPUCount = p.Card()
	if model.Layout != nil {
		spec.ModelContext = model.Layout.ContextTokens()
	}
	return spec
}

func (p Plan) repeatsPrefixes() bool {
	w := p.Scenario.Workload
	turns, _ := p.Conversations()
	return w.SharedPrefix > 0 || turns > 1 || w.ReusePrompts || p.Load.Workload.OnlyLengths()
}

// traitsOf says what the engine's arguments depend on.
func (p Plan) traitsOf(model weights.Model) engine.Traits {
	source := cmp.Or(model.Conversion.Source, p.Scenario.Model)
	var config checkpoint.Config
	if weights.IsLocal(source) {
		config, _ = checkpoint.ReadConfig(source)
	}
	family := cmp.Or(config.Architecture, filepath.Base(p.Scenario.Model))
	traits := engine.Traits{Family: family, LinearAttention: linearFamilies.MatchString(family)}
	if model.Layout != nil {
		traits.LinearAttention = model.Layout.HasLinearAttention()
	}
	// A GGUF file has no other form, and what a volume holds is not known.
	gguf := strings.Contains(strings.ToLower(p.Scenario.Model+model.Path), "gguf") && config.Architecture == "" || strings.HasSuffix(model.Path, ".gguf")
	if !gguf && p.Scenario.Deploy.Kubernetes.Volume.Claim == "" {
		native, _ := filepath.Glob(filepath.Join(source, "consolidated*.safetensors"))
		traits.Mistral = mistralFamilies.MatchString(family) || len(native) > 0
	}
	return traits
}
