// Package cost prices a model's work on a GPU. It is the one cost model behind predictions, plans and the simulator.
// Times are in seconds. Its constants come from internal/dev/fit.
package cost

import (
	"math"
	"strings"

	"github.com/servebench/servebench/gpu"
)

// Deployment is one model on the cards that serve it together.
type Deployment struct {
	Shape gpu.Shape
	Card  gpu.Card
	Cards int
	// KVBytes is the size of one cached value.
	KVBytes float64
}

// Work is what one step of a scheduler does.
type Work struct {
	// Decoding sequences each make a token, and have Context tokens before it on average.
	Decoding, Context float64
	// Prefill is the prompt tokens that it takes on, and Depth how many tokens lie before each on average.
	Prefill, Depth float64
	// Sampled counts the sequences that get a token.
	Sampled float64
}

// Price is the time of a step, by what it goes into.
type Price struct {
	// Products is that of the weights' matrices, and Arithmetic the part of it in which the card computes rather than reads.
	Products, Arithmetic float64
	Attention, Exchange  float64
	// Overhead is the small kernels of each layer, sampling and scheduling.
	Overhead float64
}

// Seconds is the whole.
func (p Price) Seconds() float64 { return p.Products + p.Attention + p.Exchange + p.Overhead }

// Step prices one. Reading and arithmetic overlap imperfectly, so a kernel takes the hypotenuse of the two.
func (c *Constants) Step(d *Deployment, w Work) (p Price) {
	s, cards, tokens := &d.Shape, float64(d.Cards), w.Decoding+w.Prefill
	bandwidth, peak, launches := d.Card.BandwidthGBPerSecond*1e9, d.Card.BF16TFLOPS*1e12, 1.0
	if d.Card.Vendor() == "amd" {
		bandwidth, launches = bandwidth*c.AMDReading, c.AMDKernels
	}
	multiply := func(m gpu.Matrices, read, rows, reading, computing float64) {
		rate, work := peakFor(d.Card, m.Arithmetic)*computing, 2*rows*m.Parameters
		// Weights that are narrower than the arithmetic are widened as they are read.
		if m.Bytes < 1.5*m.Parameters && !hasUnits(d.Card, m.Arithmetic) {
			work += c.Widening * read * m.Parameters * computing
		}
		p.Products += math.Hypot(read*m.Bytes/(bandwidth*reading), work/rate) / cards
		p.Arithmetic += work / rate / cards
	}
	multiply(s.Dense, 1, tokens, c.Reading, c.Computing)
	multiply(s.Head, 1, w.Sampled, c.Reading, c.Computing)
	if s.Experts > 0 {
		// A step reads only the experts that its tokens touch.
		chosen := s.Active / s.Experts
		multiply(s.Expert, 1-math.Pow(1-chosen, max(tokens, 1)), tokens*chosen, c.ExpertReading, c.ExpertComputing)
	}

	kvBytes := d.KVBytes
	if s.NarrowCache {
		kvBytes = 1
	}
	kernels := s.Layers*c.Layer + s.SharedLayers*c.SharedExpert
	for _, a := range s.Attention {
		seen := func(context float64) float64 {
			if a.Window > 0 {
				return a.Layers * min(context, a.Window)
			}
			return a.Layers * context
		}
		// With more cards than heads, each card keeps a copy of one. A state is read and written.
		bytes := seen(w.Context)*math.Ceil(a.Heads/cards)*a.Width*kvBytes + a.Layers*2*a.StateBytes/cards
		products := 2 / (cards * peak * c.AttentionComputing)
		p.Attention += w.Decoding*math.Hypot(bytes/(bandwidth*c.CacheReading), seen(w.Context)*a.DecodeWidth*products) + w.Prefill*seen(w.Depth)*a.PrefillWidth*products
		kernels += a.Layers * (onlyIf(a.Latent, c.LatentLayer) + onlyIf(a.Indexed, c.IndexedLayer) + onlyIf(a.StateBytes > 0, c.LinearLayer))
	}

	// A step with a prompt is not replayed from a graph, so the host launches each kernel.
	if w.Prefill > 0 {
		kernels += s.Layers*c.PromptLayer + s.SharedLayers*c.PromptExpertLayer
	}
	activations := tokens * s.Hidden * 2
	p.Overhead = kernels*launches + c.Scheduling + w.Sampled*c.Sequence + s.Layers*activations*c.ActivationPasses/bandwidth
	if d.Cards > 1 {
		// Each layer sums the cards' results twice, around a ring.
		p.Exchange = 2 * s.Layers * (c.ExchangeHop*math.Log2(cards) + 2*(cards-1)/cards*activations/(linkOf(d.Card)*c.Exchanging))
	}
	return p
}

func hasUnits(card gpu.Card, arithmetic string) bool {
	return arithmetic == "fp8" && card.FP8TFLOPS > 0 || arithmetic == "int8" && card.INT8TOPS > 0
}

// peakFor is in operations a second. Without 8-bit units a card saves the memory but computes in 16 bits.
func peakFor(card gpu.Card, arithmetic string) float64 {
	switch {
	case !hasUnits(card, arithmetic):
		return card.BF16TFLOPS * 1e12
	case arithmetic == "fp8":
		return card.FP8TFLOPS * 1e12
	}
	return card.INT8TOPS * 1e12
}

const pcieLink = 32e9

// linkOf is the bytes a second that a card can send to its neighbours: over NVLink or Infinity Fabric on a module, and else PCIe 4.
func linkOf(card gpu.Card) float64 {
	name := strings.ToUpper(card.NVMLName)
	switch {
	case strings.Contains(name, "PCIE") || strings.Contains(name, "NVL") || card.BandwidthGBPerSecond < 1500:
		return pcieLink
	case card.Capability == "8.0":
		return 300e9
	}
	return 450e9
}

func onlyIf(condition bool, value float64) float64 {
	if condition {
		return value
	}
	return 0
}
