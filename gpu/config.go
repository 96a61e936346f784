package gpu

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	maxConfigBytes = 16 << 20
	maxLayers      = 1024
	maxSize        = 1 << 26
)

// size is a count in a config. It is a float so that no product overflows.
type size = float64

// modelConfig holds the keys of a config.json that decide a model's memory.
type modelConfig struct {
	Type         string        `json:"model_type"`
	Tied         *bool         `json:"tie_word_embeddings"`
	Text         *modelConfig  `json:"text_config"`
	Vision       towerConfig   `json:"vision_config"`
	Audio        towerConfig   `json:"audio_config"`
	Quantization *quantization `json:"quantization_config"`

	Layers       size `json:"num_hidden_layers"`
	Hidden       size `json:"hidden_size"`
	Intermediate size `json:"intermediate_size"`
	Vocabulary   size `json:"vocab_size"`
	Context      size `json:"max_position_embeddings"`
	Heads        size `json:"num_attention_heads"`
	KVHeads      size `json:"num_key_value_heads"`
	HeadSize     size `json:"head_dim"`

	LayerTypes    []string `json:"layer_types"`
	Window        size     `json:"sliding_window"`
	UseWindow     *bool    `json:"use_sliding_window"`
	WindowPattern size     `json:"sliding_window_pattern"`
	FullInterval  size     `json:"full_attention_interval"`
	FullFirst     size     `json:"max_window_layers"`
	Chunk         size     `json:"attention_chunk_size"`

	// Gemma 4.
	GlobalHeadSize     size `json:"global_head_dim"`
	GlobalKVHeads      size `json:"num_global_key_value_heads"`
	KeysAreValues      bool `json:"attention_k_eq_v"`
	SharedKVLayers     size `json:"num_kv_shared_layers"`
	DoubleWideMLP      bool `json:"use_double_wide_mlp"`
	PerLayerInput      size `json:"hidden_size_per_layer_input"`
	PerLayerVocabulary size `json:"vocab_size_per_layer_input"`
	ExpertsBesideMLP   bool `json:"enable_moe_block"`
	// PerLayer is how later releases of transformers save the global sizes, by layer number.
	PerLayer map[int]layerConfig `json:"per_layer_config"`

	// Mixtures of experts.
	Experts            size     `json:"num_experts"`
	LocalExperts       size     `json:"num_local_experts"`
	RoutedExperts      size     `json:"n_routed_experts"`
	ActiveExperts      size     `json:"num_experts_per_tok"`
	TopExperts         size     `json:"top_k_experts"`
	ExpertIntermediate size     `json:"moe_intermediate_size"`
	SharedExperts      size     `json:"n_shared_experts"`
	SharedIntermediate size     `json:"shared_expert_intermediate_size"`
	DenseFirst         size     `json:"first_k_dense_replace"`
	SparseStep         size     `json:"decoder_sparse_step"`
	DenseLayers        []size   `json:"mlp_only_layers"`
	MLPTypes           []string `json:"mlp_layer_types"`
	SharedWidth        size     `json:"shared_intermediate_size"`

	// Llama 4.
	DenseIntermediate size   `json:"intermediate_size_mlp"`
	Interleave        size   `json:"interleave_moe_layer_step"`
	SparseLayers      []size `json:"moe_layers"`

	// Linear attention.
	LinearKeyHeads   size `json:"linear_num_key_heads"`
	LinearValueHeads size `json:"linear_num_value_heads"`
	LinearKeySize    size `json:"linear_key_head_dim"`
	LinearValueSize  size `json:"linear_value_head_dim"`
	LinearKernel     size `json:"linear_conv_kernel_dim"`

	// Latent attention (MLA).
	KVRank    size `json:"kv_lora_rank"`
	QueryRank size `json:"q_lora_rank"`
	PlainSize size `json:"qk_nope_head_dim"`
	RopeSize  size `json:"qk_rope_head_dim"`
	ValueSize size `json:"v_head_dim"`

	// Sparse attention picks the tokens that it reads with a small attention of its own.
	IndexHeads size `json:"index_n_heads"`
	IndexSize  size `json:"index_head_dim"`
	IndexPicks size `json:"index_topk"`
	// A "shared" layer takes the picks of an earlier one.
	IndexTypes  []string `json:"indexer_types"`
	IndexPeriod size     `json:"index_topk_freq"`
}

type layerConfig struct {
	KVHeads  uint16 `json:"num_key_value_heads"`
	HeadSize uint16 `json:"head_dim"`
}

// towerConfig describes an encoder of images or sound.
type towerConfig struct {
	Type         string `json:"model_type"`
	Layers       size   `json:"num_hidden_layers"`
	Depth        size   `json:"depth"`
	Embedding    size   `json:"embed_dim"`
	Hidden       size   `json:"hidden_size"`
	Intermediate size   `json:"intermediate_size"`
	// Qwen's towers end in a merger of patches, and have one more at each tapped layer.
	Output size   `json:"out_hidden_size"`
	Taps   []size `json:"deepstack_visual_indexes"`
}

// family is what a model_type implies and its config may not say.
type family struct {
	tied         bool // the output layer is the embedding
	gatedQuery   bool // the query's matrix also makes a gate of the same size
	plainMLP     bool // the MLP has no gate
	sharedExpert bool // each sparse layer has one
	// mlp and experts are the modules' names within a layer, if they are not mlp and mlp.experts.
	mlp, experts string
	// fullEvery is the period of the layers with full attention; the others slide or are linear.
	fullEvery                            size
	vocabulary, heads, kvHeads, headSize size
	globalHeadSize                       size
}

// families are the known layouts. A guess at another could refuse a model that runs.
var families = map[string]family{
	"llama": {}, "mistral": {}, "ministral": {}, "ministral3": {}, "phi": {plainMLP: true}, "phi3": {}, "granite": {}, "starcoder2": {tied: true, plainMLP: true},
	"mixtral": {experts: "block_sparse_moe.experts"}, "minimax_m2": {experts: "block_sparse_moe.experts"}, "phimoe": {experts: "block_sparse_moe.experts"},
	"granitemoe": {experts: "block_sparse_moe.experts"}, "olmoe": {}, "seed_oss": {}, "cohere": {tied: true}, "glm4_moe_lite": {},
	"llama4_text": {fullEvery: 4, sharedExpert: true, mlp: "feed_forward", experts: "feed_forward.experts"},
	"olmo2":       {}, "olmo3": {fullEvery: 4}, "glm4": {}, "glm4_moe": {}, "gpt_oss": {fullEvery: 2},
	"deepseek_v2": {}, "deepseek_v3": {}, "deepseek_v32": {}, "kimi_k2": {}, "glm_moe_dsa": {}, "smollm3": {tied: true}, "cohere2": {tied: true, fullEvery: 4},
	"qwen2": {}, "qwen2_moe": {}, "qwen3": {}, "qwen3_moe": {}, "qwen2_vl_text": {}, "qwen2_5_vl_text": {}, "qwen3_vl_text": {}, "qwen3_vl_moe_text": {},
	"qwen3_next":       {gatedQuery: true, fullEvery: 4},
	"qwen3_5_text":     {gatedQuery: true, fullEvery: 4},
	"qwen3_5_moe_text": {gatedQuery: true, fullEvery: 4},
	"gemma":            {tied: true, headSize: 256},
	"gemma2":           {tied: true, headSize: 256, fullEvery: 2},
	"gemma3_text":      {tied: true, headSize: 256, fullEvery: 6, vocabulary: 262208, heads: 8, kvHeads: 4},
	"gemma4_text":      {tied: true, headSize: 256, fullEvery: 6, globalHeadSize: 512, experts: "experts"},
}

// readConfig returns the language model's config, with the outer one's towers
// and quantization, and with its family's defaults.
func readConfig(content []byte) (modelConfig, family, error) {
	var outer modelConfig
	if len(content) > maxConfigBytes {
		return outer, family{}, fmt.Errorf("it is over %d MiB", maxConfigBytes>>20)
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	var keys map[string]any
	// Of a wrong value's errors, that of an unknown type says most, so this one waits.
	malformed := textfile.UnmarshalPython(content, &outer)
	if err := textfile.UnmarshalPython(content, &keys); err != nil {
		return outer, family{}, err
	}
	c := outer
	if outer.Text != nil {
		c = *outer.Text
		c.Type = cmp.Or(c.Type, outer.Type+"_text")
		c.Tied, c.Quantization = cmp.Or(outer.Tied, c.Tied), cmp.Or(outer.Quantization, c.Quantization)
		c.Vision, c.Audio = outer.Vision, outer.Audio
		text, _ := keys["text_config"].(map[string]any)
		maps.Copy(keys, text)
	}
	kind, known := families[c.Type]
	if !known {
		if kind, known = families[c.Type+"_text"]; !known {
			return c, kind, fmt.Errorf("the layout of model_type %.64q is not known", c.Type)
		}
	}
	if err := cmp.Or(malformed, checkKeys(keys)); err != nil {
		return c, kind, err
	}
	c.Tied = cmp.Or(c.Tied, &kind.tied)
	c.Vocabulary, c.Heads = cmp.Or(c.Vocabulary, kind.vocabulary), cmp.Or(c.Heads, kind.heads)
	c.KVHeads = cmp.Or(c.KVHeads, kind.kvHeads, c.Heads)
	c.Experts = cmp.Or(c.Experts, c.LocalExperts, c.RoutedExperts)
	c.ActiveExperts, c.SharedIntermediate = cmp.Or(c.ActiveExperts, c.TopExperts), cmp.Or(c.SharedIntermediate, c.SharedWidth)
	c.Window, c.SparseStep = cmp.Or(c.Window, c.Chunk), cmp.Or(c.SparseStep, c.Interleave)
	if kind.sharedExpert {
		c.SharedIntermediate = c.Intermediate
	}
	if err := c.check(); err != nil {
		return c, kind, err
	}
	c.HeadSize = cmp.Or(c.HeadSize, kind.headSize, size(int(c.Hidden/c.Heads)))
	c.GlobalHeadSize = cmp.Or(c.GlobalHeadSize, kind.globalHeadSize, c.HeadSize)
	return c, kind, nil
}

func (c modelConfig) check() error {
	for _, part := range []any{c, c.Vision, c.Audio} {
		for field, value := range reflect.ValueOf(part).Fields() {
			if n, isSize := value.Interface().(size); isSize && (n < 0 || n > maxSize || n != size(int(n))) {
				return fmt.Errorf("%s is %v, and not a whole number from 0 to %d", field.Tag.Get("json"), n, maxSize)
			}
		}
	}
	for _, required := range []struct {
		key   string
		value size
	}{
		{"num_hidden_layers", c.Layers}, {"hidden_size", c.Hidden}, {"vocab_size", c.Vocabulary},
		{"num_attention_heads", c.Heads}, {"intermediate_size", cmp.Or(c.Intermediate, c.ExpertIntermediate)},
	} {
		if required.value == 0 {
			return fmt.Errorf("it has no %s", required.key)
		}
	}
	if c.Layers > maxLayers {
		return fmt.Errorf("it has over %d layers", maxLayers)
	}
	for key, list := range map[string][]string{"layer_types": c.LayerTypes, "mlp_layer_types": c.MLPTypes, "indexer_types": c.IndexTypes} {
		if n := len(list); n > 0 && n < int(c.Layers) {
			return fmt.Errorf("it has %v layers and %d %s", c.Layers, n, key)
		}
	}
	switch {
	case c.Experts > 0 && (c.ActiveExperts == 0 || c.ActiveExperts > c.Experts):
		return fmt.Errorf("it has %v experts, and no num_experts_per_tok from 1 to that", c.Experts)
	case c.Experts == 0 && c.ActiveExperts > 0:
		return errors.New("it has num_experts_per_tok, and no count of experts")
	case c.IndexPeriod > 1 && len(c.IndexTypes) == 0:
		return errors.New("it has index_topk_freq, and no indexer_types")
	}
	return nil
}
