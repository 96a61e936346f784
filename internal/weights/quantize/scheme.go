package quantize

import "github.com/servebench/servebench/internal/weights/quantize/internal/kernel"

// group is the columns, and for a block also the rows, that share a scale.
const group = 128

// A scheme is one of compressed-tensors' ways to store a linear layer.
type scheme struct {
	mode, name, format string
	code               kernel.Code
	// blockRows and blockColumns share one scale; zero columns means a whole row.
	blockRows, blockColumns int64
}

var schemes = []scheme{
	{mode: "fp8", name: "FP8_DYNAMIC", format: "float-quantized", code: kernel.FP8, blockRows: 1},
	{mode: "fp8-block", name: "FP8_BLOCK", format: "float-quantized", code: kernel.FP8, blockRows: group, blockColumns: group},
	{mode: "int8", name: "W8A8", format: "int-quantized", code: kernel.Int8, blockRows: 1},
	{mode: "int4", name: "W4A16", format: "pack-quantized", code: kernel.Int4, blockRows: 1, blockColumns: group},
}

// quantizationConfig is the key of that name in config.json. It leaves out scale_dtype and
// zp_dtype, which compressed-tensors before 0.13, and so older vLLM, rejects.
func (s scheme) quantizationConfig(ignore []string) map[string]any {
	arguments := func(strategy string, dynamic bool, observer any) map[string]any {
		return map[string]any{
			"num_bits": 8, "type": map[bool]string{true: "float", false: "int"}[s.code == kernel.FP8], "symmetric": true,
			"strategy": strategy, "dynamic": dynamic, "group_size": nil, "block_structure": nil, "actorder": nil,
			"observer": observer, "observer_kwargs": struct{}{},
		}
	}
	weights, activations := arguments("channel", false, "memoryless_minmax"), arguments("token", true, nil)
	switch {
	case s.blockRows > 1:
		weights["strategy"], weights["block_structure"] = "block", []int{group, group}
		activations["strategy"], activations["group_size"] = "group", group
	case s.code == kernel.Int4:
		weights["num_bits"], weights["strategy"], weights["group_size"] = 4, "group", group
		activations = nil
	}
	return map[string]any{
		"quant_method": "compressed-tensors", "format": s.format, "quantization_status": "compressed", "version": "0.18.0",
		"global_compression_ratio": nil, "kv_cache_scheme": nil, "transform_config": struct{}{}, "ignore": ignore,
		"config_groups": map[string]any{s.name: map[string]any{
			"targets": []string{"Linear"}, "format": s.format, "weights": weights, "input_activations": activations, "output_activations": nil,
		}},
	}
}

// recipe is what llm-compressor would take to make the same checkpoint.
func (s scheme) recipe(ignore []string) map[string]any {
	modifier := map[string]any{"targets": []string{"Linear"}, "ignore": ignore, "scheme": s.name}
	return map[string]any{"default_stage": map[string]any{"default_modifiers": map[string]any{"QuantizationModifier": modifier}}}
}
