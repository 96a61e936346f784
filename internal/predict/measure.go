package predict

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// toMeasure is the set-up's scenario, with room for what was predicted of it.
func (s *setUp) toMeasure(r *results.Record) *scenarios.Scenario {
	cell := new(*s.plan.Scenario)
	if !s.fit.Fits {
		return cell
	}
	sweep := &cell.Sweep
	if len(sweep.BatchSizes) == 0 && s.searchEnd() == 0 {
		// It also caps the server, which an open loop would feel.
		reach := s.load.Running
		if !sweep.OpenLoop() {
			reach = min(reach, 1.5**cmp.Or(r.SLO.LoadAtMost, new(1.0)))
		}
		sweep.MaxBatchSize = max(sweep.MaxBatchSize, int(math.Exp2(math.Ceil(math.Log2(reach)))))
	}
	allow := func(timeout *time.Duration, requests int) {
		_, above := s.factors(float64(requests))
		if seconds := 2 * above * s.times(float64(requests)).Latency; seconds > timeout.Seconds() {
			*timeout = time.Duration(math.Ceil(min(seconds, 86400)/60)) * time.Minute
		}
	}
	allow(&cell.Stress.Timeout, cell.Stress.Concurrency)
	allow(&sweep.Timeout, slices.Max(append([]int{1}, sweep.BatchSizes...)))
	return cell
}

// alwaysWritten are the keys that make a scenario readable by itself. Beside other limits, sweep.slo also has no default.
var alwaysWritten = []string{"model", "deploy.target", "deploy.engine", "generation_params.max_input_tokens", "generation_params.max_output_tokens", "sweep.slo"}

// Measuring writes one scenario that makes each of the runs. It has the keys that they share, and under each GPU those of that run alone.
func Measuring(cells []*scenarios.Scenario) ([]byte, error) {
	blank := scenarios.Default()
	blank.Model, blank.Deploy = "a/b", scenarios.Deploy{Target: "local", Engine: Engines[0]}
	defaults, err := blank.Expand()
	if err != nil {
		return nil, err
	}
	var order []string
	values := make([]map[string]*yaml.Node, len(cells)+1)
	for i, cell := range append(slices.Clone(cells), defaults[0]) {
		if values[i], err = keysOf(cell, &order); err != nil {
			return nil, err
		}
	}
	root, sets := mapping(0), make([]*yaml.Node, len(cells))
	for i := range sets {
		sets[i] = mapping(yaml.FlowStyle)
	}
	gpus := &yaml.Node{Kind: yaml.SequenceNode}
	for _, key := range order {
		first, usual := values[0][key], values[len(cells)][key]
		differs := func(own map[string]*yaml.Node) bool { return textOf(own[key]) != textOf(first) }
		switch {
		case key == "deploy.gpus":
			place(root, key, gpus)
		case key == "name" || strings.HasPrefix(key, "variants") || key == "sweep.slo" && first.Value == "0s" && !slices.ContainsFunc(values[:len(cells)], differs):
		case slices.ContainsFunc(values[:len(cells)], differs):
			if key == "model" || key == "deploy.target" {
				place(root, key, first)
			}
			for i, set := range sets {
				if own := values[i][key]; own != nil {
					put(set, key, own)
				}
			}
		case first != nil && (textOf(first) != textOf(usual) || slices.Contains(alwaysWritten, key)):
			place(root, key, first)
		}
	}
	for i, cell := range cells {
		gpu, entry := cell.Deploy.GPUs[0], mapping(yaml.FlowStyle)
		put(entry, "card", &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: gpu.Card})
		put(entry, "count", scalar(strconv.Itoa(gpu.Count)))
		if gpu.HourlyPrice != nil {
			put(entry, "hourly_price", scalar(strconv.FormatFloat(*gpu.HourlyPrice, 'f', -1, 64)))
		}
		if len(sets[i].Content) > 0 {
			put(entry, "set", sets[i])
		}
		gpus.Content = append(gpus.Content, entry)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = cmp.Or(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}

// keysOf gives a scenario's values by their paths, down to the keys of each section. It adds new paths to order.
func keysOf(cell *scenarios.Scenario, order *[]string) (map[string]*yaml.Node, error) {
	var file yaml.Node
	text, err := cell.Marshal()
	if err := cmp.Or(err, yaml.Unmarshal(text, &file)); err != nil {
		return nil, err
	}
	values := map[string]*yaml.Node{}
	add := func(path string, value *yaml.Node) {
		if values[path] = value; !slices.Contains(*order, path) {
			*order = append(*order, path)
		}
	}
	for section := range slices.Chunk(file.Content[0].Content, 2) {
		if section[1].Kind != yaml.MappingNode {
			add(section[0].Value, section[1])
			continue
		}
		for key := range slices.Chunk(section[1].Content, 2) {
			add(section[0].Value+"."+key[0].Value, key[1])
		}
	}
	return values, nil
}

func textOf(value *yaml.Node) string {
	if value == nil {
		return ""
	}
	text, _ := yaml.Marshal(value) // it was read from valid text
	return string(text)
}

func mapping(style yaml.Style) *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Style: style} }
func scalar(text string) *yaml.Node       { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func put(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, scalar(key), value)
}

// place puts a value under its section, which it adds if need be.
func place(root *yaml.Node, path string, value *yaml.Node) {
	name, key, nested := strings.Cut(path, ".")
	if !nested {
		put(root, name, value)
		return
	}
	for section := range slices.Chunk(root.Content, 2) {
		if section[0].Value == name {
			put(section[1], key, value)
			return
		}
	}
	put(root, name, mapping(0))
	place(root, path, value)
}
