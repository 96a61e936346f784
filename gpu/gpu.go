// Package gpu is a catalog of accelerator cards and their published limits, and
// estimates whether a model fits in a card's memory.
package gpu

import (
	"regexp"
	"strings"
)

// Card describes one accelerator. Rates are the maker's dense peaks, without
// sparsity; no real workload reaches them.
type Card struct {
	// Name is the short name used in flags and scenarios, such as "a100".
	Name string
	// NVMLName is the name that the card's driver reports.
	NVMLName string
	// MemoryBytes is the memory that the driver reports, which can be well
	// under the nominal size: an L40S has 45 GiB.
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
	// HourlyPrice is what one card costs for an hour, or zero if unknown.
	HourlyPrice float64
}

// Vendor returns "nvidia" or "amd".
func (c Card) Vendor() string {
	if strings.HasPrefix(c.Capability, "gfx") || strings.EqualFold(c.NVMLName[:min(len(c.NVMLName), 3)], "AMD") {
		return "amd"
	}
	return "nvidia"
}

// NodeLabel returns the value by which Kubernetes nodes name the card: of the
// label nvidia.com/gpu.product, or for AMD of amd.com/gpu.product-name.
func (c Card) NodeLabel() string {
	words := strings.Fields(notInLabels.ReplaceAllString(c.NVMLName, ""))
	if c.Vendor() != "amd" {
		return strings.Join(words, "-")
	}
	if c.NVMLName == "AMD Instinct MI300X" {
		words = append(words, "OAM") // AMD's node labeller adds the form factor
	}
	return strings.Join(words, "_")
}

// NodeLabels returns NodeLabel, and then what nodes call the same card inside a virtual machine, if that differs.
func (c Card) NodeLabels() []string {
	if base, isModule := strings.CutSuffix(c.NodeLabel(), "_OAM"); isModule && c.Vendor() == "amd" {
		return []string{c.NodeLabel(), base + "_VF"}
	}
	return []string{c.NodeLabel()}
}

// IsSlice reports whether a driver's or a node's name is that of a part of a card: a MIG
// slice, a share of its time, or one of AMD's compute partitions.
func IsSlice(name string) bool { return sliceWord.MatchString(name) }

var sliceWord = regexp.MustCompile(`(?i)[ _-](MIG|SHARED|[DTQC]PX)($|[ _-])`)

var notInLabels = regexp.MustCompile(`[^\w. -]`)
