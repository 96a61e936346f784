package engine

import "cmp"

// Advice holds an engine's words for the settings that a diagnosis speaks of.
type Advice struct {
	// Sequences and StepTokens are flags.
	Sequences, StepTokens string
	// The rest are clauses.
	MoreCache, CacheOff, CacheOn, SmallerBlocks string
}

// Advice has general words wherever the engine has none of its own.
func (e Engine) Advice() Advice {
	return Advice{
		Sequences:     cmp.Or(e.advice.Sequences, "the server's cap on running sequences"),
		StepTokens:    cmp.Or(e.advice.StepTokens, "the server's limit on tokens in a step"),
		MoreCache:     cmp.Or(e.advice.MoreCache, "give the KV cache more memory or store it in 8 bits"),
		CacheOff:      cmp.Or(e.advice.CacheOff, "turn the server's prefix cache off"),
		CacheOn:       cmp.Or(e.advice.CacheOn, "turn the server's prefix cache on"),
		SmallerBlocks: cmp.Or(e.advice.SmallerBlocks, "give the prefix cache smaller blocks"),
	}
}
