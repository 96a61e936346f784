package sim

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
)

// tuning is how far a card falls short of its peaks.
type tuning struct {
	computeEfficiency float64
	memoryEfficiency  float64
	stepOverhead      time.Duration
	// sequenceOverhead is paid in each step for each choice that is sampled.
	sequenceOverhead time.Duration
}

// These are fitted to the Chaiverse submission pages; TestRefit prints them anew.
var (
	a6000Tuning = tuning{0.71, 1, 1793 * time.Microsecond, 205 * time.Microsecond}
	a100Tuning  = tuning{0.653, 0.602, 3984 * time.Microsecond, 264 * time.Microsecond}
)

// tuningFor lends the A6000's constants to the other GDDR card, and the A100's to the rest.
func tuningFor(card string) tuning {
	if card == "a6000" || card == "l40s" {
		return a6000Tuning
	}
	return a100Tuning
}

// These are assumed, not fitted.
const (
	usableMemory = 0.9
	// extraCardWorth is the speed that each card after the first adds.
	extraCardWorth = 0.8
	// Mistral Small: 40 layers, 8 KV heads of 128, keys and values in 16 bits.
	referenceParameters = 24e9
	referenceKVBytes    = 40 * 8 * 128 * 2 * 2
)

// bitsPerWeight includes the scales. Mixed GGUF types are approximate.
var bitsPerWeight = map[string]float64{
	"none": 16, "f16": 16, "bf16": 16, "f32": 32,
	"fp8": 8, "fp8-block": 8, "int8": 8, "int4": 4.125,
	"q8_0": 8.5, "q6_k": 6.6, "q5_1": 6, "q5_0": 5.5, "q4_1": 5, "q4_0": 4.5,
	"q5_k": 5.7, "q5_k_m": 5.7, "q5_k_s": 5.5, "q4_k": 4.9, "q4_k_m": 4.9, "q4_k_s": 4.6,
	"q3_k": 4, "q3_k_l": 4.3, "q3_k_m": 4, "q3_k_s": 3.6, "q2_k": 3.1, "iq4_nl": 4.5, "iq4_xs": 4.25,
}

// costs prices the work of one model on one set of cards.
type costs struct {
	tuning
	secondsPerToken   float64
	secondsForWeights float64
	secondsPerKVToken float64
	kvCapacity        int
}

// work is what one step of the scheduler does.
type work struct {
	tokens    float64 // pass through the weights
	kvTokens  int     // are read from the cache
	sequences int     // are sampled
}

func newCosts(config Config, tuned tuning) (costs, error) {
	mode := strings.ToLower(cmp.Or(config.Quantization, "none"))
	bits, ok := bitsPerWeight[mode]
	if !ok {
		return costs{}, failure.Input("the simulator does not know quantization %q: use one of %s",
			config.Quantization, strings.Join(slices.Sorted(maps.Keys(bitsPerWeight)), ", "))
	}
	card, parameters := config.Card, float64(config.Parameters)
	weightBytes := parameters * bits / 8
	// A token's cache grows with a model's depth, roughly the cube root of its size.
	kvBytes := referenceKVBytes * math.Cbrt(parameters/referenceParameters)
	memory := usableMemory * float64(card.MemoryBytes) * float64(config.CardCount)
	kvCapacity := int((memory - weightBytes) / kvBytes)
	if kvCapacity < 1 {
		return costs{}, failure.Input("the model does not fit %d x %s: its weights take %.1f GB with quantization %s, and %.1f GB is usable; quantize it further, or use more or larger GPUs",
			config.CardCount, card.Name, weightBytes/1e9, mode, memory/1e9)
	}
	if config.KVTokens > 0 {
		kvCapacity = min(kvCapacity, config.KVTokens)
	}

	// Without 8-bit units a card saves the memory but computes in 16 bits.
	peak := card.BF16TFLOPS
	switch mode {
	case "fp8", "fp8-block":
		peak = max(peak, card.FP8TFLOPS)
	case "int8":
		peak = max(peak, card.INT8TOPS)
	}
	cards := 1 + extraCardWorth*float64(config.CardCount-1)
	bytesPerSecond := card.BandwidthGBPerSecond * 1e9 * tuned.memoryEfficiency * cards
	return costs{
		tuning:            tuned,
		secondsPerToken:   2 * parameters / (peak * 1e12 * tuned.computeEfficiency * cards),
		secondsForWeights: weightBytes / bytesPerSecond,
		secondsPerKVToken: kvBytes / bytesPerSecond,
		kvCapacity:        kvCapacity,
	}, nil
}

// duration is a roofline: the matrix products take the longer of their arithmetic
// (prefill) and one read of the weights (decode). Attention then reads the cache.
func (c costs) duration(w work) time.Duration {
	seconds := max(w.tokens*c.secondsPerToken, c.secondsForWeights) + float64(w.kvTokens)*c.secondsPerKVToken
	return time.Duration(seconds*float64(time.Second)) + c.stepOverhead + time.Duration(w.sequences)*c.sequenceOverhead
}
