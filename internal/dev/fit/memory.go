package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/predict/workspace"
)

// sizes has the layout of each model in memory-h100.csv, under a part of its name.
//
//go:embed sizes.json
var sizes []byte

const (
	gib        = 1 << 30
	kvCapacity = "KV capacity"
	weightSize = "size of the weights"
	tokenSize  = "size of a token's cache"
)

var h100, _ = gpu.Lookup("h100")

// account is what vLLM logged of one card's memory as it started.
type account struct {
	name   string
	model  gpu.Model
	demand gpu.Demand
	step   workspace.Step
	// weights and cache are in bytes.
	weights, cache, tokens float64
}

func readAccounts(dir string) (accounts []account, err error) {
	table, err := readTable(filepath.Join(dir, "memory-h100.csv"))
	if err != nil {
		return nil, err
	}
	var configs map[string]json.RawMessage
	if err := json.Unmarshal(sizes, &configs); err != nil {
		return nil, err
	}
	names := slices.Collect(maps.Keys(configs))
	for _, cells := range table {
		if cells["kv_cache_tokens"] == "" {
			continue
		}
		at := slices.IndexFunc(names, func(name string) bool { return strings.Contains(cells["model"], name) })
		if at < 0 {
			return nil, fmt.Errorf("sizes.json lacks %s", cells["model"])
		}
		model, err := gpu.ParseModel(configs[names[at]])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", names[at], err)
		}
		accounts = append(accounts, newAccount(cells, names[at], model))
	}
	return accounts, nil
}

// newAccount leaves the request at two tokens: vLLM 0.19 counts tokens as if every layer kept each, whatever its window.
func newAccount(cells map[string]string, name string, model gpu.Model) account {
	number := func(column string) float64 {
		value, _ := strconv.ParseFloat(cells[column], 64) // an empty cell is zero
		return value
	}
	demand := gpu.Demand{Cards: int(number("tp") * number("pp")), Stages: int(number("pp")), MemoryFraction: number("gpu_memory_utilization")}
	for word, mode := range map[string]string{"fp8": "fp8", "w8a8": "int8", "w4a16": "int4", "float32": "f32"} {
		if strings.Contains(cells["model"]+cells["quantization"]+cells["dtype"], word) {
			demand.Quantization = mode
		}
	}
	if demand.Quantization == "f32" {
		demand.KVBytes = 4
	} else if cells["kv_cache_dtype"] == "fp8" {
		demand.KVBytes = 1
	}
	shape := model.Shape("")
	return account{
		name: name, model: model, demand: demand, weights: number("weights_memory_gib") * gib, cache: number("kv_cache_memory_gib") * gib, tokens: number("kv_cache_tokens"),
		step: workspace.Step{Sequences: 1024, Tokens: 8192, Vocabulary: shape.Head.Parameters / shape.Hidden, Hidden: shape.Hidden, Active: shape.Active, Exchanges: number("tp") > 1},
	}
}

// fitWorkspace is least squares in which each model counts once. A pipeline's log is that of one stage, and only the last has logits.
func fitWorkspace(accounts []account) (c workspace.Constants) {
	accounts = slices.DeleteFunc(slices.Clone(accounts), func(a account) bool { return a.demand.Stages > 1 })
	counts := map[string]float64{}
	for _, a := range accounts {
		counts[a.name]++
	}
	terms, left := mat.NewDense(len(accounts), len(c), nil), mat.NewVecDense(len(accounts), nil)
	for i, a := range accounts {
		weight := 1 / math.Sqrt(counts[a.name])
		for j, term := range a.step.Terms() {
			terms.Set(i, j, weight*term)
		}
		left.SetVec(i, weight*(float64(h100.MemoryBytes)*a.demand.MemoryFraction-a.weights-a.cache))
	}
	if err := mat.NewVecDense(len(c), c[:]).SolveVec(terms, left); err != nil {
		panic(err) // the data vary every term
	}
	return c
}

// checkMemory leaves out, with each model, those of the same width and vocabulary: they are the same model to this fit.
func checkMemory(accounts []account) checks {
	c := checks{}
	for _, a := range accounts {
		others := slices.DeleteFunc(slices.Clone(accounts), func(other account) bool {
			return other.step.Hidden == a.step.Hidden && math.Abs(other.step.Vocabulary/a.step.Vocabulary-1) < 0.01
		})
		demand := a.demand
		demand.WorkspaceOutside = true
		demand.MemoryFraction -= fitWorkspace(others).Bytes(a.step) / float64(h100.MemoryBytes)
		fit, cards := a.model.Fit(h100, demand), float64(demand.Cards)
		c.of(kvCapacity).add(float64(fit.KVTokens), a.tokens)
		c.of(kvCapacity+" of "+a.name).add(float64(fit.KVTokens), a.tokens)
		c.of(weightSize).add(float64(fit.WeightBytes)/cards, a.weights)
		c.of(tokenSize).add(float64(fit.KVBytesPerRequest)/2/cards, a.cache/a.tokens)
	}
	return c
}
