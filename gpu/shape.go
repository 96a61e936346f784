package gpu

import "slices"

// Shape is what one step of a model computes and reads, in one format. Its sizes are those of the whole model.
type Shape struct {
	Layers, Hidden float64
	// Dense is what every token passes through, Head the output layer, and Expert all routed experts.
	Dense, Head, Expert Matrices
	// Each token takes Active of the Experts in a sparse layer.
	Experts, Active float64
	// SharedLayers counts the sparse layers that also have an expert for every token.
	SharedLayers float64
	Attention    []Attention
	// Format is as bench quantize names it, where it has a name for it.
	Format string
	// NarrowCache says that the checkpoint has its cache in 8 bits.
	NarrowCache bool
}

// Matrices are weights that are multiplied alike.
type Matrices struct {
	Parameters, Bytes float64
	// Arithmetic is fp8 or int8 if the activations have 8 bits too, and else empty.
	Arithmetic string
}

// Attention describes layers that attend alike.
type Attention struct {
	Layers float64
	// Each of the Heads keeps Width values for a token. Tensor parallelism shares out whole heads.
	Heads, Width float64
	// Window, if set, is the most tokens that a query reads.
	Window float64
	// DecodeWidth and PrefillWidth are the products for each pair of tokens.
	DecodeWidth, PrefillWidth float64
	// StateBytes is the fixed state of linear attention.
	StateBytes float64
	// Latent layers cache one compressed vector, and Indexed ones first pick the tokens that they read.
	Latent, Indexed bool
	// Borrowed layers read an earlier layer's cache.
	Borrowed bool
}

// forgets holds where the tokens beyond the window leave the cache.
func (a Attention) forgets() bool { return a.Window > 0 && !a.Indexed }

// Shape takes a mode as Demand.Quantization does.
func (m Model) Shape(quantization string) Shape {
	f := m.formatOf(quantization)
	s := Shape{
		Layers: m.layers, Hidden: m.hidden, Experts: m.routed, Active: m.active, SharedLayers: m.sharedLayers,
		Head: Matrices{Parameters: m.head, Bytes: f.keptBytes(m.head)}, Dense: Matrices{Parameters: m.routers, Bytes: f.keptBytes(m.routers)},
		Attention: slices.Clone(m.attention), Format: f.name, NarrowCache: m.narrowCache,
	}
	// Mixed matrices count as multiplied the way that most of them are.
	shares := map[*Matrices]map[string]size{&s.Dense: {}, &s.Expert: {}}
	for _, x := range m.matrices {
		sum, stored := &s.Dense, x.stored(f)
		if x.role == routedExperts {
			sum = &s.Expert
		}
		sum.Parameters, sum.Bytes = sum.Parameters+x.parameters, sum.Bytes+stored.bytes(x.parameters)
		if x.role == recurrent {
			continue
		}
		if shares[sum][stored.arithmetic] += x.parameters; shares[sum][stored.arithmetic] > shares[sum][sum.Arithmetic] {
			sum.Arithmetic = stored.arithmetic
		}
	}
	return s
}
