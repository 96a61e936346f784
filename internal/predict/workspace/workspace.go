// Package workspace estimates the memory that an engine keeps from a card's KV cache, besides the weights.
// Its constants come from internal/dev/fit.
package workspace

import (
	_ "embed"
	"encoding/json"
)

// Step is the largest that an engine is set up for. It tries one when it starts, and keeps the memory that this took.
type Step struct {
	Sequences, Tokens  float64
	Vocabulary, Hidden float64
	// Active is how many experts each token takes.
	Active float64
	// Exchanges says that the card shares its layers with others.
	Exchanges bool
}

// Constants are bytes on each card: for the driver and the kernels, for each logit, for each value of the tokens' activations,
// for each value that is sent to an expert, and for the buffers between cards.
type Constants [5]float64

// Terms are what the constants multiply.
func (s Step) Terms() [5]float64 {
	terms := [5]float64{1, s.Sequences * s.Vocabulary, s.Tokens * s.Hidden, s.Tokens * s.Hidden * s.Active}
	if s.Exchanges {
		terms[4] = 1
	}
	return terms
}

// Bytes is the workspace on one card.
func (c Constants) Bytes(s Step) (bytes float64) {
	for i, term := range s.Terms() {
		bytes += c[i] * term
	}
	return bytes
}

//go:embed fitted.json
var fitted []byte

// Fitted are the constants that vLLM's own accounts on real cards gave.
var Fitted = func() (c Constants) {
	if err := json.Unmarshal(fitted, &c); err != nil {
		panic(err) // the file is part of the program
	}
	return c
}()
