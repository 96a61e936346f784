package quantize

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/quantize/internal/kernel"
)

// family is a small checkpoint with the tensor names of a real architecture.
type family struct {
	config object
	dtype  checkpoint.DType
	shapes map[string][]int64
	// ignore is what llm-compressor's examples leave unquantized in that architecture.
	ignore []string
	edit   func(name string, data []byte)
}

func mistral(dtype checkpoint.DType) family {
	return family{
		config: object{"architectures": []string{"MistralForCausalLM"}, "hidden_size": 256, "vocab_size": 64},
		dtype:  dtype, ignore: []string{"lm_head", "re:.*embed_tokens.*"},
		shapes: map[string][]int64{
			"model.embed_tokens.weight": {64, 256}, "lm_head.weight": {64, 256}, "model.norm.weight": {256},
			"model.layers.0.self_attn.q_proj.weight": {256, 256}, "model.layers.0.self_attn.q_proj.bias": {256},
			"model.layers.0.self_attn.o_proj.weight": {3, 128},
			"model.layers.0.mlp.down_proj.weight":    {300, 2432}, // more than one chunk, and a partial block of rows
		},
	}
}

func ragged() family {
	f := mistral(checkpoint.BF16)
	f.shapes["model.layers.0.mlp.down_proj.weight"] = []int64{131, 333}
	return f
}

func qwenMoE() family {
	const layer = "model.language_model.layers.0."
	return family{
		config: object{"architectures": []string{"Qwen3_5MoeForConditionalGeneration"}, "text_config": object{"hidden_size": 256, "vocab_size": 64}},
		dtype:  checkpoint.BF16,
		ignore: []string{
			"lm_head", "re:.*embed_tokens.*", "re:.*visual.*", "re:.*mlp.gate$", "re:.*shared_expert_gate.*", "re:.*norm.*",
			"re:.*conv1d.*", "re:.*linear_attn.*", "re:.*mtp.*",
		},
		shapes: map[string][]int64{
			"model.language_model.embed_tokens.weight": {64, 256}, "lm_head.weight": {64, 256},
			layer + "mlp.experts.gate_up_proj": {3, 256, 256}, layer + "mlp.experts.down_proj": {3, 256, 128},
			layer + "mlp.gate.weight": {3, 256}, layer + "mlp.shared_expert_gate.weight": {1, 256},
			layer + "mlp.shared_expert.gate_proj.weight": {128, 256}, layer + "self_attn.q_norm.weight": {128},
			layer + "linear_attn.in_proj_a.weight": {32, 256}, layer + "linear_attn.conv1d.weight": {16, 1, 4}, layer + "linear_attn.A_log": {7},
			"model.visual.blocks.0.attn.qkv.weight": {96, 32}, "model.visual.pos_embed.weight": {9, 32}, "mtp.fc.weight": {256, 512},
		},
	}
}

func gemma() family {
	const layer = "model.language_model.layers.0."
	return family{
		config: object{"architectures": []string{"Gemma4ForConditionalGeneration"}, "text_config": object{"hidden_size": 256, "vocab_size": 64}},
		dtype:  checkpoint.BF16, ignore: []string{"lm_head", "re:.*embed.*", "re:.*router", "re:.*vision_tower.*"},
		shapes: map[string][]int64{
			"model.language_model.embed_tokens.weight": {64, 256}, layer + "self_attn.k_proj.weight": {128, 256},
			layer + "experts.gate_up_proj": {2, 256, 256}, layer + "router.proj.weight": {2, 256}, layer + "layer_scalar": {1},
			"model.vision_tower.encoder.layers.0.mlp.up_proj.linear.weight": {48, 40}, "model.embed_vision.embedding_projection.weight": {256, 40},
		},
	}
}

// awkward fills a tensor with normal weights, and its first rows with what breaks naive quantizers.
func awkward(name string, float kernel.Float, shape []int64) []byte {
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), 1))
	width, size := int(shape[len(shape)-1]), float.Size()
	data := make([]byte, int(checkpoint.BF16.Bytes(shape))/2*size)
	for i := range len(data) / size {
		// Whole numbers give the same weights on every processor.
		value := float32(random.IntN(1<<20)-random.IntN(1<<20)) * 0x1p-24
		switch row := i / width; {
		case len(shape) == 1 || row > 5 && (row/128 != 1 || i%width >= 128):
			float.Put(data, i, value)
		case row == 1:
			float.Put(data, i, float32(math.Copysign(0, float64(value))))
		case row == 2: // subnormals so small that their scale may round to zero
			data[i*size], data[i*size+size-1] = byte(random.IntN(4)), byte(random.IntN(2)<<7)
		case row == 3:
			data[i*size], data[i*size+size-1] = byte(random.IntN(128)), byte(random.IntN(2)<<7)
		case row == 4:
			float.Put(data, i, value*0x1p19/float32(int(1)<<random.IntN(24)))
		case row == 5: // ties
			float.Put(data, i, float32(i%width%16)-7.5)
		}
	}
	return data
}

func (f family) write(t *testing.T) string {
	t.Helper()
	var data []byte
	header := object{}
	for _, name := range slices.Sorted(maps.Keys(f.shapes)) {
		values := awkward(name, floats[f.dtype], f.shapes[name])
		if f.edit != nil {
			f.edit(name, values)
		}
		header[name] = object{"dtype": f.dtype, "shape": f.shapes[name], "data_offsets": []int{len(data), len(data) + len(values)}}
		data = append(data, values...)
	}
	dir, text := t.TempDir(), marshal(t, header)
	for name, content := range map[string][]byte{
		"model.safetensors": slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data),
		"config.json":       marshal(t, f.config), "tokenizer.json": []byte("{}"), "chat_template.jinja": []byte("{{ x }}"),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}
