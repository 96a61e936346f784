package checkpoint

import (
	"slices"
	"strings"
)

// Name endings of stored tensors that are not parameters of the model.
var (
	bufferSuffixes = []string{".inv_freq", ".position_ids", ".attn.bias", ".attn.masked_bias"}

	quantizerSuffixes = []string{
		"_scale", "_scale_inv", "_scale_2", "_scales", "_zero_point", ".weight_shape", "g_idx",
		".scales", ".qzeros", ".SCB", ".weight_format", "absmax", "quant_map",
		".bitsandbytes__nf4", ".bitsandbytes__fp4",
	}
)

var embeddingSuffixes = []string{"embed_tokens.weight", "wte.weight", "word_embeddings.weight", "shared.weight"}

// IsBuffer reports whether a tensor is one that frameworks compute afresh, such as
// a causal mask, although some checkpoints store it.
func IsBuffer(name string) bool { return hasAnySuffix(name, bufferSuffixes) }

// A parameterCount takes the tensors one at a time, so that they need not all be held.
type parameterCount struct {
	config        Config
	hasEmbeddings bool
	total         int64
}

// add counts a tensor, unless its count depends on which others there are: that one is left for finish.
func (c *parameterCount) add(t Tensor) (left bool) {
	if hasAnySuffix(t.Name, embeddingSuffixes) {
		c.hasEmbeddings = true
	}
	left = t.DType == "U8" || strings.HasSuffix(t.Name, "lm_head.weight")
	if !left {
		c.total += c.parameters(t, nil)
	}
	return left
}

func (c *parameterCount) finish(left []Tensor, stored directory) int64 {
	for _, t := range left {
		c.total += c.parameters(t, stored)
	}
	return c.total
}

func (c *parameterCount) parameters(t Tensor, stored directory) int64 {
	has := func(suffix string) bool {
		_, found := stored[hashName(t.Name+suffix)]
		return found
	}
	switch {
	case IsBuffer(t.Name):
		return 0
	case c.config.TiedEmbeddings && c.hasEmbeddings && strings.HasSuffix(t.Name, "lm_head.weight"):
		return 0
	case c.config.Quantization == "":
		return t.Elements()
	case hasAnySuffix(t.Name, quantizerSuffixes):
		return 0
	case c.config.packedBits > 0 && hasAnySuffix(t.Name, []string{".weight_packed", ".qweight"}):
		return t.Size * 8 / c.config.packedBits
	case t.DType == "U8" && (strings.HasSuffix(t.Name, "_blocks") || has(".absmax") || has("_scale_2")):
		return t.Size * 2 // MXFP4, bitsandbytes and NVFP4 keep two weights in a byte
	default:
		return t.Elements()
	}
}

func hasAnySuffix(name string, suffixes []string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}
