package pipeline

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// These match an architecture, or a repo's name where no config.json is at hand, as in render.
var (
	linearFamilies  = regexp.MustCompile(`(?i)qwen3([._][56]|-?next)`)
	mistralFamilies = regexp.MustCompile(`(?i)(mi|mini|magi|dev|code)stral|[mp]ixtral`)
)

// modelTraits says what the engine's arguments depend on.
func (j *job) modelTraits() deploy.Traits {
	source := cmp.Or(j.model.conversion.Source, j.scenario.Model)
	var config checkpoint.Config
	if isLocal(source) {
		config, _ = checkpoint.ReadConfig(source)
	}
	family := cmp.Or(config.Architecture, filepath.Base(j.scenario.Model))
	traits := deploy.Traits{Family: family, LinearAttention: linearFamilies.MatchString(family)}
	if j.model.layout != nil {
		traits.LinearAttention = j.model.layout.HasLinearAttention()
	}
	// A GGUF file has no other form, and what a volume holds is not known.
	gguf := strings.Contains(strings.ToLower(j.scenario.Model+j.model.path), "gguf") && config.Architecture == "" || strings.HasSuffix(j.model.path, ".gguf")
	if !gguf && j.scenario.Deploy.Kubernetes.Volume.Claim == "" {
		native, _ := filepath.Glob(filepath.Join(source, "consolidated*.safetensors"))
		traits.Mistral = mistralFamilies.MatchString(family) || len(native) > 0
	}
	return traits
}
