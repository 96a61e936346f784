// Package cards holds the catalog that bench uses: the built-in cards, with the user's own cards and prices.
package cards

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	maxFileBytes = 256 << 10
	example      = "h100: {hourly_price: 2.5}"
)

// Load registers the cards of the file that BENCH_GPUS names, or else of
// servebench/gpus.yaml in the user's config folder, if there is one.
func Load() error {
	path := os.Getenv("BENCH_GPUS")
	if path == "" {
		if path = defaultPath(); path == "" {
			return nil
		}
	}
	content, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return failure.Input("cannot read your file of GPUs: %w", err)
	}
	cards, err := parse(content)
	if err == nil {
		err = Register(cards...)
	}
	if err != nil {
		return failure.Input("%s: %w", path, err)
	}
	return nil
}

// defaultPath is empty when there is no such file.
func defaultPath() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	path := filepath.Join(dir, "servebench", "gpus.yaml")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func parse(content []byte) ([]gpu.Card, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	var document yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		line, message := textfile.ExplainYAML(content, err)
		return nil, fmt.Errorf("line %d: %s", line, message)
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more than one YAML document: remove the --- between them")
	}
	root := document.Content[0]
	if root.Tag == "!!null" {
		return nil, nil
	}
	var cards []gpu.Card
	err := eachEntry(root, func(name, fields *yaml.Node) error {
		card := gpu.Card{Name: name.Value}
		err := eachEntry(fields, func(key, value *yaml.Node) error { return set(&card, key, value) })
		cards = append(cards, card)
		return err
	})
	return cards, err
}

func eachEntry(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if strings.Contains(mapping.Value, ":\u00a0") {
		return fmt.Errorf("line %d: replace the no-break space (U+00A0) after the colon with a plain one", mapping.Line)
	}
	if mapping.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: write each GPU's name with its keys, as in %s", mapping.Line, example)
	}
	seen := map[string]bool{}
	for entry := range slices.Chunk(mapping.Content, 2) {
		key, value := entry[0], entry[1]
		if seen[strings.ToLower(key.Value)] {
			return fmt.Errorf("line %d: %q is given twice: keep one", key.Line, key.Value)
		}
		seen[strings.ToLower(key.Value)] = true
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func set(card *gpu.Card, key, value *yaml.Node) error {
	var memoryGiB float64
	numbers := map[string]*float64{
		"hourly_price": &card.HourlyPrice, "memory_gib": &memoryGiB, "bandwidth_gb_per_second": &card.BandwidthGBPerSecond,
		"bf16_tflops": &card.BF16TFLOPS, "fp8_tflops": &card.FP8TFLOPS, "int8_tops": &card.INT8TOPS, "watts": &card.Watts,
	}
	texts := map[string]*string{"nvml_name": &card.NVMLName, "capability": &card.Capability}
	if text, known := texts[strings.ToLower(key.Value)]; known {
		if value.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: %s must be text", value.Line, key.Value)
		}
		*text = value.Value
		return nil
	}
	number, known := numbers[strings.ToLower(key.Value)]
	if !known {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(numbers)), maps.Keys(texts))
		slices.Sort(keys)
		return fmt.Errorf("line %d: unknown key %q: use %s, and write decimals with a point", key.Line, key.Value, strings.Join(keys, ", "))
	}
	parsed, err := strconv.ParseFloat(value.Value, 64)
	if err != nil || !(parsed >= 0 && parsed <= 1e6) {
		return fmt.Errorf("line %d: %s is %q: give a number from 0 to 1000000 with no unit, such as 2.5", value.Line, key.Value, value.Value)
	}
	*number = parsed
	if number == &memoryGiB {
		card.MemoryBytes = int64(memoryGiB * (1 << 30))
	}
	return nil
}
