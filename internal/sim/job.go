package sim

import (
	"math"
	"math/rand/v2"
	"slices"
)

// longestNatural bounds a reply that ends by itself, however many tokens are allowed.
const longestNatural = 256

// job is the work of one request. Its choices advance together, a token each.
type job struct {
	promptTokens int
	lengths      []int // of each choice
	longest      int
	// stretch multiplies the job's duration. Its mean over jobs is 1.
	stretch float64
	// decodeSteps is how many steps follow the first token: one a token, stretched.
	decodeSteps int
	// prefix is nil without a prefix cache.
	prefix *prefix
}

func newJob(promptTokens int, lengths []int, jitter float64, random *rand.Rand) job {
	// Log-normal, so that it is positive, with mean 1 and standard deviation jitter.
	variance := math.Log1p(jitter * jitter)
	stretch := math.Exp(random.NormFloat64()*math.Sqrt(variance) - variance/2)
	longest := slices.Max(lengths)
	return job{
		promptTokens: promptTokens,
		lengths:      lengths,
		longest:      longest,
		stretch:      stretch,
		// Rounding at random keeps the mean.
		decodeSteps: int(float64(longest-1)*stretch + random.Float64()),
	}
}

// tokensAfter is the length of the longest choice after that many decode steps.
func (j job) tokensAfter(steps int) int {
	if steps >= j.decodeSteps {
		return j.longest
	}
	return 1 + steps*(j.longest-1)/j.decodeSteps
}

// outputTokens counts all choices' tokens when the longest has reached position.
func (j job) outputTokens(position int) int {
	total := 0
	for _, length := range j.lengths {
		total += min(length, position)
	}
	return total
}

// naturalLength draws where a choice would stop by itself: short of the limit, if there is room.
func naturalLength(limit int, random *rand.Rand) int {
	longest := max(1, min(limit-1, longestNatural))
	shortest := max(1, longest/4)
	return shortest + random.IntN(longest-shortest+1)
}
