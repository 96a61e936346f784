package engine

import (
	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
)

const (
	// templateMargin is room for the tokens that a chat template adds to a prompt.
	templateMargin = 128
	// maxPooledSequences fill an engine's step. Further inputs wait, and lose nothing by it.
	maxPooledSequences = 256
	// maxSize keeps every product of sizes within 64 bits.
	maxSize = 1 << 24
)

func (s Spec) batchSize() int { return max(s.MaxBatchSize, 1) }
func (s Spec) bestOf() int    { return max(s.BestOf, 1) }

// sequences is how many replies the largest batch generates at once, or how many of its inputs are worth reading at once.
func (s Spec) sequences() int {
	if s.Inputs > 0 {
		return min(s.batchSize()*s.Inputs, maxPooledSequences)
	}
	return s.batchSize() * s.bestOf()
}

// sequenceTokens is the length of the longest prompt with its reply.
func (s Spec) sequenceTokens() int { return s.MaxInputTokens + s.MaxOutputTokens }

// contextTokens is the context that each sequence is given.
func (s Spec) contextTokens() int { return s.sequenceTokens() + templateMargin + s.SpareTokens }

// cards is the number of cards that the scenario names, or zero.
func (s Spec) cards() int {
	if s.Card.Name != "" {
		return max(s.GPUCount, 1)
	}
	return max(s.GPUCount, len(s.Devices))
}

// NamesCards is false where the server picks its own.
func (s Spec) NamesCards() bool { return s.cards() > 0 }

// Demand describes the server to the estimate of its memory, after the user's
// arguments. Its Quantization is set only if the engine quantizes while it loads.
func Demand(spec Spec) gpu.Demand {
	demand := gpu.Demand{
		Cards: spec.cards(), BatchSize: spec.batchSize(), BestOf: spec.bestOf(),
		InputTokens: spec.MaxInputTokens, OutputTokens: spec.MaxOutputTokens, MemoryFraction: 1, KVBytes: 2,
	}
	if memory := engines[spec.Engine].memory; memory != nil {
		memory(spec, &demand)
	}
	return demand
}

func (s Spec) checkSizes() error {
	for _, size := range []int{s.MaxBatchSize, s.BestOf, s.MaxInputTokens, s.MaxOutputTokens} {
		if size < 0 || size > maxSize {
			return failure.Input("a batch size, best_of or token count of %d cannot be deployed: keep each within 1 to %d", size, maxSize)
		}
	}
	return nil
}

// checkServedContext catches a server that would refuse requests or cut replies short.
func checkServedContext(spec Spec, tokens int) error {
	if tokens > 0 && tokens < spec.sequenceTokens() {
		return failure.Input("%s gives this model %d tokens of context, and a request needs %d: lower max_input_tokens or max_output_tokens", spec.Engine, tokens, spec.sequenceTokens())
	}
	return nil
}
