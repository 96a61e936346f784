package scenarios

// Eligibility changes what a model must meet to be ranked. A nil key keeps its default.
type Eligibility struct {
	MinBattles      *int `yaml:"min_battles,omitempty"`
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
