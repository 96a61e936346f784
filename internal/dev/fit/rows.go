package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/predict/cost"
)

// row is one measurement on real cards.
type row struct {
	model, engine, format string
	deployment            cost.Deployment
	cost.Observation
	ttft float64
	// static rows are one batch on an engine of 2024. With one request they equal a closed loop.
	static bool
	// tokenRate is all that some rows have.
	tokenRate float64
}

// judged rows are those that a prediction claims to match.
func (r *row) judged() bool { return r.tokenRate == 0 && (!r.static || r.Load.Requests == 1) }

// showsTTFT reports so few workers that their common start hardly moved time from TPOT into TTFT.
func (r *row) showsTTFT() bool { return r.ttft > 0 && r.Load.Requests <= 4 }

// setUp is equal for the rows of one server.
func (r *row) setUp() string {
	return fmt.Sprint(r.model, r.engine, r.format, r.deployment.Card.Name, r.deployment.Cards)
}

// sxm40 is in the data, and not in the catalog.
var sxm40 = gpu.Card{Name: "a100-sxm4-40gb", NVMLName: "NVIDIA A100-SXM4-40GB", MemoryBytes: 40 << 30, BandwidthGBPerSecond: 1555, BF16TFLOPS: 312, INT8TOPS: 624, Capability: "8.0"}

// modes turns the data's names of formats into ours. An 8-bit weight with 16-bit activations costs what fp8 does on a card without it.
var modes = map[string]string{"": "none", "bf16": "none", "fp16": "none", "fp4": "mxfp4", "w4a16": "int4", "w8a16": "fp8", "w8a8": "int8"}

func readTable(path string) (rows []map[string]string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := csv.NewReader(file).ReadAll()
	for _, line := range lines[min(1, len(lines)):] {
		cells := map[string]string{}
		for i, name := range lines[0] {
			cells[name] = line[i]
		}
		rows = append(rows, cells)
	}
	return rows, err
}

func readRows(dir string) (rows []*row, err error) {
	table, err := readTable(filepath.Join(dir, "latency.csv"))
	if err != nil {
		return nil, err
	}
	layouts := map[string]gpu.Model{}
	for _, cells := range table {
		name := cells["model"]
		if _, known := layouts[name]; !known {
			if layouts[name], err = readLayout(dir, name); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		rows = append(rows, newRow(cells, layouts[name]))
	}
	return rows, nil
}

func newRow(cells map[string]string, layout gpu.Model) *row {
	number := func(column string) float64 {
		value, _ := strconv.ParseFloat(cells[column], 64) // an empty cell is zero
		return value
	}
	r := &row{
		model: cells["model"], engine: cells["engine"], format: cmp.Or(modes[cells["dtype"]], cells["dtype"]),
		static: cells["load"] == "static", ttft: number("ttft_mean_s"), tokenRate: number("output_tokens_per_second"),
	}
	r.deployment = cost.Deployment{Shape: layout.Shape(r.format), Card: sxm40, Cards: int(number("card_count")), KVBytes: 2}
	if card, known := gpu.Lookup(cells["card"]); known {
		r.deployment.Card = card
	}
	if strings.Contains(cells["note"], "fp8 KV cache") {
		r.deployment.KVBytes = 1
	}
	// Lengths are uniform from a share of the listed one. Rows without any name their medians in a note.
	mean := (1 + cmp.Or(number("min_length_ratio"), 1)) / 2
	r.Load = cost.Load{Requests: number("concurrency"), Input: cmp.Or(number("input_tokens")*mean, 280), Output: cmp.Or(number("output_tokens")*mean, 310), StepTokens: 8192}
	r.Load.Running = float64(layout.Fit(r.deployment.Card, gpu.Demand{
		Quantization: r.format, Cards: r.deployment.Cards, KVBytes: int(r.deployment.KVBytes), InputTokens: int(r.Load.Input), OutputTokens: int(r.Load.Output / 2),
	}).LargestBatch)
	r.TPOT = number("tpot_mean_s")
	r.Latency = cmp.Or(number("latency_mean_s"), r.ttft+r.TPOT*(r.Load.Output-1))
	return r
}

// readLayout takes a model's config.json, or for a plain dense model without one, its sizes in models.json.
func readLayout(dir, name string) (gpu.Model, error) {
	if config, err := os.ReadFile(filepath.Join(dir, "configs", strings.ReplaceAll(name, "/", "--")+".json")); err == nil {
		return gpu.ParseModel(config)
	}
	var all map[string]map[string]any
	text, err := os.ReadFile(filepath.Join(dir, "models.json"))
	if err := cmp.Or(err, json.Unmarshal(text, &all)); err != nil {
		return gpu.Model{}, err
	}
	sizes := all[name]
	if sizes["experts"] != nil {
		return gpu.Model{}, errors.New("a mixture of experts needs its config.json")
	}
	config, _ := json.Marshal(map[string]any{ // it was read from JSON
		"model_type": "llama", "num_hidden_layers": sizes["layers"], "hidden_size": sizes["hidden"], "num_attention_heads": sizes["heads"],
		"num_key_value_heads": sizes["kv_heads"], "head_dim": sizes["head_dim"], "intermediate_size": sizes["intermediate"], "vocab_size": sizes["vocab"],
	})
	return gpu.ParseModel(config)
}
