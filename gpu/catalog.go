package gpu

import (
	"slices"
	"strings"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

var catalog = []Card{
	{"a6000", "NVIDIA RTX A6000", 49140 * mib, 768, 154.8, 0, 309.7, 300, "8.6", 0},
	{"a100", "NVIDIA A100-SXM4-80GB", 80 * gib, 2039, 312, 0, 624, 400, "8.0", 0},
	{"a100-pcie-40gb", "NVIDIA A100-PCIE-40GB", 40 * gib, 1555, 312, 0, 624, 250, "8.0", 0},
	{"h100", "NVIDIA H100 80GB HBM3", 81559 * mib, 3350, 989.4, 1978.9, 1978.9, 700, "9.0", 0},
	{"h200", "NVIDIA H200", 143771 * mib, 4800, 989.4, 1978.9, 1978.9, 700, "9.0", 0},
	{"l40s", "NVIDIA L40S", 46068 * mib, 864, 362, 733, 733, 350, "8.9", 0},
	{"mi300x", "AMD Instinct MI300X", 192 * gib, 5300, 1307.4, 2614.9, 2614.9, 750, "gfx942", 0},
}

// Catalog returns the built-in cards. The caller may change the slice.
func Catalog() []Card {
	return slices.Clone(catalog)
}

// Lookup finds a built-in card by its Name or its NVMLName, ignoring case.
func Lookup(name string) (Card, bool) {
	for _, card := range catalog {
		if strings.EqualFold(name, card.Name) || strings.EqualFold(name, card.NVMLName) {
			return card, true
		}
	}
	return Card{}, false
}
