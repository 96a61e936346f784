// Package gpu is a catalog of accelerator cards and their published limits.
package gpu

import (
	"slices"
	"strings"
)

// Card describes one accelerator. Rates are the maker's dense peaks, without
// sparsity; no real workload reaches them.
type Card struct {
	// Name is the short name used in flags and scenarios, such as "a100".
	Name string
	// NVMLName is the name that the card's driver reports.
	NVMLName string
	// MemoryBytes is the nominal size of the card's memory. The driver keeps
	// a little of it.
	MemoryBytes int64
	// BandwidthGBPerSecond is the memory's peak rate, in 10^9 bytes a second.
	BandwidthGBPerSecond float64
	// BF16TFLOPS is the peak rate of 16-bit matrix arithmetic.
	BF16TFLOPS float64
	// FP8TFLOPS is the peak rate of 8-bit floating-point matrix arithmetic,
	// or zero if the card has none.
	FP8TFLOPS float64
	// INT8TOPS is the peak rate of 8-bit integer matrix arithmetic.
	INT8TOPS float64
	// Watts is the default power limit.
	Watts float64
	// Capability is the CUDA compute capability, such as "8.0", or the AMD
	// target, such as "gfx942".
	Capability string
}

const gib = 1 << 30

var catalog = []Card{
	{"a6000", "NVIDIA RTX A6000", 48 * gib, 768, 154.8, 0, 309.7, 300, "8.6"},
	{"a100", "NVIDIA A100-SXM4-80GB", 80 * gib, 2039, 312, 0, 624, 400, "8.0"},
	{"a100-pcie-40gb", "NVIDIA A100-PCIE-40GB", 40 * gib, 1555, 312, 0, 624, 250, "8.0"},
	{"h100", "NVIDIA H100 80GB HBM3", 80 * gib, 3350, 989.4, 1978.9, 1978.9, 700, "9.0"},
	{"h200", "NVIDIA H200", 141 * gib, 4800, 989.4, 1978.9, 1978.9, 700, "9.0"},
	{"l40s", "NVIDIA L40S", 48 * gib, 864, 362, 733, 733, 350, "8.9"},
	{"mi300x", "AMD Instinct MI300X", 192 * gib, 5300, 1307.4, 2614.9, 2614.9, 750, "gfx942"},
}

// Catalog returns every known card. The caller may change the slice.
func Catalog() []Card {
	return slices.Clone(catalog)
}

// Lookup finds a card by its Name or its NVMLName, ignoring case.
func Lookup(name string) (Card, bool) {
	for _, card := range catalog {
		if strings.EqualFold(name, card.Name) || strings.EqualFold(name, card.NVMLName) {
			return card, true
		}
	}
	return Card{}, false
}
