package results

// Result is what a gate, or one of its checks, decided.
type Result string

// A check that is only shown has no result.
const (
	Pass         Result = "pass"
	Fail         Result = "fail"
	Inconclusive Result = "inconclusive"
	// NoBaseline is the verdict on a sound candidate that the store has no run to compare with.
	NoBaseline Result = "no_baseline"
)

// Verdict is a gate's decision on a run, with all that it rests on.
type Verdict struct {
	Result Result `json:"result"`
	// Summary is the verdict in one sentence.
	Summary string `json:"summary"`
	// Simulated is set if either side was.
	Simulated bool `json:"simulated"`
	// Imported is set if another tool measured either side.
	Imported bool `json:"imported,omitempty"`
	// Baseline and Candidate name the runs. Without a baseline only requirements were checked.
	Baseline  string `json:"baseline,omitempty"`
	Candidate string `json:"candidate"`
	// BaselineRun and CandidateRun say where each came from.
	BaselineRun  *Provenance `json:"baseline_run,omitempty"`
	CandidateRun *Provenance `json:"candidate_run,omitempty"`
	// Method is paired (alternating rounds), unpaired (stored repeats), single (each run's standard errors) or tolerance (no significance is claimed).
	Method string `json:"method,omitempty"`
	Rounds int    `json:"rounds,omitempty"`
	// RoundsNeeded is how many would probably decide an inconclusive comparison; zero if no number would.
	RoundsNeeded int `json:"rounds_needed,omitempty"`

	Requirements []Requirement `json:"requirements,omitempty"`
	Changes      []Change      `json:"changes,omitempty"`
	Differences  []Difference  `json:"differences,omitempty"`
	Calibration  *Calibration  `json:"calibration,omitempty"`
	Warnings     []string      `json:"warnings,omitempty"`
}

// Requirement is one checked requirement. Of several points, it gives the worst.
type Requirement struct {
	Text   string   `json:"text"`
	Result Result   `json:"result"`
	Value  *float64 `json:"value"`
	// Detail gives the value with its unit and place, or says why there is none.
	Detail string `json:"detail"`
}

// Change compares one figure of two sides.
type Change struct {
	Figure string `json:"figure"`
	// At is a point's label, or empty for the figure over the whole sweep.
	At string `json:"at,omitempty"`
	// Unit is s, requests/s, tokens or share.
	Unit           string `json:"unit"`
	HigherIsBetter bool   `json:"higher_is_better"`
	// Baseline and Candidate are geometric means over the rounds, and over the points if At is empty.
	Baseline  *float64 `json:"baseline"`
	Candidate *float64 `json:"candidate"`
	// Change is the candidate over the baseline, less one; for a share, the difference.
	// Interval holds its one-sided 95% bounds, and so is a 90% interval.
	Change   *float64    `json:"change"`
	Interval *[2]float64 `json:"interval,omitempty"`
	Result   Result      `json:"result,omitempty"`
	// Reason explains a result that the figures do not.
	Reason string `json:"reason,omitempty"`
}

// Difference is something other than a figure that the two sides did not share.
type Difference struct {
	Name      string `json:"name"`
	Baseline  string `json:"baseline"`
	Candidate string `json:"candidate"`
}

// Calibration is what comparing a target with itself showed, for its noisiest gated figure.
type Calibration struct {
	// Noise is the relative standard deviation of one side's round.
	Noise float64 `json:"noise"`
	// Detectable is the smallest slowdown that these rounds catch 95% of the time.
	Detectable float64 `json:"detectable"`
	// RoundsNeeded catch a slowdown of Slowdown as often; zero if no number does.
	Slowdown     float64 `json:"slowdown"`
	RoundsNeeded int     `json:"rounds_needed"`
}
