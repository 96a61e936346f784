package quantize

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/quantize/internal/kernel"
)

const configName = "config.json"

func compressedModes() (modes []mode) {
	for _, s := range schemes {
		modes = append(modes, mode{name: s.mode, version: 1, format: CompressedTensors, prepare: func(job Job) (converter, error) {
			config, err := unquantizedConfig(job.Source)
			if err != nil {
				return nil, err
			}
			if transposedFamilies.MatchString(config.Architecture) {
				return nil, failure.Input("%s is a %s, whose matrices are stored transposed and would load as noise: use mode none or command",
					job.Source, config.Architecture)
			}
			companions, err := checkpoint.Companions(job.Source)
			if err != nil {
				return nil, err
			}
			ignore, err := compilePatterns(job.Ignore)
			return compression{job, s, config, ignore, companions}.write, err
		}})
	}
	return modes
}

// compression writes a compressed-tensors checkpoint.
type compression struct {
	job    Job
	scheme scheme
	config checkpoint.Config
	ignore []pattern
	// companions are the files to copy.
	companions []string
}

func (c compression) write(ctx context.Context, dir string, receipt *Receipt) error {
	weights, err := checkpoint.OpenWeights(c.job.Source)
	if err != nil {
		return err
	}
	defer weights.Close()
	if err := checkComplete(weights.Tensors(), c.config); err != nil {
		return err
	}
	tensors, err := splitExperts(weights.Tensors(), c.config.HiddenSize)
	if err != nil {
		return err
	}
	chosen, err := selectModules(tensors, c.ignore, c.config.VocabularySize)
	if err != nil {
		return err
	}
	layers, err := c.writeTensors(ctx, dir, tensors, chosen)
	if err != nil {
		return err
	}
	receipt.Layers = make([]Layer, len(layers))
	for i, layer := range layers {
		receipt.Layers[i] = layer.layer()
	}
	receipt.Ignore, receipt.Warnings = chosen.ignore, c.warnings(layers)
	if len(tensors) > len(weights.Tensors()) && !expertMergingFamilies.MatchString(c.config.Architecture) {
		receipt.Warnings = append(receipt.Warnings, fmt.Sprintf("The experts were split, as llm-compressor does for vLLM. Transformers may load "+
			"this %s with random experts: do not evaluate it there if it reports missing weights.", c.config.Architecture))
		if err := writeModelCard(dir, receipt); err != nil {
			return err
		}
	}
	return c.writeCompanions(ctx, dir, chosen.ignore)
}

// writeTensors quantizes the chosen matrices, which it returns, and copies the other tensors.
func (c compression) writeTensors(ctx context.Context, dir string, tensors []checkpoint.Tensor, chosen selection) (layers []*linear, _ error) {
	modules := make([]module, len(tensors))
	for i := range tensors {
		t := &tensors[i]
		if name, isMatrix := moduleOf(t); !isMatrix || !chosen.quantized[name] {
			modules[i] = &copied{source: t}
			continue
		}
		layer, err := newLinear(c.scheme, t)
		if err != nil {
			return nil, err
		}
		layers, modules[i] = append(layers, layer), layer
	}
	files, err := createShards(dir, modules)
	for _, file := range files {
		defer file.Close()
	}
	if err == nil {
		works := make([]work, len(modules))
		for i, m := range modules {
			works[i] = m.work()
		}
		err = stream(ctx, works, c.job.Progress)
	}
	for _, file := range files {
		if err == nil {
			err = writeError(file.Sync())
		}
	}
	return layers, err
}

// copied is a tensor that stays as it is.
type copied struct {
	source *checkpoint.Tensor
	place
}

func (c *copied) slots() []slot {
	return []slot{{c.source, "", c.source.DType, c.source.Shape, &c.place}}
}

// work checks weights only: a mask or a clipping bound may rightly be infinite.
func (c *copied) work() work {
	t := c.source
	float, isFloat := floats[t.DType]
	checked := isFloat && !checkpoint.IsBuffer(t.Name) && (strings.HasSuffix(t.Name, "weight") || strings.HasSuffix(t.Name, "bias"))
	return work{tensor: t, unit: 8, convert: func(source []byte, offset int64, _ *scratch) error {
		if checked {
			if largest := kernel.Largest(float, source); !kernel.Finite(largest) {
				return damagedError(t, largest)
			}
		}
		return c.write(source, offset)
	}}
}

func (c compression) warnings(layers []*linear) (warnings []string) {
	if !knownFamilies.MatchString(c.config.Architecture) {
		warnings = append(warnings, fmt.Sprintf("The layers to keep are not known for %s. Read the list of quantized layers in %s, "+
			"and leave out any router or embedding with --ignore (quantize.ignore).", c.config.Architecture, ReceiptName))
	}
	ragged := func(l *linear) bool {
		return l.blockRows > 1 && l.rows%group != 0 && mergedPart.MatchString(l.layer().Name)
	}
	if i := slices.IndexFunc(layers, ragged); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("%s has %d rows, and vLLM can merge block-quantized layers only at multiples of %d. "+
			"Use mode fp8 if it refuses the model.", layers[i].layer().Name, layers[i].rows, group))
	}
	return warnings
}

func (c compression) writeCompanions(ctx context.Context, dir string, ignore []string) error {
	if err := copyFiles(ctx, dir, c.job.Source, c.companions); err != nil {
		return err
	}
	recipe, _ := yaml.Marshal(c.scheme.recipe(ignore))
	if err := writeFile(filepath.Join(dir, "recipe.yaml"), recipe); err != nil {
		return err
	}
	config, err := checkpoint.ReadFile(filepath.Join(c.job.Source, configName))
	if err != nil {
		return err
	}
	// The text is extended rather than decoded, which keeps its order, its numbers' spelling and Python's Infinity.
	added, _ := json.MarshalIndent(c.scheme.quantizationConfig(ignore), "  ", "  ")
	config = bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(config), []byte("}")))
	if !bytes.HasSuffix(config, []byte("{")) {
		config = append(config, ',')
	}
	return writeFile(filepath.Join(dir, configName), fmt.Appendf(config, "\n  \"quantization_config\": %s\n}\n", added))
}
