package results

// What a tuning may aim for. Each is a count of requests that are served within the limits, so more is better.
const (
	ObjectiveThroughput = "throughput"
	ObjectiveCost       = "cost"
	ObjectiveEnergy     = "energy"
)

// TrialSide is the Setup.Side of each run of a tuning.
const TrialSide = "trial"

// Incidental reports a run that was measured only for another's sake, and says nothing of its own commit.
func (s Setup) Incidental() bool { return s.Side == "baseline" || s.Side == TrialSide }

// Objectives lists them.
var Objectives = []string{ObjectiveThroughput, ObjectiveCost, ObjectiveEnergy}

// Tuning is a tuning's tuning.json.
type Tuning struct {
	// TuningFormat counts apart from a record's.
	TuningFormat int    `json:"tuning_format"`
	Scenario     string `json:"scenario"`
	Model        string `json:"model"`
	// Simulated marks figures from the simulator; whatever shows them must say so.
	Simulated bool   `json:"simulated"`
	Objective string `json:"objective"`
	// Unit is that of each trial's value.
	Unit   string `json:"unit"`
	Limits Limits `json:"limits,omitempty"`
	// WorkloadHash is the starting point's.
	WorkloadHash string `json:"workload_hash"`
	// Finished is false while --resume has more to do.
	Finished bool   `json:"finished"`
	Summary  string `json:"summary"`

	// Improved says that the confirmation showed a gain. Otherwise Best is the starting point.
	Improved bool   `json:"improved"`
	Best     Winner `json:"best"`
	// Gain is the leader's value over the starting point's, less one, and GainInterval its 95% interval. Both come
	// from the confirmation alone, and are nil without one, or if the starting point keeps the limits at no load.
	Gain         *float64    `json:"gain"`
	GainInterval *[2]float64 `json:"gain_interval"`
	// UpToLoad is set where the starting point kept the limits at the sweep's highest load, which this is. The gain then holds only that far.
	UpToLoad float64 `json:"up_to_load,omitempty"`

	// Candidates counts the combinations of the settings' values, and Starts the trials.
	Candidates int `json:"candidates"`
	Starts     int `json:"starts"`
	MaxStarts  int `json:"max_starts"`
	// Checks counts the further starts of the starting point that told failing candidates from a failing machine.
	Checks int `json:"checks,omitempty"`
	// Trials are in order, and the first is the starting point.
	Trials []Trial `json:"trials"`
	// Dropped holds the candidates that were ruled out without a start.
	Dropped []Trial `json:"dropped,omitempty"`
	// Confirmations has one for each trial that led, oldest first.
	Confirmations []*Confirmation `json:"confirmations,omitempty"`
	// Effects are by falling size.
	Effects  []Effect `json:"effects,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Choice is a value for each of some scenario keys and server flags. A flag whose value is nil is left out.
type Choice struct {
	Set  map[string]*string `json:"set"`
	Args map[string]*string `json:"args"`
}

// Winner is what to deploy.
type Winner struct {
	Choice
	// Trial numbers it from 1.
	Trial int `json:"trial"`
	// Scenario is the file that runs it, and Command its server's command line.
	Scenario string   `json:"scenario,omitempty"`
	Command  []string `json:"command,omitempty"`
}

// Trial is one start of a server.
type Trial struct {
	// Candidate is its place among the combinations, from 1; the starting point's is 0.
	Candidate int `json:"candidate"`
	Choice
	// Run is its folder, within the tuning's.
	Run string `json:"run,omitempty"`
	// Lost says why it cannot win.
	Lost string `json:"lost,omitempty"`
	// Failed says that its run ended in an error.
	Failed bool `json:"failed,omitempty"`
	// Unmeasured says that this machine, and not the candidate, was at fault. A resumed tuning may try it again.
	Unmeasured bool `json:"unmeasured,omitempty"`
	// Value is the objective: zero if no load keeps the limits, and nil where there is none to trust.
	Value    *float64    `json:"value"`
	Interval *[2]float64 `json:"interval,omitempty"`
	// PromptClient holds the ends between which Value would lie had bench never run late.
	PromptClient *[2]float64 `json:"prompt_client,omitempty"`
	// Load is the batch size or rate at Value. AtLeast says that no measured load reached the limits.
	Load    float64 `json:"load,omitempty"`
	AtLeast bool    `json:"at_least,omitempty"`
	// OutputTokens is the mean length of a reply.
	OutputTokens float64 `json:"output_tokens,omitempty"`
	// Causes are those of its diagnoses.
	Causes  []Cause `json:"causes,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
}

// Confirmation compares the trials' leader with the starting point, on fresh servers.
type Confirmation struct {
	// Trial numbers the leader from 1.
	Trial int `json:"trial"`
	// Rounds come before the first verdict.
	Rounds int `json:"rounds"`
	Starts int `json:"starts"`
	// Baseline and Candidate have a start for each round.
	Baseline  []Trial `json:"baseline"`
	Candidate []Trial `json:"candidate"`
	// Broke says how the leader lost in its rounds. The rest are as in a Tuning.
	Broke        string      `json:"broke,omitempty"`
	Improved     bool        `json:"improved"`
	Gain         *float64    `json:"gain"`
	GainInterval *[2]float64 `json:"gain_interval"`
	// GainAtLeast takes their place where the starting point kept the limits in only some rounds.
	GainAtLeast *float64 `json:"gain_at_least,omitempty"`
}

// Confirmation is the one that the result rests on: that with the highest confirmed gain, or else the latest. It may be nil.
func (t *Tuning) Confirmation() (found *Confirmation) {
	for _, c := range t.Confirmations {
		if found == nil || !found.Improved || c.Improved && (c.Gain == nil || found.Gain == nil || *c.Gain > *found.Gain) {
			found = c
		}
	}
	return found
}

// Effect is what the trials suggest of one setting, with the others as in their leader. Nothing confirms it.
type Effect struct {
	Setting string `json:"setting"`
	// Worst and Best are among the values that were measured. Gain is what the one has over the other, within Range.
	Worst *string    `json:"worst"`
	Best  *string    `json:"best"`
	Gain  float64    `json:"gain"`
	Range [2]float64 `json:"range"`
	// Mattered says that the gain is beyond the noise.
	Mattered bool `json:"mattered"`
}
