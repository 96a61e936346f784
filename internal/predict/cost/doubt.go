package cost

import (
	"fmt"
	"math"
	"slices"
)

// Doubt is one way in which a question lies beyond the measurements.
type Doubt struct {
	// Error is the logarithm of the factor that it adds to the range. These are chosen, since there is nothing to fit them on.
	Error  float64
	Reason string
}

// FormatOf names a shape's kind and format as Evidence.Formats does.
func FormatOf(d *Deployment) string {
	kind := "dense "
	if d.Shape.Experts > 0 {
		kind = "sparse "
	}
	if d.Shape.Format == "fp8" && !hasUnits(d.Card, d.Shape.Dense.Arithmetic) {
		return kind + "weight-only fp8"
	}
	return kind + d.Shape.Format
}

// Doubts lists where the data are thin.
func (m *Model) Doubts(d *Deployment, l Load) (doubts []Doubt) {
	add := func(applies bool, size float64, format string, args ...any) {
		if applies {
			doubts = append(doubts, Doubt{size, fmt.Sprintf(format, args...)})
		}
	}
	e, s := &m.Evidence, &d.Shape
	older := slices.Contains(e.OlderCards, d.Card.Name)
	add(older, 0.2, "the %s was measured only with engines of 2024", d.Card.Name)
	add(!older && !slices.Contains(e.Cards, d.Card.Name), 0.3, "no latency was measured on the %s", d.Card.Name)
	add(d.Cards > 1 && linkOf(d.Card) == pcieLink, 0.3, "no cards that are joined by PCIe were measured")
	add(float64(d.Cards) > e.MostCards, 0.5, "no more than %g cards were measured together, and none across machines", e.MostCards)
	add(!slices.Contains(e.Formats, FormatOf(d)), 0.15, "no latency was measured for a %s model", FormatOf(d))
	add(s.Dense.Parameters+s.Expert.Parameters < e.LeastParameters/2, 0.3, "no model under %.0fB parameters was measured", e.LeastParameters/1e9)
	add(l.Input+l.Output > 1.5*e.MostTokens, 0.25, "no request of over %.0f tokens was measured", e.MostTokens)
	add(l.Requests*max(l.BestOf, 1) > e.MostSequences, 0.2, "no more than %g sequences were measured at once", e.MostSequences)
	add(l.BestOf > 1, 0.15, "no request with several replies was measured")
	return doubts
}

// Range gives the factors by which a load's latency may lie below and above its prediction. The upper one also allows for a slow host.
func (m *Model) Range(d *Deployment, l Load) (below, above float64) {
	width := m.DenseError
	if d.Shape.Experts > 0 {
		width = m.SparseError
	}
	for _, doubt := range m.Doubts(d, l) {
		width = math.Hypot(width, doubt.Error)
	}
	slow := m.Constants.OnSlowHost()
	slow.Sequence = m.Constants.Sequence
	host := math.Log(slow.Steady(d, l).Latency / m.Constants.Steady(d, l).Latency)
	return math.Exp(-width), math.Exp(max(width, host+width/2))
}
