package results

// NoRewardModel is the RewardModel of a run in which none ran.
const NoRewardModel = "none"

// Quality holds what a record says of the replies, rather than of their speed.
type Quality struct {
	// RewardModel names what picked the best of each request's replies, or is NoRewardModel.
	RewardModel string `json:"reward_model,omitempty"`

	// FamilyFriendlyScore is the share of judged replies that were not flagged.
	FamilyFriendlyScore *float64 `json:"family_friendly_score"`
	// FamilyFriendlyStandardError is the platform's formula, which takes the replies as independent. People are shown FamilyFriendly.Interval.
	FamilyFriendlyStandardError *float64 `json:"family_friendly_standard_error"`
	// FamilyFriendly says what those rest on. A scoring that did not finish has only this.
	FamilyFriendly *Judging `json:"family_friendly,omitempty"`

	// Fidelity compares the replies with those of a baseline.
	Fidelity *Fidelity `json:"fidelity,omitempty"`

	NumBattles int      `json:"num_battles"`
	NumWins    float64  `json:"num_wins"`
	WinRatio   *float64 `json:"win_ratio"`
	CeloRating *float64 `json:"celo_rating"`
	// CeloRatingInterval holds the ends of the 95% interval, with the anchor's rating taken as exact.
	CeloRatingInterval *[2]float64 `json:"celo_rating_interval,omitempty"`
	// CeloRatingAnchor is the model that is rated 1114. Only ratings with one anchor compare.
	CeloRatingAnchor string `json:"celo_rating_anchor,omitempty"`
	// CeloRatingReason says why a model with battles has no rating.
	CeloRatingReason string `json:"celo_rating_reason,omitempty"`
	// IneligibleReason says why the model is not ranked.
	IneligibleReason string `json:"ineligible_reason,omitempty"`
	// Eligibility is the rule that IneligibleReason follows from.
	Eligibility *Eligibility `json:"eligibility,omitempty"`
}
