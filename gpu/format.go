package gpu

import (
	"cmp"
	"fmt"
	"maps"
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
	// whole shrinks the embeddings and all else too.
	whole bool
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
	"mxfp4": {name: "mxfp4", bits: 4.25, expertsOnly: true}, "nvfp4": {name: "nvfp4", bits: 4.5}, "f32": {name: "f32", bits: 32, whole: true},
}

// ggufBits include the scales. Those of mixed types are approximate.
var ggufBits = map[string]float64{
	"q8_0": 8.5, "q6_k": 6.6, "q5_1": 6, "q5_0": 5.5, "q4_1": 5, "q4_0": 4.5,
	"q5_k": 5.7, "q5_k_m": 5.7, "q5_k_s": 5.5, "q4_k": 4.9, "q4_k_m": 4.9, "q4_k_s": 4.6,
	"q3_k": 4, "q3_k_l": 4.3, "q3_k_m": 4, "q3_k_s": 3.6, "q2_k": 3.1, "iq4_nl": 4.5, "iq4_xs": 4.25,
}

// Formats lists the modes whose size is known.
func Formats() []string {
	return slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(formats)), maps.Keys(ggufBits))))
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
	if bits, ok := ggufBits[mode]; ok {
		return format{name: mode, bits: bits, whole: true}
	}
	// Another GGUF type, such as iq3_s, has at least the bits in its name.
	if _, rest, found := strings.Cut(mode, "q"); found && rest != "" {
		if bits, err := strconv.Atoi(rest[:1]); err == nil {
			return format{name: mode, bits: float64(bits)}
		}
	}
	return format{name: mode}
}

// of gives the format of the matrices that have a role.
func (f format) of(r role) format {
	if f.expertsOnly && r != routedExperts {
		return formats["none"]
	}
	return f
}

// bytes takes a format of unknown size for 4 bits, so as not to refuse what might run.
func (f format) bytes(parameters size) size { return parameters * cmp.Or(f.bits, 4) / 8 }

// keptBytes is the size of embeddings, routers and towers.
func (f format) keptBytes(parameters size) size {
	if f.whole {
		return f.bytes(parameters)
	}
	return 2 * parameters
}

// stored is a matrix's format in the checkpoint if that is quantized, and else what a conversion to f makes of it.
func (x matrix) stored(f format) format {
	if x.role == recurrent && !f.whole {
		f = formats["none"]
	}
	return cmp.Or(x.own, f.of(x.role))
}

func (m Model) weightBytes(f format) size {
	bytes := f.keptBytes(m.kept)
	for _, x := range m.matrices {
		bytes += x.stored(f).bytes(x.parameters)
	}
	return bytes
}

// note says how a card runs the format, where that is not as its name suggests.
func (f format) note(card Card) string {
	capability, err := strconv.ParseFloat(card.Capability, 64)
	switch amd := card.Vendor() == "amd"; {
	case f.name == "fp8" && !amd && err == nil && capability < 8.9:
		return fmt.Sprintf("FP8 is weight-only on the %s: it saves memory, but the arithmetic stays 16-bit", card.Name)
	case f.name == "nvfp4" && err == nil && capability < 10:
		return fmt.Sprintf("NVFP4 is weight-only on the %s: it saves memory, but the arithmetic stays 16-bit", card.Name)
	case f.name == "int8" && amd:
		return fmt.Sprintf("vLLM does not list int8 for AMD GPUs, so it may not load on the %s: use fp8", card.Name)
	case f.name == "int4" && amd:
		return fmt.Sprintf("int4's Marlin kernels are NVIDIA's alone, so on the %s it may be slow or not load: use fp8", card.Name)
	}
	return ""
}
