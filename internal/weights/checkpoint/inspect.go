// Package checkpoint reads model files: config.json, safetensors weights and GGUF
// headers. It trusts none of them, and what is wrong with one is a failure.Input
// error that names the file or tensor.
package checkpoint

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

// Info is what a record says about a model.
type Info struct {
	Architecture  string // "LlamaForCausalLM", or for a GGUF file "llama"
	Parameters    int64  // tied embeddings count once; scales and buffers do not count
	ContextLength int    // 0 when the model does not say
	Quantization  string // "" when unquantized; else such as "compressed-tensors" or "q8_0"
	GGUF          string // the file to serve, when the model is a ready GGUF one
	Bytes         int64  // the size of the weight files
}

// Inspect describes a model folder or a .gguf file from its headers. In a folder
// that has both, the safetensors weights are the model.
func Inspect(path string) (Info, error) {
	gguf, err := FindGGUF(path)
	if err != nil {
		return Info{}, err
	}
	if gguf != "" {
		return inspectGGUF(gguf)
	}
	config, err := ReadConfig(path)
	count := parameterCount{config: config}
	weights, stored, weightsErr := openWeights(path, count.add)
	if weightsErr == nil {
		defer weights.Close()
	}
	// Mistral's native format has params.json in place of config.json, and its weights tell better what is wrong.
	if _, statErr := os.Stat(filepath.Join(path, "params.json")); statErr == nil {
		err = cmp.Or(weightsErr, err)
	}
	if err = cmp.Or(err, weightsErr); err != nil {
		return Info{}, err
	}
	return Info{
		Architecture:  config.Architecture,
		Parameters:    count.finish(weights.tensors, stored),
		ContextLength: config.ContextLength,
		Quantization:  config.Quantization,
		Bytes:         weights.bytes,
	}, nil
}

// FindGGUF returns the GGUF model that path is or holds (of a split one, its first
// part), or "" for a folder that has safetensors weights or no GGUF file.
func FindGGUF(path string) (string, error) {
	stat, err := os.Stat(path)
	if err != nil {
		return "", failure.Input("cannot read the model: %w", err)
	}
	if !stat.IsDir() {
		if !strings.HasSuffix(path, ".gguf") {
			return "", failure.Input("%s is not a model: name a folder or a .gguf file", path)
		}
		return path, nil
	}
	names, err := listNames(path)
	if err != nil || len(withSuffix(names, ".safetensors")) > 0 {
		return "", err
	}
	models := slices.DeleteFunc(withSuffix(names, ".gguf"), func(name string) bool {
		part := splitName.FindStringSubmatch(name)
		return strings.HasPrefix(name, "mmproj") || part != nil && part[2] != firstPart
	})
	switch len(models) {
	case 0:
		return "", nil
	case 1:
		return filepath.Join(path, models[0]), nil
	}
	return "", failure.Input("%s holds %d GGUF models, such as %q and %q: name one file as the model",
		path, len(models), models[0], models[1])
}

// Config is the part of config.json that every architecture shares.
type Config struct {
	Architecture   string
	ContextLength  int
	Quantization   string
	TiedEmbeddings bool
	// HiddenSize, VocabularySize and Layers are zero when the model does not say.
	HiddenSize, VocabularySize, Layers int64

	packedBits int64 // the width of a weight that shares its element with others
}

// ReadConfig reads the config.json of a model folder.
func ReadConfig(dir string) (Config, error) {
	type text struct {
		MaxPositions int   `json:"max_position_embeddings"`
		Positions    int   `json:"n_positions"`
		Tied         *bool `json:"tie_word_embeddings"`
		Hidden       int64 `json:"hidden_size"`
		Vocabulary   int64 `json:"vocab_size"`
		Layers       int64 `json:"num_hidden_layers"`
	}
	var file struct {
		text
		Text          text     `json:"text_config"`
		Architectures []string `json:"architectures"`
		ModelType     string   `json:"model_type"`
		Quantization  *struct {
			Method string `json:"quant_method"`
			Bits   any    `json:"bits"`
			Groups map[string]struct {
				Weights struct {
					Bits int64 `json:"num_bits"`
				} `json:"weights"`
			} `json:"config_groups"`
		} `json:"quantization_config"`
	}
	if err := ReadJSON(filepath.Join(dir, "config.json"), &file); err != nil {
		return Config{}, err
	}
	tied := cmp.Or(file.Tied, file.Text.Tied)
	config := Config{
		Architecture:   cmp.Or(append(file.Architectures, file.ModelType)...),
		ContextLength:  max(0, cmp.Or(file.MaxPositions, file.Positions, file.Text.MaxPositions)),
		TiedEmbeddings: tied != nil && *tied,
		HiddenSize:     cmp.Or(file.Text.Hidden, file.Hidden),
		VocabularySize: cmp.Or(file.Text.Vocabulary, file.Vocabulary),
		Layers:         cmp.Or(file.Text.Layers, file.Layers),
	}
	if q := file.Quantization; q != nil {
		config.Quantization = cmp.Or(q.Method, "unknown")
		bits, _ := q.Bits.(float64)
		config.packedBits = int64(bits)
		for _, group := range q.Groups {
			if b := group.Weights.Bits; b > 0 && (config.packedBits == 0 || b < config.packedBits) {
				config.packedBits = b
			}
		}
	}
	return config, nil
}
