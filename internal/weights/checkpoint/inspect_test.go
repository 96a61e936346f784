package checkpoint

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"testing"
)

func TestInspectCountsParameters(t *testing.T) {
	embeddings, head := entry{"model.embed_tokens.weight", BF16, []int64{10, 8}}, entry{"lm_head.weight", BF16, []int64{10, 8}}
	for name, c := range map[string]struct {
		config, quantization string
		tensors              []entry
		want                 int64
	}{
		"untied":  {``, "", []entry{embeddings, head}, 160},
		"tied":    {`,"tie_word_embeddings":true`, "", []entry{embeddings, head}, 80},
		"buffers": {``, "", []entry{embeddings, {"h.0.attn.bias", F32, []int64{4, 4}}, {"h.0.attn.c_attn.bias", F32, []int64{4}}}, 84},
		"fp8": {`,"quantization_config":{"quant_method":"fp8"}`, "fp8",
			[]entry{{"q.weight", "F8_E4M3", []int64{4, 16}}, {"q.weight_scale_inv", F32, []int64{1, 1}}}, 64},
		"int4": {`,"quantization_config":{"quant_method":"compressed-tensors","config_groups":{"g":{"weights":{"num_bits":4}}}}`, "compressed-tensors",
			[]entry{{"q.weight_packed", "I32", []int64{4, 2}}, {"q.weight_scale", BF16, []int64{4, 1}}, {"q.weight_shape", "I64", []int64{2}}}, 64},
		"gptq": {`,"quantization_config":{"quant_method":"gptq","bits":4}`, "gptq",
			[]entry{{"q.qweight", "I32", []int64{2, 4}}, {"q.qzeros", "I32", []int64{1}}, {"q.scales", F16, []int64{4}}, {"q.g_idx", "I32", []int64{16}}}, 64},
	} {
		weights := zeros(c.tensors...)
		got, err := Inspect(files{
			"config.json": `{"architectures":["X"],"max_position_embeddings":99` + c.config + `}`,
			singleName:    weights,
			"beside.gguf": "",
		}.write(t))
		want := Info{Architecture: "X", Parameters: c.want, ContextLength: 99, Quantization: c.quantization, Bytes: int64(len(weights))}
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}

func TestConfigMayHoldPythonsInfinity(t *testing.T) {
	got, err := ReadConfig(files{"config.json": `{"limit": [-Infinity, NaN], "model_type": "\"NaN", "n_positions": 7}`}.write(t))
	if want := (Config{Architecture: `"NaN`, ContextLength: 7}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

// ggufFile has one q8_0 tensor of 2 rows of 32.
func ggufFile() string {
	var file bytes.Buffer
	for _, field := range []any{
		[]byte("GGUF"), uint32(3), uint64(1), uint64(3),
		"general.architecture", uint32(8), "llama",
		"tokenizer.ggml.tokens", uint32(9), uint32(8), uint64(2), "a", "b",
		"llama.context_length", uint32(4), uint32(99),
		"w", uint32(2), uint64(32), uint64(2), uint32(8), uint64(0),
	} {
		if text, ok := field.(string); ok {
			field = append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
		}
		_ = binary.Write(&file, binary.LittleEndian, field)
	}
	file.Write(make([]byte, -file.Len()&31+2*34))
	return file.String()
}

func TestInspectGGUF(t *testing.T) {
	file := ggufFile()
	for first, folder := range map[string]files{
		"m.gguf":                {"m.gguf": file, "mmproj-m.gguf": ""},
		"m-00001-of-00002.gguf": {"m-00001-of-00002.gguf": file, "m-00002-of-00002.gguf": file},
	} {
		dir, parts := folder.write(t), int64(1)
		if first != "m.gguf" {
			parts = 2
		}
		want := Info{"llama", 64 * parts, 99, "q8_0", filepath.Join(dir, first), int64(len(file)) * parts}
		for _, path := range []string{dir, want.GGUF} {
			if got, err := Inspect(path); err != nil || got != want {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		}
	}
}

func TestInspectRefuses(t *testing.T) {
	file := ggufFile()
	for want, folder := range map[string]files{
		"config.json":           {singleName: goodShard},
		"native format":         {"params.json": "{}", "consolidated.safetensors": goodShard},
		"only in Mistral's":     {"config.json": "{}", "consolidated-00001-of-00002.safetensors": goodShard},
		"name one file":         {"a.gguf": file, "b.gguf": file},
		"m-00002-of-00002.gguf": {"m-00001-of-00002.gguf": file},
		"not a GGUF file":       {"m.gguf": "<html>"},
		`truncated: tensor "w"`: {"m.gguf": file[:len(file)-1]},
		"header is truncated":   {"m.gguf": file[:60]},
	} {
		_, err := Inspect(folder.write(t))
		wantInputError(t, err, want)
	}
	_, err := Inspect(filepath.Join(t.TempDir(), "absent"))
	wantInputError(t, err, "absent")
}

func FuzzParseGGUF(f *testing.F) {
	f.Add([]byte(ggufFile()))
	f.Fuzz(func(t *testing.T, file []byte) {
		header, _ := parseGGUF(bytes.NewReader(file), int64(len(file)))
		for _, tensor := range header.Tensors {
			if tensor.Offset < 0 || tensor.Size < 0 || tensor.Offset+tensor.Size > int64(len(file)) {
				t.Fatalf("accepted %+v in %d bytes", tensor, len(file))
			}
		}
	})
}
