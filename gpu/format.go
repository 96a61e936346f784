package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// format is how the linear layers are stored.
type format struct {
	name string
	// bits for each weight, with its share of the scales.
	bits float64
	// arithmetic is fp8 or int8 if the activations have 8 bits too.
	arithmetic string
	// expertsOnly leaves the other linear layers at 16 bits.
	expertsOnly bool
	// block is how many weights of a row share a scale, where the engine cannot split them.
	// With expertsAdapt it makes the experts' blocks smaller instead.
	block        int
	expertsAdapt bool
}

// formats are the modes of `bench quantize` and the engines' names for the same sizes.
var formats = map[string]format{
	"none": {name: "none", bits: 16}, "f16": {name: "none", bits: 16}, "bf16": {name: "none", bits: 16},
	"fp8": {name: "fp8", bits: 8, arithmetic: "fp8"}, "fp8-block": {name: "fp8", bits: 8, arithmetic: "fp8", block: 128},
	"int8": {name: "int8", bits: 8, arithmetic: "int8"},
	"int4": {name: "int4", bits: 4.125, block: 128}, "awq": {name: "int4", bits: 4.125}, "gptq": {name: "int4", bits: 4.125},
	"mxfp4": {name: "mxfp4", bits: 4.25, expertsOnly: true}, "q8_0": {name: "q8_0", bits: 8.5},
}

// quantization is a checkpoint's quantization_config.
type quantization struct {
	Method    string   `json:"quant_method"`
	Bits      any      `json:"bits"`
	Block     any      `json:"weight_block_size"`
	GroupSize any      `json:"group_size"`
	Ignored   []string `json:"ignore"`
	Groups    map[string]struct {
		Activations any `json:"input_activations"`
		Weights     struct {
			Bits      float64 `json:"num_bits"`
			Type      string  `json:"type"`
			Block     any     `json:"block_structure"`
			GroupSize any     `json:"group_size"`
		} `json:"weights"`
	} `json:"config_groups"`
}

// format takes the smallest of mixed sizes, and has no bits if the config does not tell.
func (q *quantization) format() *format {
	if q == nil {
		return nil
	}
	bits, _ := q.Bits.(float64)
	kind := "int"
	for _, group := range q.Groups {
		if b := group.Weights.Bits; b > 0 && (bits == 0 || b < bits) {
			bits, kind = b, strings.Replace(group.Weights.Type, "float", "fp", 1)
		}
	}
	name := cmp.Or(q.Method, "unknown")
	if bits < 1 || bits > 16 {
		bits = 0
	} else {
		name = fmt.Sprint(kind, bits)
	}
	known := cmp.Or(formats[name], format{name: name, bits: bits})
	// A recipe that leaves the attention alone is one for the experts.
	known.expertsOnly = known.expertsOnly || slices.ContainsFunc(q.Ignored, func(pattern string) bool {
		return strings.HasPrefix(pattern, "re:.*self_attn") && !strings.Contains(pattern, "proj")
	})
	for _, group := range q.Groups {
		if group.Activations == nil {
			known.arithmetic = ""
		}
	}
	if q.Method == "gptq" || q.Method == "awq" {
		known.arithmetic = ""
	}
	known.block, known.expertsAdapt = q.block(), len(q.Groups) == 0
	return &known
}

// block is zero where a whole row has one scale, and for layers that differ.
func (q *quantization) block() int {
	width := func(value any) int {
		if shape, isShape := value.([]any); isShape && len(shape) == 2 {
			value = shape[1]
		}
		number, _ := value.(float64)
		return int(min(max(number, 0), maxSize))
	}
	for _, group := range q.Groups {
		if len(q.Groups) == 1 {
			return cmp.Or(width(group.Weights.Block), width(group.Weights.GroupSize))
		}
	}
	if q.Method == "awq" {
		return width(q.GroupSize)
	}
	return width(q.Block)
}

// formatOf prefers the checkpoint's own format, since a quantized one is served as it is.
func (m Model) formatOf(mode string) format {
	if m.own != nil {
		return *m.own
	}
	mode = strings.ToLower(cmp.Or(mode, "none"))
	if known, ok := formats[mode]; ok {
		return known
	}
	// A GGUF type such as q4_k_m or iq3_s has at least the bits in its name.
	if _, rest, found := strings.Cut(mode, "q"); found && rest != "" {
		if bits, err := strconv.Atoi(rest[:1]); err == nil {
			return format{name: mode, bits: float64(bits)}
		}
	}
	return format{name: mode}
}

// weightBytes takes a format of unknown size for 4 bits, so as not to refuse what might run.
func (m Model) weightBytes(f format) size {
	shrunk := m.linear
	if f.expertsOnly {
		shrunk = m.experts
	}
	return shrunk*cmp.Or(f.bits, 4)/8 + 2*(m.linear+m.kept-shrunk)
}

// note says how a card runs the format, where that is not as its name suggests.
func (f format) note(card Card) string {
	capability, err := strconv.ParseFloat(card.Capability, 64)
	switch amd := card.Vendor() == "amd"; {
	case f.name == "fp8" && !amd && err == nil && capability < 8.9:
		return fmt.Sprintf("FP8 is weight-only on the %s: it saves memory, but the arithmetic stays 16-bit", card.Name)
	case f.name == "int8" && amd:
		return fmt.Sprintf("vLLM does not list int8 for AMD GPUs, so it may not load on the %s: use fp8", card.Name)
	case f.name == "int4" && amd:
		return fmt.Sprintf("int4's Marlin kernels are NVIDIA's alone, so on the %s it may be slow or not load: use fp8", card.Name)
	}
	return ""
}
