// Package quantize turns a model folder into the weights that a server loads, and
// owns the cache of the results. It streams, so a model need not fit in memory.
package quantize

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

const (
	modeNone    = "none"
	modeCommand = "command"
)

// Job is a model to convert.
type Job struct {
	Source string // the model's folder, or a GGUF file
	// SourceID is repo@commit. When it is empty, the source is identified by its
	// files' names, sizes and times.
	SourceID string
	Mode     string
	// Ignore names further modules that the compressed-tensors modes leave as they are.
	Ignore []string
	// Command is the program of mode command, which runs in Dir.
	Command []string
	Dir     string
	// CommandDigest is DigestCommand's, taken once, since the command may write a file that it names.
	CommandDigest string
	// Log, if set, takes an outside program's output.
	Log io.Writer
	// Progress, if set, is told how many source bytes are converted. Calls never overlap.
	Progress func(done, total int64)
}

// A mode is one way to convert a model.
type mode struct {
	name string
	// version is part of the cache key: raise it whenever the output would change.
	version int
	format  Format
	// prepare reads everything but the weights, and refuses what it cannot convert.
	prepare func(Job) (converter, error)
}

// A converter fills an empty folder, and may add its findings to the receipt.
type converter func(ctx context.Context, dir string, receipt *Receipt) error

// Format is the kind of files that a mode writes.
type Format int

// AnyFormat is that of the modes none and command.
const (
	AnyFormat Format = iota
	CompressedTensors
	GGUF
)

var modes = slices.Concat(
	compressedModes(),
	[]mode{ggufMode(encodingQ8), ggufMode(encodingF16), ggufMode(encodingBF16), ggufMode(encodingF32)},
	llamaQuantizeModes(),
	[]mode{{name: modeCommand, version: 2, prepare: prepareCommand}},
)

// Modes returns the names that a Job may have.
func Modes() []string {
	names := []string{modeNone}
	for _, m := range modes {
		names = append(names, m.name)
	}
	return names
}

// FormatOf returns what a mode writes.
func FormatOf(mode string) Format {
	m, _ := findMode(mode)
	return m.format
}

// Check reports why a model cannot be converted. It reads only the configuration
// and tokenizer files, so it can run before the weights are downloaded.
func Check(job Job) error {
	if job.Mode == modeNone {
		return nil
	}
	_, err := job.converter()
	return err
}

func findMode(name string) (mode, error) {
	i := slices.IndexFunc(modes, func(m mode) bool { return m.name == name })
	if i < 0 {
		return mode{}, failure.Input("unknown quantize mode %q: use one of %s", name, strings.Join(Modes(), ", "))
	}
	return modes[i], nil
}

func (j Job) converter() (converter, error) {
	m, err := findMode(j.Mode)
	switch {
	case err != nil:
		return nil, err
	case len(j.Ignore) > 0 && m.format != CompressedTensors:
		return nil, failure.Input("mode %s cannot leave layers out: remove --ignore (quantize.ignore), or use fp8, fp8-block, int8 or int4", j.Mode)
	case len(j.Command) > 0 && m.name != modeCommand:
		return nil, failure.Input("mode %s runs no command: remove it, or use mode command", j.Mode)
	}
	return m.prepare(j)
}

// unquantizedConfig refuses a source whose weights have been rounded before.
func unquantizedConfig(source string) (checkpoint.Config, error) {
	gguf, err := checkpoint.FindGGUF(source)
	if err != nil {
		return checkpoint.Config{}, err
	}
	if gguf != "" {
		return checkpoint.Config{}, failure.Input("%s is already a GGUF file: serve it as it is with quantize mode none", gguf)
	}
	config, err := checkpoint.ReadConfig(source)
	if err == nil && config.Quantization != "" {
		err = failure.Input("%s is already quantized (%q): serve it as it is with quantize mode none, or name its unquantized source",
			source, config.Quantization)
	}
	return config, err
}
