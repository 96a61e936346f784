package deploy

import "github.com/servebench/servebench/internal/failure"

const (
	// templateMargin is room for the tokens that a chat template adds to a prompt.
	templateMargin = 128
	// maxSize keeps every product of sizes within 64 bits.
	maxSize = 1 << 24
)

func (s Spec) batchSize() int { return max(s.MaxBatchSize, 1) }
func (s Spec) bestOf() int    { return max(s.BestOf, 1) }

// sequences is how many replies the largest batch generates at once.
func (s Spec) sequences() int { return s.batchSize() * s.bestOf() }

// sequenceTokens is the length of the longest prompt with its reply.
func (s Spec) sequenceTokens() int { return s.MaxInputTokens + s.MaxOutputTokens }

// contextTokens is the context that each sequence is given.
func (s Spec) contextTokens() int { return s.sequenceTokens() + templateMargin }

func (s Spec) checkSizes() error {
	for _, size := range []int{s.MaxBatchSize, s.BestOf, s.MaxInputTokens, s.MaxOutputTokens} {
		if size < 0 || size > maxSize {
			return failure.Input("a batch size, best_of or token count of %d cannot be deployed: keep each within 1 to %d", size, maxSize)
		}
	}
	return nil
}
