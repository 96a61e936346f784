package quantize

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

func wantInputError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, failure.ErrInput) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line about bad input", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}

func TestCheckNeedsNoWeights(t *testing.T) {
	for _, m := range tinyModels(t) {
		dir := m.writeMetadata(t)
		for _, mode := range []string{"none", "fp8", "int4", "q8_0", "f16"} {
			must(t, Check(Job{Source: dir, Mode: mode}))
		}
		wantInputError(t, Check(Job{Source: dir, Mode: "q8"}), `"q8"`, "none, fp8, fp8-block")
	}
}

func TestAnotherArchitectureNamesTheAlternatives(t *testing.T) {
	m := tinyModels(t)[0]
	m.Config["architectures"] = []string{"Qwen3ForCausalLM"}
	dir := m.writeMetadata(t)
	wantInputError(t, Check(Job{Source: dir, Mode: "f16"}), "Qwen3ForCausalLM", "mode none", "convert_hf_to_gguf.py", "engine command", "target attach")
	must(t, Check(Job{Source: dir, Mode: "none"}))
}

func TestCheckRefuses(t *testing.T) {
	config := func(key string, value any) func(*tinyModel) { return func(m *tinyModel) { m.Config[key] = value } }
	tokenizer := func(key string, value any) func(*tinyModel) { return func(m *tinyModel) { m.Tokenizer[key] = value } }
	bpe := func(key string, value any) func(*tinyModel) { return func(m *tinyModel) { m.bpe()[key] = value } }
	for want, change := range map[string]func(*tinyModel){
		"already quantized":     config("quantization_config", object{"quant_method": "awq"}),
		`"yarn"`:                config("rope_scaling", object{"rope_type": "yarn", "factor": 4}),
		"factor is 0":           config("rope_scaling", object{"type": "linear"}),
		"low_freq_factor":       config("rope_scaling", object{"rope_type": "llama3", "factor": 8}),
		"partial_rotary_factor": config("partial_rotary_factor", 0.5),
		"gelu":                  config("hidden_act", "gelu"),
		"sliding_window is 64": func(m *tinyModel) {
			m.Config["architectures"], m.Config["sliding_window"] = []string{"MistralForCausalLM"}, 64
		},
		"num_attention_heads is 0":  config("num_attention_heads", 0),
		"num_hidden_layers is 9999": config("num_hidden_layers", 9999),
		"does not divide":           config("num_key_value_heads", 3),
		"odd":                       config("head_dim", 15),
		"are 100 wide":              config("intermediate_size", 100),
		"vocab_size is 300":         config("vocab_size", 300),
		"config.json is not valid":  config("hidden_size", "64"),
		"outside the vocabulary":    config("eos_token_id", 448),
		"no end-of-sequence":        config("eos_token_id", nil),
		"more than 3 end":           config("eos_token_id", []int{1, 2, 3, 4}),
		"no tokenizer.json":         func(m *tinyModel) { m.Tokenizer = nil },
		"Unigram":                   tokenizer("model", object{"type": "Unigram", "vocab": [][]any{{"a", 0.5}}}),
		"SentencePiece":             bpe("byte_fallback", true),
		"is not two tokens":         bpe("merges", []string{"a b c"}),
		"share the id":              bpe("vocab", object{"a": 7, "b": 7}),
		"NFC":                       tokenizer("normalizer", object{"type": "NFC"}),
		"not byte-level":            tokenizer("pre_tokenizer", object{"type": "Metaspace"}),
		"not a known one":           tokenizer("pre_tokenizer", object{"type": "ByteLevel", "add_prefix_space": true}),
		"not that of GPT-2":         tokenizer("pre_tokenizer", object{"type": "ByteLevel", "use_regex": false}),
		"RobertaProcessing":         tokenizer("post_processor", object{"type": "RobertaProcessing"}),
		"lstrip":                    tokenizer("added_tokens", []object{{"id": 0, "content": "<s>", "lstrip": true}}),
	} {
		t.Run(want, func(t *testing.T) {
			m := tinyModels(t)[0]
			change(m)
			wantInputError(t, Check(Job{Source: m.writeMetadata(t), Mode: "q8_0"}), want)
		})
	}
}

func TestBadWeightsNameTheTensorAndLeaveNothing(t *testing.T) {
	const name = "model.layers.1.mlp.up_proj.weight"
	holding := func(v float64) func(*tinyModel) {
		return func(m *tinyModel) {
			m.edit = func(tensor string, values []float32) {
				if tensor == name {
					values[5*64+1] = float32(v)
				}
			}
		}
	}
	for _, c := range []struct {
		mode, dtype, want string
		change            func(*tinyModel)
	}{
		{"f16", "BF16", "NaN", holding(math.NaN())},
		{"q8_0", "F16", "-Inf", holding(math.Inf(-1))},
		{"q8_0", "F32", "NaN", holding(math.NaN())},
		{"f16", "BF16", "row 5 that overflows f16", holding(65536)},
		{"q8_0", "BF16", "overflows q8_0", holding(-1e7)},
		{"f16", "BF16", "lack", func(m *tinyModel) { delete(m.Shapes, name) }},
		{"f16", "BF16", "[64 96]", func(m *tinyModel) { m.Shapes[name] = []int{64, 96} }},
		{"f16", "BF16", "no place", func(m *tinyModel) { m.Config["num_hidden_layers"] = 1; m.Shapes["a."+name] = []int{1} }},
	} {
		t.Run(c.want, func(t *testing.T) {
			cache, m := useEmptyCache(t), tinyModels(t)[0]
			m.dtype = c.dtype
			c.change(m)
			_, err := Cached(t.Context(), Job{Source: m.write(t), Mode: c.mode})
			wantInputError(t, err, name, c.want)
			wantEntries(t, cache, 0)
		})
	}
}

// wantEntries counts everything in the cache but locks.
func wantEntries(t *testing.T, cache string, want int) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(cache, "quantized"))
	must(t, err)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".lock" {
			want--
		}
	}
	if want != 0 {
		t.Errorf("the cache holds %v", entries)
	}
}

func TestEverySourceTypeGivesTheSameFile(t *testing.T) {
	useEmptyCache(t)
	m := tinyModels(t)[4]
	for _, mode := range []string{"f16", "q8_0"} {
		m.dtype = "BF16"
		want := readFile(t, convert(t, m.write(t), mode).Path)
		for _, m.dtype = range []string{"F16", "F32"} {
			if !bytes.Equal(readFile(t, convert(t, m.write(t), mode).Path), want) {
				t.Errorf("%s from %s differs from that from BF16", mode, m.dtype)
			}
		}
	}
}

func TestTiedEmbeddingsAreWrittenOnce(t *testing.T) {
	useEmptyCache(t)
	m := tinyModels(t)[0]
	m.Config["tie_word_embeddings"] = true
	info, err := checkpoint.Inspect(convert(t, m.write(t), "f16").Path)
	must(t, err)
	if want := m.Parameters - 448*64; info.Parameters != want {
		t.Errorf("%d parameters, want %d", info.Parameters, want)
	}
}

func TestSpecialTokensAndTemplates(t *testing.T) {
	useEmptyCache(t)
	m := tinyModels(t)[2]
	m.files["generation_config.json"] = `{"eos_token_id": [2, 1, 440]}`
	m.files["tokenizer_config.json"] = `{"add_bos_token": true, "eos_token": {"content": "<|im_start|>"}, "pad_token": "<pad>", "unk_token": null,
		"added_tokens_decoder": {"447": {"content": "<pad>", "special": true}},
		"chat_template": [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "listed"}]}`
	header, err := checkpoint.ReadGGUF(convert(t, m.write(t), "f16").Path)
	must(t, err)
	for key, want := range map[string]uint64{
		"bos_token_id": 0, "eos_token_id": 1, "eot_token_id": 2, "eom_token_id": 440, "padding_token_id": 447,
		"add_bos_token": 1, "add_eos_token": 0,
	} {
		if got, ok := header.Integers["tokenizer.ggml."+key]; !ok || got != want {
			t.Errorf("%s is %d (present: %t), want %d", key, got, ok, want)
		}
	}
	if header.Texts["tokenizer.chat_template"] != "listed" || header.Texts["tokenizer.chat_template.tool_use"] != "tools" {
		t.Errorf("the listed templates are not in %v", header.Texts)
	}

	m.files["chat_template.jinja"] = "from its file"
	header, err = checkpoint.ReadGGUF(convert(t, m.write(t), "f16").Path)
	must(t, err)
	if got := header.Texts["tokenizer.chat_template"]; got != "from its file" {
		t.Errorf("the template is %q", got)
	}
}

// Every sign, exponent and leading mantissa, with the endings that decide rounding.
func TestEncodeF16RoundsAsIEEE(t *testing.T) {
	var output [2]byte
	for high := range uint32(1 << 19) {
		for _, low := range []uint32{0, 0xfff, 0x1000, 0x1001} {
			v := math.Float32frombits(high<<13 | low)
			want := float16.Fromfloat32(v)
			ok := encodeF16(output[:], []float32{v})
			if got := binary.LittleEndian.Uint16(output[:]); ok != want.IsFinite() || ok && got != want.Bits() {
				t.Fatalf("%g gives %#x, %t; want %#x", v, got, ok, want.Bits())
			}
		}
	}
}

func TestTensorsMayHaveTheirOtherNames(t *testing.T) {
	useEmptyCache(t)
	converted := func(rename func(string) string) []byte {
		m := tinyModels(t)[0]
		m.Config["tie_word_embeddings"] = true
		delete(m.Shapes, "lm_head.weight")
		original, shapes := map[string]string{}, m.Shapes
		m.Shapes = map[string][]int{}
		for name, shape := range shapes {
			original[rename(name)], m.Shapes[rename(name)] = name, shape
		}
		m.edit = func(name string, values []float32) { copy(values, madeUp(original[name], m.Shapes[name])) }
		return readFile(t, convert(t, m.write(t), "f16").Path)
	}
	want := converted(strings.Clone)
	for name, names := range map[string]*strings.Replacer{
		"only the head": strings.NewReplacer("model.embed_tokens", "lm_head"), "no prefix": strings.NewReplacer("model.", ""),
		"both": strings.NewReplacer("model.embed_tokens", "lm_head", "model.", ""),
	} {
		if !bytes.Equal(converted(names.Replace), want) {
			t.Errorf("%s: the file differs", name)
		}
	}
}
