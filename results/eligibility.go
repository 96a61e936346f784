package results

import "fmt"

// Eligibility is what a model must meet to be ranked.
type Eligibility struct {
	// MinBattles is asked of a model that is no longer deployed, and so gets no more.
	MinBattles int `json:"min_battles"`
	// MaxOutputTokens is the one length limit at which models are compared.
	MaxOutputTokens int `json:"max_output_tokens"`
}

// DefaultEligibility applies to a record that has none and was not imported.
func DefaultEligibility() Eligibility { return Eligibility{MinBattles: 5000, MaxOutputTokens: 64} }

func (r *Record) ineligibleReason() string {
	rule := DefaultEligibility()
	if r.Eligibility != nil {
		rule = *r.Eligibility
	} else if r.Imported != nil {
		return r.IneligibleReason // its source's rule is unknown
	}
	switch {
	case r.Predicted:
		return "predicted, not measured"
	case r.Status == Pending || r.Status == Failed:
		return "model is not deployable"
	case r.MaxOutputTokens > 0 && r.MaxOutputTokens != rule.MaxOutputTokens:
		return fmt.Sprintf("max_output_tokens!=%d", rule.MaxOutputTokens)
	case (r.Status == Inactive || r.Status == TornDown) && r.NumBattles < rule.MinBattles:
		return fmt.Sprintf("num_battles<%d", rule.MinBattles)
	}
	return ""
}
