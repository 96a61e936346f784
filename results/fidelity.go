package results

// Fidelity says how closely a deployment follows a baseline on the same prompts. At each position
// of the baseline's greedy reply, both predict the next token from the same prefix.
// Intervals are 95% and take the prompt as the independent unit. Log-probabilities are in nats.
type Fidelity struct {
	Baseline string `json:"baseline"`
	// BaselineRunID and BaselineVariant are set where the baseline was a stored run.
	BaselineRunID   string `json:"baseline_run_id,omitempty"`
	BaselineVariant string `json:"baseline_variant,omitempty"`

	Prompts   int `json:"prompts"`
	Positions int `json:"positions"`
	// Tokens is the longest reply that was asked for.
	Tokens int `json:"tokens"`

	// Agreement is the share of positions at which both choose the same token.
	Agreement         *float64    `json:"agreement"`
	AgreementInterval *[2]float64 `json:"agreement_interval"`

	// LogprobDiff is the mean of the candidate's log-probability of the baseline's token, less the baseline's.
	LogprobDiff         *float64    `json:"logprob_diff"`
	LogprobDiffInterval *[2]float64 `json:"logprob_diff_interval"`
	// LogprobAbsDiff is the mean size of that difference, in which gains and losses cannot cancel.
	LogprobAbsDiff         *float64    `json:"logprob_abs_diff"`
	LogprobAbsDiffInterval *[2]float64 `json:"logprob_abs_diff_interval"`
	// BoundedPositions counts those where the candidate did not list the baseline's token.
	// They enter at the most that it could have had, so the loss is understated.
	BoundedPositions int `json:"bounded_positions"`

	// The shares of replies, each generated freely, that are empty or end in a loop.
	EmptyShare                   *float64    `json:"empty_share"`
	EmptyShareInterval           *[2]float64 `json:"empty_share_interval"`
	LoopingShare                 *float64    `json:"looping_share"`
	LoopingShareInterval         *[2]float64 `json:"looping_share_interval"`
	BaselineEmptyShare           *float64    `json:"baseline_empty_share"`
	BaselineEmptyShareInterval   *[2]float64 `json:"baseline_empty_share_interval"`
	BaselineLoopingShare         *float64    `json:"baseline_looping_share"`
	BaselineLoopingShareInterval *[2]float64 `json:"baseline_looping_share_interval"`

	// Warnings say what weakens the figures, each with its remedy.
	Warnings []string `json:"warnings,omitempty"`
}
