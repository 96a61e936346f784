// Package results owns what a run measured: the Sample of each request, the
// statistics folded from samples, the Record that holds them, and the run folder
// that stores both.
//
// Times are seconds. A figure that was not measured is nil, never zero.
package results

import "time"

// Format is the version of record.json and of the sample files that this package writes.
const Format = 1

// Status is the state of a run's deployment.
type Status string

// A run starts Pending and becomes Deployed once it passes its stress check, or Failed.
const (
	Pending  Status = "pending"
	Deployed Status = "deployed"
	Failed   Status = "failed"
	Inactive Status = "inactive"
	TornDown Status = "torndown"
)

// Outcome is how a run ended. It is empty while the run goes on, and after a kill.
type Outcome string

// Each outcome has its own exit code.
const (
	OutcomePassed      Outcome = "passed"
	OutcomeModelFailed Outcome = "model_failed"
	OutcomeBadInput    Outcome = "bad_input"
	OutcomeNotMeasured Outcome = "not_measured"
	OutcomeInterrupted Outcome = "interrupted"
)

// Record is a run's record.json. Derive fills the keys that follow from the others.
type Record struct {
	Format       int    `json:"format"`
	SubmissionID string `json:"submission_id"`
	// UID is random. RunID follows from it, and names the run in a store.
	UID   string `json:"uid,omitempty"`
	RunID string `json:"run_id,omitempty"`
	// Tags are the user's, for picking runs.
	Tags      map[string]string `json:"tags,omitempty"`
	Status    Status            `json:"status"`
	Outcome   Outcome           `json:"outcome,omitempty"`
	Timestamp time.Time         `json:"timestamp"`
	// Simulated marks figures from the simulator; whatever shows them must say so.
	Simulated bool `json:"simulated"`
	// Predicted marks figures from the cost model, which nothing measured; whatever shows them must say so.
	Predicted bool `json:"predicted,omitempty"`
	// Prediction says what they rest on.
	Prediction *Prediction `json:"prediction,omitempty"`
	// Imported marks figures that another tool measured; whatever shows them must say so.
	Imported *Import `json:"imported,omitempty"`
	Setup    Setup   `json:"setup"`
	// StatusHistory holds each change of Status, oldest first. SetStatus writes both.
	StatusHistory []StatusChange `json:"status_history,omitempty"`

	DeveloperUID        string `json:"developer_uid,omitempty"`
	IsInternalDeveloper bool   `json:"is_internal_developer"`
	SubmissionType      string `json:"submission_type"`
	RankingGroup        string `json:"ranking_group"`
	USPacificDate       string `json:"us_pacific_date"`

	// DatasetCommits has the commit of each Hub dataset, under the name that the scenario gave it.
	DatasetCommits map[string]string `json:"dataset_commits,omitempty"`

	ModelRepo          string `json:"model_repo"`
	ModelRevision      string `json:"model_revision,omitempty"`
	ModelName          string `json:"model_name"`
	ModelGroup         string `json:"model_group"`
	DisplayName        string `json:"display_name"`
	LanguageModel      string `json:"language_model"`
	ModelArchitecture  string `json:"model_architecture,omitempty"`
	ModelNumParameters int64  `json:"model_num_parameters,omitempty"`
	ModelSize          string `json:"model_size,omitempty"`

	// Weights describes the served checkpoint, when the run had its files.
	Weights *Weights `json:"weights,omitempty"`
	// LoadSeconds is how long a server that the run started took to be ready. On a cluster it includes scheduling and downloads.
	LoadSeconds *float64 `json:"load_seconds,omitempty"`

	BestOf           int              `json:"best_of"`
	MaxInputTokens   int              `json:"max_input_tokens"`
	MaxOutputTokens  int              `json:"max_output_tokens"`
	GenerationParams GenerationParams `json:"generation_params"`
	Formatter        *Formatter       `json:"formatter,omitempty"`
	Workload         Workload         `json:"workload"`
	// Mix holds the classes of requests, if there were several kinds. Workload then sums them up.
	Mix []Class `json:"mix,omitempty"`
	// Load is enough to send the same load again.
	Load Load `json:"load,omitempty"`
	// GPUCounts maps a card's NVML name to how many served the model; nil when unknown.
	GPUCounts map[string]int `json:"gpu_counts"`

	Stress []StressAttempt `json:"stress"`
	// Latencies holds the closed-loop points by rising batch size.
	Latencies []Point `json:"latencies"`
	// Rates holds the open-loop points by rising rate.
	Rates []Point `json:"rates,omitempty"`
	OverTime
	// Throughput3p7s is the requests a second at a mean latency of 3.7 s, to two decimals.
	Throughput3p7s *float64 `json:"throughput_3p7s"`
	SLO            *SLO     `json:"slo,omitempty"`
	// JudgedAgain is set where SLO has other limits than the run had.
	JudgedAgain *JudgedAgain `json:"judged_again,omitempty"`
	// CapacityPlan is set in what a report or a prediction prints for a wanted rate.
	CapacityPlan *CapacityPlan `json:"capacity_plan,omitempty"`
	// Diagnoses says what keeps the server from scaling, where the measurements show it.
	Diagnoses []Diagnosis `json:"diagnoses,omitempty"`

	Quality

	// Gate is the verdict of the scenario's requirements, or of the comparison that measured this run.
	Gate *Verdict `json:"gate,omitempty"`
	// Deployment says where a run on a cluster put its objects.
	Deployment *Deployment `json:"deployment,omitempty"`

	Stages      []Stage     `json:"stages"`
	Environment Environment `json:"environment"`
	// Warnings are whole sentences, each with its remedy: the notes, and then the coded warnings. SetWarnings writes all three.
	Warnings []string `json:"warnings"`
	// Notes say what happened during the run and does not follow from its figures.
	Notes []string `json:"notes,omitzero"`
	// CodedWarnings follow from the figures. Scripts should match their codes, since sentences may change.
	CodedWarnings []Warning `json:"coded_warnings,omitempty"`
}

// Import says where an imported run came from.
type Import struct {
	// Tool names the format, such as guidellm.
	Tool    string `json:"tool"`
	Version string `json:"version,omitempty"`
	// File is the base name of what was read.
	File string `json:"file"`
}

// Setup says which cell of a scenario's matrix a run is.
type Setup struct {
	Scenario string `json:"scenario,omitempty"`
	Variant  string `json:"variant,omitempty"`
	// GPU is a name from the card catalog, such as a100.
	GPU string `json:"gpu,omitempty"`
	// Cards is how many the scenario names, over all replicas. HourlyPrice is that of one.
	Cards        int      `json:"cards,omitempty"`
	HourlyPrice  *float64 `json:"hourly_price,omitempty"`
	Target       string   `json:"target,omitempty"`
	Engine       string   `json:"engine,omitempty"`
	Quantization string   `json:"quantization,omitempty"`
	URL          string   `json:"url,omitempty"`
	// Replicas is set when several servers shared the load.
	Replicas int `json:"replicas,omitempty"`
	// Search is set when a search chose the points, and left those far from the limit after a few requests.
	Search bool `json:"search,omitempty"`
	// SimSpeed is set when the simulator ran that many times as fast as the clock. All measured times, rates and
	// readings are then in simulated seconds; only those of the stages are real.
	SimSpeed float64 `json:"sim_speed,omitempty"`
	// Side is baseline or candidate for a run that a comparison measured, and trial for one of a tuning.
	Side string `json:"side,omitempty"`
}

// Deployment is enough to find a run's objects again.
type Deployment struct {
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	// UID labels the objects, so that another run of the same name is never taken for this one.
	UID string `json:"uid"`
	URL string `json:"url,omitempty"`
	// Bucket is where its Jobs exchange files.
	Bucket string `json:"bucket,omitempty"`
	// Kept says that the service is to outlive the run, and Removed that nothing is left.
	Kept    bool `json:"kept"`
	Removed bool `json:"removed"`
}

// Weights says what quantizing made of a model, and where that was published.
type Weights struct {
	// Key identifies the source's revision, the mode and its options.
	Key         string `json:"key"`
	SourceBytes int64  `json:"source_bytes"`
	Bytes       int64  `json:"bytes"`
	// CameQuantized says that the source was quantized already, and so was served as it is.
	CameQuantized bool `json:"came_quantized,omitempty"`
	// WorstLayers holds the largest relative errors, by module.
	WorstLayers map[string]float64 `json:"worst_layers,omitempty"`
	Published   []string           `json:"published,omitempty"`
}

// GenerationParams are the settings sent with every request. A nil one was left to the server.
type GenerationParams struct {
	Temperature      *float64 `json:"temperature"`
	TopP             *float64 `json:"top_p"`
	MinP             *float64 `json:"min_p"`
	TopK             *int     `json:"top_k"`
	PresencePenalty  *float64 `json:"presence_penalty"`
	FrequencyPenalty *float64 `json:"frequency_penalty"`
	StoppingWords    []string `json:"stopping_words"`
	MaxInputTokens   int      `json:"max_input_tokens"`
	BestOf           int      `json:"best_of"`
	MaxOutputTokens  int      `json:"max_output_tokens"`
}

// Formatter holds the templates that turn a conversation into a prompt.
type Formatter struct {
	MemoryTemplate    string `json:"memory_template"`
	PromptTemplate    string `json:"prompt_template"`
	BotTemplate       string `json:"bot_template"`
	UserTemplate      string `json:"user_template"`
	ResponseTemplate  string `json:"response_template"`
	TruncateByMessage bool   `json:"truncate_by_message"`
}

// Workload describes the requests that were sent.
type Workload struct {
	// Source is "synthetic", the name of a dataset or trace file, or a Hub dataset with its config and split.
	Source string `json:"source,omitempty"`
	// SyntheticText says that the source gives only lengths, for which prompts are made of random words.
	SyntheticText bool   `json:"synthetic_text,omitempty"`
	API           string `json:"api,omitempty"`
	Stream        bool   `json:"stream"`
	// Inputs is the texts in each request, on an API that embeds or ranks them and generates nothing.
	Inputs int `json:"inputs,omitempty"`
	// Output is "forced" or "natural".
	Output string `json:"output,omitempty"`
	Seed   int64  `json:"seed"`
	// InputSpread and OutputSpread are the shares by which lengths vary around their means.
	InputSpread  float64 `json:"input_spread,omitempty"`
	OutputSpread float64 `json:"output_spread,omitempty"`
	SharedPrefix int     `json:"shared_prefix,omitempty"`
	Prefixes     int     `json:"prefixes,omitempty"`
	Turns        int     `json:"turns,omitempty"`
	ThinkTime    float64 `json:"think_time,omitempty"`
	ReusePrompts bool    `json:"reuse_prompts,omitempty"`
	// Sessions counts a trace's agent sessions, and SessionInputMean is the mean tokens of all their prompts.
	Sessions         int     `json:"sessions,omitempty"`
	SessionInputMean float64 `json:"session_input_mean,omitempty"`
}

// Points returns the closed-loop points, or else the open-loop ones, or a copy of the one that covers all phases.
func (r *Record) Points() []Point {
	if r.Overall != nil {
		return []Point{*r.Overall}
	}
	if len(r.Latencies) > 0 {
		return r.Latencies
	}
	return r.Rates
}

// StageStatus is how far a pipeline stage got.
type StageStatus string

// A stage that is still StageRunning in a stored record was killed.
const (
	StageRunning     StageStatus = "running"
	StageOK          StageStatus = "ok"
	StageSkipped     StageStatus = "skipped"
	StageFailed      StageStatus = "failed"
	StageInterrupted StageStatus = "interrupted"
)

// Stage is one step of the pipeline.
type Stage struct {
	Name      string      `json:"name"`
	Status    StageStatus `json:"status"`
	StartedAt time.Time   `json:"started_at,omitzero"`
	// Seconds is nil for a stage that was skipped or has not ended.
	Seconds *float64 `json:"seconds"`
	// Attempts is set when the stage was retried.
	Attempts int `json:"attempts,omitempty"`
	// Reason explains a skip or a failure.
	Reason string `json:"reason,omitempty"`
}

// Environment holds what is needed to judge whether two runs compare.
type Environment struct {
	BenchVersion  string `json:"bench_version,omitempty"`
	GoVersion     string `json:"go_version,omitempty"`
	EngineVersion string `json:"engine_version,omitempty"`
	// Image is the server's container image, and Driver that of its cards.
	Image  string `json:"image,omitempty"`
	Driver string `json:"driver,omitempty"`
	// SharedGPU says that another process used the server's cards, so the run compares with no other.
	SharedGPU bool `json:"shared_gpu,omitempty"`
	// MaxSequences is the cap on running sequences that the server says it keeps, where it tells.
	MaxSequences int `json:"max_sequences,omitempty"`
	// Command is the command line that made the run, without secrets.
	Command []string `json:"command,omitempty"`
	// ServerCommand is the command line of a server that the run started, without secrets.
	ServerCommand []string `json:"server_command,omitempty"`
	// Hidden has a fingerprint for each value that is stored as REDACTED, by its key and name. Runs of the first release have nil.
	Hidden map[string]string `json:"hidden,omitzero"`
	// Client is the machine that sent the load. A local server ran on it too.
	Client Machine `json:"client"`
	// Host names that machine, on targets ssh and slurm.
	Host string `json:"host,omitempty"`
	// MaxClientLag is the mean delay that the user allowed that machine to add.
	MaxClientLag float64 `json:"max_client_lag,omitempty"`
	// Proxy is the HTTP proxy that carried the load, if one did.
	Proxy string `json:"proxy,omitempty"`
	// Commit is that of the user's repository when the run began.
	Commit string `json:"commit,omitempty"`
	// Branch is that commit's, and PullRequest says that it was only proposed.
	Branch      string `json:"branch,omitempty"`
	PullRequest bool   `json:"pull_request,omitempty"`
	// WorkloadHash is equal for runs that send the same requests, their salts aside.
	WorkloadHash string `json:"workload_hash,omitempty"`
}

// Machine describes a computer.
type Machine struct {
	OS          string `json:"os,omitempty"`
	Arch        string `json:"arch,omitempty"`
	CPU         string `json:"cpu,omitempty"`
	Cores       int    `json:"cores,omitempty"`
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
}
