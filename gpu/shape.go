package gpu

import "cmp"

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
}

// Shape takes a mode as Demand.Quantization does.
func (m Model) Shape(quantization string) Shape {
	f := m.formatOf(quantization)
	shrunk := func(parameters size) Matrices {
		return Matrices{Parameters: parameters, Bytes: parameters * cmp.Or(f.bits, 4) / 8, Arithmetic: f.arithmetic}
	}
	s := Shape{
		Layers: m.layers, Hidden: m.hidden, Head: Matrices{Parameters: m.head, Bytes: 2 * m.head}, Expert: shrunk(m.experts),
		Dense: shrunk(m.linear - m.experts), Experts: m.routed, Active: m.active, SharedLayers: m.sharedLayers, Format: f.name,
	}
	if f.expertsOnly {
		s.Dense = Matrices{Parameters: s.Dense.Parameters, Bytes: 2 * s.Dense.Parameters}
	}
	s.Dense.Parameters, s.Dense.Bytes = s.Dense.Parameters+m.unshrunk, s.Dense.Bytes+2*m.unshrunk
	for _, layer := range m.attention {
		s.addAttention(layer)
	}
	return s
}

func (s *Shape) addAttention(layer Attention) {
	for i, alike := range s.Attention {
		if alike.Layers = 0; alike == layer {
			s.Attention[i].Layers++
			return
		}
	}
	layer.Layers = 1
	s.Attention = append(s.Attention, layer)
}
