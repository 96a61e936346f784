package main

import (
	"math"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/servebench/servebench/internal/predict/cost"
)

// guess is where a fit starts, and spread how far each constant may stray from there.
var (
	guess = cost.Constants{
		Reading: 0.8, ExpertReading: 0.7, CacheReading: 0.75, Computing: 0.65, ExpertComputing: 0.35, AttentionComputing: 0.4, Exchanging: 0.5,
		Widening: 60, ActivationPasses: 10, Layer: 50e-6, SharedExpert: 20e-6, LatentLayer: 20e-6, IndexedLayer: 30e-6, LinearLayer: 20e-6,
		PromptLayer: 100e-6, PromptExpertLayer: 200e-6, ExchangeHop: 5e-6, Scheduling: 5e-4, Sequence: 10e-6, Request: 0.015, AMDReading: 0.8, AMDKernels: 1.5, SlowScheduling: 5e-4, SlowExchangeHop: 5e-6, SlowSequence: 50e-6,
	}
	spread = cost.Constants{
		Reading: 0.15, ExpertReading: 0.2, CacheReading: 0.15, Computing: 0.15, ExpertComputing: 0.25, AttentionComputing: 0.25, Exchanging: 0.25,
		Widening: 0.5, ActivationPasses: 0.5, Layer: 0.5, SharedExpert: 0.5, LatentLayer: 0.5, IndexedLayer: 0.5, LinearLayer: 0.5,
		PromptLayer: 1, PromptExpertLayer: 1, ExchangeHop: 0.5, Scheduling: 0.5, Sequence: 0.5, Request: 0.5, AMDReading: 0.25, AMDKernels: 0.35, SlowScheduling: 0.5, SlowExchangeHop: 1, SlowSequence: 1,
	}
)

// times gives a row as its own engine would run it.
func (r *row) times(c *cost.Constants) cost.Times {
	if r.static {
		c = c.OnSlowHost()
	}
	return c.Steady(&r.deployment, r.Load)
}

// weights keeps a model with many rows from ruling the fit. A static batch is only like a closed loop, and not at all once it outgrows the cache.
func weights(rows []*row) map[*row]float64 {
	const plenty, staticShare = 40, 0.3
	type group struct {
		model  string
		judged bool
	}
	counts, all := map[group]float64{}, map[*row]float64{}
	for _, r := range rows {
		counts[group{r.model, r.judged()}]++
	}
	for _, r := range rows {
		if all[r] = min(1, math.Sqrt(plenty/counts[group{r.model, r.judged()}])); !r.judged() {
			all[r] *= staticShare
		}
		if r.static && r.Load.Requests > r.Load.Running {
			all[r] = 0
		}
	}
	return all
}

func fit(rows []*row) *cost.Constants {
	const ratioWeight = 3
	weight := weights(rows)
	// Rows with only a rate of tokens show each format's speed against that of 16 bits.
	plain := slices.IndexFunc(rows, func(r *row) bool { return r.tokenRate > 0 && r.format == "none" })
	return guess.Refit(spread, func(c *cost.Constants) (misses []cost.Miss) {
		for _, r := range rows {
			if r.tokenRate == 0 {
				misses = append(misses, cost.Miss{Log: math.Log(r.times(c).Latency / r.Latency), Weight: weight[r]})
				if r.showsTTFT() {
					misses = append(misses, cost.Miss{Log: math.Log(r.times(c).TTFT / r.ttft), Weight: weight[r] / 2})
				}
			} else if plain >= 0 {
				against := func(r *row) float64 { return c.OnSlowHost().Steady(&r.deployment, r.Load).Throughput / r.tokenRate }
				misses = append(misses, cost.Miss{Log: math.Log(against(r) / against(rows[plain])), Weight: ratioWeight})
			}
		}
		return misses
	})
}

// leaveOut fits once without each kind of row that has a judged one.
func leaveOut(rows []*row, kind func(*row) string) map[string]*cost.Constants {
	without := map[string]*cost.Constants{}
	for _, r := range rows {
		if left := kind(r); r.judged() && without[left] == nil {
			without[left] = fit(slices.DeleteFunc(slices.Clone(rows), func(other *row) bool { return kind(other) == left }))
		}
	}
	return without
}

// describe gives constants their error on the rows, each predicted without its own model, and the rows' extent.
func describe(c *cost.Constants, rows []*row, without map[string]*cost.Constants) cost.Model {
	m := cost.Model{Constants: *c}
	e, errors := &m.Evidence, map[bool][]float64{}
	var ttftErrors []float64
	e.LeastParameters = math.Inf(1)
	for _, r := range rows {
		if !r.judged() {
			continue
		}
		d := &r.deployment
		if r.static {
			e.OlderCards = append(e.OlderCards, d.Card.Name)
		} else {
			e.Cards = append(e.Cards, d.Card.Name)
			errors[d.Shape.Experts > 0] = append(errors[d.Shape.Experts > 0], math.Abs(math.Log(r.times(without[r.model]).Latency/r.Latency)))
		}
		if r.showsTTFT() {
			ttftErrors = append(ttftErrors, math.Abs(math.Log(r.times(without[r.model]).TTFT/r.ttft)))
		}
		e.Formats = append(e.Formats, cost.FormatOf(d))
		e.LeastParameters = min(e.LeastParameters, d.Shape.Dense.Parameters+d.Shape.Expert.Parameters)
		e.MostCards, e.MostTokens, e.MostSequences = max(e.MostCards, float64(d.Cards)), max(e.MostTokens, r.Load.Input+r.Load.Output), max(e.MostSequences, r.Load.Requests)
	}
	e.OlderCards = slices.DeleteFunc(e.OlderCards, func(card string) bool { return slices.Contains(e.Cards, card) })
	for _, names := range []*[]string{&e.Cards, &e.OlderCards, &e.Formats} {
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	// A handful of models understates how far the next may lie, so the width is that of 19 rows in 20.
	m.DenseError, _ = stats.Percentile(errors[false], 95)
	m.SparseError, _ = stats.Percentile(errors[true], 95)
	m.TTFTError, _ = stats.Percentile(ttftErrors, 95)
	return m
}
