package scenarios

// Eligibility changes what a model must meet to be ranked. A nil key keeps its default.
type Eligibility struct {
	// The battles that keep a stopped model ranked; by default 5000.
	MinBattles *int `yaml:"min_battles,omitempty"`
	// The reply limit that a ranked model must have; by default 64.
	MaxOutputTokens *int `yaml:"max_output_tokens,omitempty"`
}

func (c checker) eligibility() {
	if battles := c.Eligibility.MinBattles; battles != nil {
		c.count("eligibility.min_battles", *battles, 0, maxRequests)
	}
	if tokens := c.Eligibility.MaxOutputTokens; tokens != nil {
		c.count("eligibility.max_output_tokens", *tokens, 1, maxTokens)
	}
}
