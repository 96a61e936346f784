package quantize

import (
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

var (
	// knownFamilies matches the architectures whose layers keptModules was written for.
	knownFamilies = regexp.MustCompile(`(?i)^(llama|mistral|ministral|mixtral|qwen|gemma)`)
	// transposedFamilies have Conv1D layers, which look like linear ones in a checkpoint.
	transposedFamilies = regexp.MustCompile(`(?i)^(gpt2|openai-?gpt)`)
	// expertMergingFamilies are those whose split experts transformers is known to put together again.
	expertMergingFamilies = regexp.MustCompile(`(?i)^qwen3(_5)?_?moe`)
)

// checkComplete refuses weights that are not those which config.json describes. Transformers
// would fill in what is missing with random values.
func checkComplete(tensors []checkpoint.Tensor, config checkpoint.Config) error {
	file := tensors[0].File
	if !knownFamilies.MatchString(config.Architecture) {
		return nil
	}
	layers := map[string]bool{}
	for _, t := range tensors {
		layers[layerNumber.FindString(t.Name)] = true
	}
	for layer := range config.Layers {
		if !layers["."+strconv.FormatInt(layer, 10)+"."] {
			return failure.Input("config.json gives %d layers, and the weights in %s lack layer %d: download or save the model again",
				config.Layers, filepath.Dir(file), layer)
		}
	}
	return nil
}
