package cost

import (
	_ "embed"
	"encoding/json"
	"reflect"
)

// Constants say how far real kernels and engines fall short of a card's peaks. None belongs to one model.
type Constants struct {
	// These are shares of the peak bandwidth: for dense weights, for experts and for the KV cache.
	Reading, ExpertReading, CacheReading float64
	// These are shares of the peak arithmetic, and Exchanging of the link between cards.
	Computing, ExpertComputing, AttentionComputing, Exchanging float64
	// Widening is the operations that it takes to widen a narrow weight.
	Widening float64
	// ActivationPasses is how often a layer reads or writes a token's activations.
	ActivationPasses float64
	// These are the seconds of a layer's small kernels, and what each kind of layer adds.
	Layer, SharedExpert, LatentLayer, IndexedLayer, LinearLayer float64
	// PromptLayer is added for each layer in a step that has a prompt, and PromptExpertLayer for each with a shared expert.
	PromptLayer, PromptExpertLayer float64
	// ExchangeHop is paid for each doubling of the cards in each exchange, Scheduling in each step, and Sequence for each token that is sampled.
	ExchangeHop, Scheduling, Sequence float64
	// Request is the time before a request reaches the scheduler. It holds up no other.
	Request float64
	// AMDReading and AMDKernels multiply the bandwidth and the small kernels' time.
	AMDReading, AMDKernels float64
	// An engine of 2024, or one on a slow host, adds these to Scheduling, to ExchangeHop and to Sequence.
	SlowScheduling, SlowExchangeHop, SlowSequence float64
}

// Values points at each constant, in a fixed order.
func (c *Constants) Values() (values []*float64) {
	for _, field := range reflect.ValueOf(c).Elem().Fields() {
		values = append(values, field.Addr().Interface().(*float64))
	}
	return values
}

// OnSlowHost gives the constants of an engine that leaves the card idle between steps.
func (c *Constants) OnSlowHost() *Constants {
	slow := *c
	slow.Scheduling, slow.ExchangeHop, slow.Sequence = c.Scheduling+c.SlowScheduling, c.ExchangeHop+c.SlowExchangeHop, c.Sequence+c.SlowSequence
	return &slow
}

// Model is a set of constants with what is known of their error.
type Model struct {
	Constants Constants
	// DenseError and SparseError are the logarithms of the factor that held 19 in 20 of the measurements of a model that the fit had not seen.
	DenseError, SparseError float64
	// TTFTError is the same for TTFT, at four requests in flight.
	TTFTError float64
	Evidence  Evidence
}

// Evidence says what the constants were fitted on.
type Evidence struct {
	// Cards has those that ran current engines under load, and OlderCards those that ran only older ones, by their names in the catalog.
	Cards, OlderCards []string
	// Formats has the weights' formats, as "dense fp8" or "sparse int4".
	Formats []string
	// The rest are the extremes.
	LeastParameters, MostCards, MostTokens, MostSequences float64
}

//go:embed fitted.json
var fitted []byte

// Fitted returns the model that the measurements on real cards gave.
func Fitted() (model Model) {
	if err := json.Unmarshal(fitted, &model); err != nil {
		panic(err) // the file is part of the program
	}
	return model
}
