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

// IsBuffer reports whether a tensor is one that frameworks compute afresh, such as
// a causal mask, although some checkpoints store it.
func IsBuffer(name string) bool { return hasAnySuffix(name, bufferSuffixes) }

func countParameters(tensors []Tensor, config Config) int64 {
	stored := make(map[string]bool, len(tensors))
	for _, t := range tensors {
		stored[t.Name] = true
	}
	hasEmbeddings := slices.ContainsFunc(tensors, func(t Tensor) bool {
		return hasAnySuffix(t.Name, []string{"embed_tokens.weight", "wte.weight", "word_embeddings.weight", "shared.weight"})
	})
	var total int64
	for _, t := range tensors {
		switch {
		case IsBuffer(t.Name):
		case config.TiedEmbeddings && hasEmbeddings && strings.HasSuffix(t.Name, "lm_head.weight"):
		case config.Quantization == "":
			total += t.Elements()
		case hasAnySuffix(t.Name, quantizerSuffixes):
		case config.packedBits > 0 && hasAnySuffix(t.Name, []string{".weight_packed", ".qweight"}):
			total += t.Size * 8 / config.packedBits
		case t.DType == "U8" && (strings.HasSuffix(t.Name, "_blocks") || stored[t.Name+".absmax"] || stored[t.Name+"_scale_2"]):
			total += t.Size * 2 // MXFP4, bitsandbytes and NVFP4 keep two weights in a byte
		default:
			total += t.Elements()
		}
	}
	return total
}

func hasAnySuffix(name string, suffixes []string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}
