package gpu

import "errors"

// Model is what a config.json says about a model's memory.
type Model struct{}

// ParseModel reads a config.json.
func ParseModel([]byte) (Model, error) {
	return Model{}, errors.New("the config's layout is not known")
}

// Demand is how a model is served.
type Demand struct {
	Quantization                                        string
	WeightBytes                                         int64
	Cards, BatchSize, BestOf, InputTokens, OutputTokens int
	MemoryFraction                                      float64
	KVBytes                                             int
}

// Fit is an estimate.
type Fit struct {
	Fits                                        bool
	WeightBytes, KVBytesPerRequest, UsableBytes int64
	LargestBatch                                int
	Notes                                       []string
	Problem                                     string
}

// Fit estimates.
func (Model) Fit(Card, Demand) Fit { return Fit{} }
