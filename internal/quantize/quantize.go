// Package quantize turns a model folder into the weights that a server loads, and
// owns the cache of the results. It streams, so a model need not fit in memory.
package quantize

import (
	"context"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/checkpoint"
	"github.com/servebench/servebench/internal/failure"
)

const modeNone = "none"

// A mode is one way to convert a model. The cache knows no more of it than this,
// so its output may be a file or a folder.
type mode struct {
	name string
	// version is part of the cache key: raise it whenever the output would change.
	version int
	// output is the name of the result inside its cache entry.
	output string
	// prepare reads everything but the weights, and refuses what it cannot convert.
	prepare func(dir string, config checkpoint.Config) (converter, error)
	// verify cheaply checks a result, and returns its size.
	verify func(path string) (int64, error)
}

// A converter writes one model to a path that does not exist yet, and syncs it.
type converter func(ctx context.Context, weights *checkpoint.Weights, path string, progress func(done, total int64)) error

var modes = []mode{ggufMode(encodingF16), ggufMode(encodingQ8)}

// Modes returns the names that Check and Cached accept.
func Modes() []string {
	names := []string{modeNone}
	for _, m := range modes {
		names = append(names, m.name)
	}
	return names
}

// Check reports why a model cannot be converted. It reads only the configuration
// and tokenizer files, so it can run before the weights are downloaded.
func Check(modelDir, mode string) error {
	if mode == modeNone {
		return nil
	}
	m, err := findMode(mode)
	if err != nil {
		return err
	}
	_, err = m.converterFor(modelDir)
	return err
}

func findMode(name string) (mode, error) {
	i := slices.IndexFunc(modes, func(m mode) bool { return m.name == name })
	if i < 0 {
		return mode{}, failure.Input("unknown quantize mode %q: use one of %s", name, strings.Join(Modes(), ", "))
	}
	return modes[i], nil
}

func (m mode) converterFor(dir string) (converter, error) {
	gguf, err := checkpoint.FindGGUF(dir)
	if err != nil {
		return nil, err
	}
	if gguf != "" {
		return nil, failure.Input("%s is already a GGUF file: serve it as it is with quantize mode none", gguf)
	}
	config, err := checkpoint.ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	if config.Quantization != "" {
		return nil, failure.Input("%s is already quantized (%q): serve it as it is with quantize mode none "+
			"(on engine command or target attach), or name its unquantized source", dir, config.Quantization)
	}
	return m.prepare(dir, config)
}
