package quantize

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// llama is the config.json of a Llama or Mistral model.
type llama struct {
	Vocabulary    int64   `json:"vocab_size"`
	Hidden        int64   `json:"hidden_size"`
	Intermediate  int64   `json:"intermediate_size"`
	Layers        int64   `json:"num_hidden_layers"`
	Heads         int64   `json:"num_attention_heads"`
	KVHeads       int64   `json:"num_key_value_heads"`
	HeadDim       int64   `json:"head_dim"`
	Context       int64   `json:"max_position_embeddings"`
	NormEpsilon   float64 `json:"rms_norm_eps"`
	Activation    string  `json:"hidden_act"`
	AttentionBias bool    `json:"attention_bias"`
	MLPBias       bool    `json:"mlp_bias"`
	Tied          bool    `json:"tie_word_embeddings"`
	SlidingWindow *int64  `json:"sliding_window"`
	ropeSpellings

	rope rope
}

func readLlama(dir string, config checkpoint.Config) (*llama, error) {
	// For absent keys, transformers' defaults.
	m := &llama{NormEpsilon: 1e-6, Activation: "silu", Context: 2048}
	// A model saved without its head is whole if that is tied to the embeddings.
	family := strings.TrimSuffix(strings.TrimSuffix(config.Architecture, "ForCausalLM"), "Model")
	mistral := family == "Mistral"
	if mistral {
		m.Context, m.KVHeads, m.SlidingWindow = 131072, 8, new(int64(4096))
	} else if family != "Llama" {
		return nil, unsupported("the architecture is %q, not LlamaForCausalLM or MistralForCausalLM", config.Architecture)
	}
	path := filepath.Join(dir, configName)
	if err := checkpoint.ReadJSON(path, m); err != nil {
		return nil, err
	}
	m.KVHeads = cmp.Or(m.KVHeads, m.Heads)
	m.HeadDim = cmp.Or(m.HeadDim, m.Hidden/max(1, m.Heads))
	if err := m.checkSizes(); err != nil {
		return nil, failure.Input("%s: %w; correct it or download it again", path, err)
	}
	if m.Activation != "silu" && m.Activation != "swish" {
		return nil, unsupported("hidden_act is %q, and llama.cpp's Llama has only silu", m.Activation)
	}
	if mistral && m.SlidingWindow != nil && *m.SlidingWindow < m.Context {
		return nil, unsupported("sliding_window is %d, and llama.cpp's Llama attends to the whole context", *m.SlidingWindow)
	}
	var err error
	m.rope, err = m.resolve(m.Context)
	return m, err
}

// checkSizes has limits far above any real model's, which bound memory and arithmetic.
func (m *llama) checkSizes() error {
	for _, size := range []struct {
		key          string
		value, limit int64
	}{
		{"vocab_size", m.Vocabulary, 1 << 21},
		{"hidden_size", m.Hidden, 1 << 16},
		{"intermediate_size", m.Intermediate, 1 << 20},
		{"num_hidden_layers", m.Layers, 512},
		{"num_attention_heads", m.Heads, 1024},
		{"num_key_value_heads", m.KVHeads, 1024},
		{"head_dim", m.HeadDim, 1024},
		{"max_position_embeddings", m.Context, 1 << 30},
	} {
		if size.value < 1 || size.value > size.limit {
			return fmt.Errorf("%s is %d, not 1 to %d", size.key, size.value, size.limit)
		}
	}
	switch {
	case m.HeadDim%2 != 0:
		return fmt.Errorf("head_dim is %d, which is odd", m.HeadDim)
	case m.Heads%m.KVHeads != 0:
		return fmt.Errorf("num_key_value_heads is %d, which does not divide the %d heads", m.KVHeads, m.Heads)
	case m.NormEpsilon < 0 || m.NormEpsilon > 1:
		return fmt.Errorf("rms_norm_eps is %g, not 0 to 1", m.NormEpsilon)
	}
	return nil
}

func (m *llama) describe(meta *metadata) {
	meta.text("general.architecture", "llama")
	meta.text("general.type", "model")
	meta.integer("llama.vocab_size", m.Vocabulary)
	meta.integer("llama.context_length", m.Context)
	meta.integer("llama.embedding_length", m.Hidden)
	meta.integer("llama.feed_forward_length", m.Intermediate)
	meta.integer("llama.block_count", m.Layers)
	meta.integer("llama.attention.head_count", m.Heads)
	meta.integer("llama.attention.head_count_kv", m.KVHeads)
	meta.integer("llama.attention.key_length", m.HeadDim)
	meta.integer("llama.attention.value_length", m.HeadDim)
	meta.float("llama.attention.layer_norm_rms_epsilon", m.NormEpsilon)
	meta.integer("llama.rope.dimension_count", m.HeadDim)
	m.rope.describe(meta)
}

// tensors lists what the configuration implies. Vectors stay f32, as llama.cpp needs.
func (m *llama) tensors(matrices encoding) []ggufTensor {
	var list []ggufTensor
	norm := func(name, source string) {
		list = append(list, ggufTensor{name: name + ".weight", sourceName: source + ".weight",
			shape: []int64{m.Hidden}, encoding: encodingF32})
	}
	linear := func(name, source string, rows, width, headRows int64, bias bool) {
		list = append(list, ggufTensor{name: name + ".weight", sourceName: source + ".weight",
			shape: []int64{rows, width}, encoding: matrices, headRows: headRows})
		if bias {
			list = append(list, ggufTensor{name: name + ".bias", sourceName: source + ".bias",
				shape: []int64{rows}, encoding: encodingF32, headRows: headRows})
		}
	}
	if divisors := m.rope.divisors(m.HeadDim); divisors != nil {
		list = append(list, ggufTensor{name: "rope_freqs.weight", shape: []int64{m.HeadDim / 2},
			encoding: encodingF32, computed: divisors})
	}
	linear("token_embd", "model.embed_tokens", m.Vocabulary, m.Hidden, 0, false)
	queries, keys := m.Heads*m.HeadDim, m.KVHeads*m.HeadDim
	for i := range m.Layers {
		to, from := fmt.Sprintf("blk.%d.", i), fmt.Sprintf("model.layers.%d.", i)
		norm(to+"attn_norm", from+"input_layernorm")
		linear(to+"attn_q", from+"self_attn.q_proj", queries, m.Hidden, m.HeadDim, m.AttentionBias)
		linear(to+"attn_k", from+"self_attn.k_proj", keys, m.Hidden, m.HeadDim, m.AttentionBias)
		linear(to+"attn_v", from+"self_attn.v_proj", keys, m.Hidden, 0, m.AttentionBias)
		linear(to+"attn_output", from+"self_attn.o_proj", m.Hidden, queries, 0, m.AttentionBias)
		norm(to+"ffn_norm", from+"post_attention_layernorm")
		linear(to+"ffn_gate", from+"mlp.gate_proj", m.Intermediate, m.Hidden, 0, m.MLPBias)
		linear(to+"ffn_up", from+"mlp.up_proj", m.Intermediate, m.Hidden, 0, m.MLPBias)
		linear(to+"ffn_down", from+"mlp.down_proj", m.Hidden, m.Intermediate, 0, m.MLPBias)
	}
	norm("output_norm", "model.norm")
	// Without an output tensor, llama.cpp uses the embeddings.
	if !m.Tied {
		linear("output", "lm_head", m.Vocabulary, m.Hidden, 0, false)
	}
	return list
}

// bind finds each tensor's source. One that is left over is an error too: the
// model would load without it, and be another model.
func bind(tensors []ggufTensor, weights *checkpoint.Weights, tied bool) error {
	used := map[string]bool{"lm_head.weight": tied}
	byName := map[string]checkpoint.Tensor{}
	for _, t := range weights.Tensors() {
		byName[t.Name] = t
	}
	for i := range tensors {
		t := &tensors[i]
		if t.computed != nil {
			continue
		}
		source, ok := byName[t.sourceName]
		if !ok {
			source, ok = byName[strings.TrimPrefix(t.sourceName, "model.")]
		}
		// Saving keeps either name of a tied matrix.
		if !ok && tied && t.name == "token_embd.weight" {
			source, ok = byName["lm_head.weight"]
		}
		switch {
		case !ok:
			return failure.Input("the weights lack tensor %q, which config.json implies: download the whole model", t.sourceName)
		case !slices.Contains([]checkpoint.DType{checkpoint.BF16, checkpoint.F16, checkpoint.F32}, source.DType):
			return unsupported("tensor %q of %s is %s, not BF16, F16 or F32", source.Name, source.File, source.DType)
		case !slices.Equal(source.Shape, t.shape):
			return failure.Input("tensor %q of %s has the shape %v, and config.json implies %v: use the config.json of these weights",
				source.Name, source.File, source.Shape, t.shape)
		}
		t.source, used[source.Name] = source, true
	}
	for _, source := range weights.Tensors() {
		if !used[source.Name] && !checkpoint.IsBuffer(source.Name) {
			return unsupported("tensor %q of %s has no place in the model that config.json describes", source.Name, source.File)
		}
	}
	return nil
}
