package quantize

import (
	"cmp"
	"math"
)

// rope is a model's rotary position embedding.
type rope struct {
	Type            string  `json:"rope_type"`
	OldType         string  `json:"type"`
	Theta           float64 `json:"rope_theta"`
	Partial         float64 `json:"partial_rotary_factor"`
	Factor          float64 `json:"factor"`
	LowFrequency    float64 `json:"low_freq_factor"`
	HighFrequency   float64 `json:"high_freq_factor"`
	OriginalContext float64 `json:"original_max_position_embeddings"`
}

// ropeSpellings is the keys of config.json: transformers 5 writes rope_parameters,
// and earlier versions the others.
type ropeSpellings struct {
	Parameters  rope    `json:"rope_parameters"`
	Scaling     rope    `json:"rope_scaling"`
	Theta       float64 `json:"rope_theta"`
	Partial     float64 `json:"partial_rotary_factor"`
	Interleaved bool    `json:"rope_interleaved"`
}

func (s ropeSpellings) resolve(context int64) (rope, error) {
	r := cmp.Or(s.Scaling, s.Parameters)
	r.Type = cmp.Or(r.Type, r.OldType, "default")
	r.Theta = cmp.Or(r.Theta, s.Theta, s.Parameters.Theta, 10000)
	r.OriginalContext = cmp.Or(r.OriginalContext, float64(context))
	inRange := func(v float64) bool { return v > 1e-30 && v < 1e30 }
	switch {
	case s.Interleaved:
		return rope{}, unsupported("rope_interleaved is set")
	case cmp.Or(r.Partial, s.Partial, 1) != 1:
		return rope{}, unsupported("partial_rotary_factor is not 1")
	case !inRange(r.Theta):
		return rope{}, unsupported("rope_theta is %g", r.Theta)
	case r.Type == "default":
		return r, nil
	case r.Type != "linear" && r.Type != "llama3":
		return rope{}, unsupported("the rope scaling is %q, not linear or llama3", r.Type)
	case !inRange(r.Factor):
		return rope{}, unsupported("the rope scaling's factor is %g", r.Factor)
	case r.Type == "llama3" && (r.LowFrequency <= 0 || r.HighFrequency <= r.LowFrequency || r.OriginalContext <= 0):
		return rope{}, unsupported("llama3 rope scaling needs 0 < low_freq_factor < high_freq_factor and a positive original context")
	}
	return r, nil
}

func (r rope) describe(meta *metadata) {
	meta.float("llama.rope.freq_base", r.Theta)
	if r.Type == "linear" {
		meta.text("llama.rope.scaling.type", "linear")
		meta.float("llama.rope.scaling.factor", r.Factor)
	}
}

// divisors returns what llama3 scaling divides each frequency by, or nil for other
// types. A frequency that turns often within the original context is kept, one that
// turns seldom is divided by the factor, and those between are blended.
func (r rope) divisors(headDim int64) []float32 {
	if r.Type != "llama3" {
		return nil
	}
	divisors := make([]float32, headDim/2)
	for i := range divisors {
		frequency := math.Pow(r.Theta, -2*float64(i)/float64(headDim))
		turns := r.OriginalContext * frequency / (2 * math.Pi)
		kept := min(1, max(0, (turns-r.LowFrequency)/(r.HighFrequency-r.LowFrequency)))
		divisors[i] = float32(1 / (kept + (1-kept)/r.Factor))
	}
	return divisors
}
