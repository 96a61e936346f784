// Package scenarios owns the description of a run: the Scenario type, its
// loading and validation, and the shipped scenario files.
package scenarios

import "time"

// Scenario says which model to serve, where, and how to measure it.
type Scenario struct {
	Name string `yaml:"name,omitempty"`
	// Model is a Hub repo or a folder. With target attach it is the name that the server knows.
	Model string `yaml:"model"`
	// Revision is a branch, tag or commit of a Hub repo; the default is main.
	Revision string `yaml:"revision,omitempty"`
	// ModelName is shown in place of the submission id.
	ModelName string   `yaml:"model_name,omitempty"`
	Quantize  Quantize `yaml:"quantize"`
	Publish   Publish  `yaml:"publish,omitempty"`
	Deploy    Deploy   `yaml:"deploy"`
	// Variants keep the order of the file. Each is run on each GPU.
	Variants         []Variant        `yaml:"variants,omitempty"`
	GenerationParams GenerationParams `yaml:"generation_params"`
	Formatter        Formatter        `yaml:"formatter"`
	Workload         Workload         `yaml:"workload"`
	Stress           Stress           `yaml:"stress"`
	Sweep            Sweep            `yaml:"sweep"`
	// RewardModel picks the best of each request's replies.
	RewardModel Endpoint    `yaml:"reward_model,omitempty"`
	Score       Score       `yaml:"score"`
	Gate        Gate        `yaml:"gate,omitempty"`
	Eligibility Eligibility `yaml:"eligibility,omitempty"`

	// dir and origins are set by Load, and never changed afterwards.
	dir     string
	origins origins
	// defaultOutput says that Workload.Output was filled in.
	defaultOutput bool
}

// OutputIsDefault reports a scenario of one run whose workload.output the user did not give.
func (s *Scenario) OutputIsDefault() bool { return s.defaultOutput }

// Dir returns the folder of the scenario's file, or "" for a shipped or built scenario.
func (s *Scenario) Dir() string { return s.dir }

// Quantize chooses the format of the served weights.
type Quantize struct {
	Mode string `yaml:"mode"`
	// Ignore names further modules to leave unquantized, or patterns that begin with re:.
	Ignore []string `yaml:"ignore,omitempty"`
	// Command is the outside quantizer of mode command, with {input} and {output}.
	Command []string `yaml:"command,omitempty"`
}

// Publish names the places that receive the quantized model.
type Publish struct {
	S3  string `yaml:"s3,omitempty"`
	Hub string `yaml:"hub,omitempty"`
	// Public makes a new Hub repo visible to everyone.
	Public bool `yaml:"public,omitempty"`
}

// Deploy says which server runs the model, and where.
type Deploy struct {
	Target string   `yaml:"target"`
	Engine string   `yaml:"engine,omitempty"`
	Args   []string `yaml:"args,omitempty"`
	GPUs   []GPU    `yaml:"gpus,omitempty"`
	URL    string   `yaml:"url,omitempty"`
	// Replicas are further servers that share the load with the one at URL.
	Replicas []string `yaml:"replicas,omitempty"`
	// CACert is a PEM file of authorities to trust beside the system's.
	CACert string `yaml:"ca_cert,omitempty"`
	// Launcher precedes the engine's arguments, in place of its program.
	Launcher []string `yaml:"launcher,omitempty"`
	// Command is the whole command line of engine command.
	Command      []string          `yaml:"command,omitempty"`
	Env          map[string]string `yaml:"env,omitempty"`
	ReadyTimeout time.Duration     `yaml:"ready_timeout,omitempty"`
	// DCGMURL is the dcgm-exporter that reports on a remote server's cards.
	DCGMURL string `yaml:"dcgm_url,omitempty"`
	// Force deploys a model that seems not to fit, or on cards that cannot be found.
	Force      bool       `yaml:"force,omitempty"`
	Sim        Sim        `yaml:"sim,omitempty"`
	Kubernetes Kubernetes `yaml:"kubernetes,omitempty"`
}

// GPU is one column of the matrix. In a file it may be just the card's name.
type GPU struct {
	Card string `yaml:"card"`
	// Count is the number of cards that serve the model together.
	Count       int      `yaml:"count,omitempty"`
	HourlyPrice *float64 `yaml:"hourly_price,omitempty"`
	// Set changes the scenario for this card alone.
	Set []Override `yaml:"set,omitempty"`
}

// Variant is one row of the matrix.
type Variant struct {
	Name string
	Set  []Override
}

// Override sets the key at a dotted Path, such as sweep.slo, to Value, which is YAML text.
type Override struct {
	Path  string
	Value string
}

// Sim sets up the simulator of target sim.
type Sim struct {
	// ModelSize is a parameter count such as 24B; by default it is read from the model's name.
	ModelSize string `yaml:"model_size,omitempty"`
	// TTFT and ITL, when either is set, replace the card's model with fixed timings.
	TTFT time.Duration `yaml:"ttft,omitempty"`
	ITL  time.Duration `yaml:"itl,omitempty"`
	// Jitter is the relative standard deviation of the requests' latencies.
	Jitter float64 `yaml:"jitter,omitempty"`
	// MaxSequences caps the sequences that run at once; further ones queue.
	MaxSequences int `yaml:"max_sequences,omitempty"`
	// KVTokens shrinks the KV cache to this many tokens.
	KVTokens int `yaml:"kv_tokens,omitempty"`
	// PrefixCache spares the prefill of a prompt's beginning that was seen before.
	PrefixCache bool `yaml:"prefix_cache,omitempty"`
	// PowerLimit is the most watts that a card may draw, and Cooling the most that it can shed.
	PowerLimit float64 `yaml:"power_limit,omitempty"`
	Cooling    float64 `yaml:"cooling,omitempty"`
	// ColdStart holds every request until this long after the first.
	ColdStart time.Duration `yaml:"cold_start,omitempty"`
	// Speed runs a simulated card that many times as fast as the clock. Every duration and figure stays in simulated seconds.
	Speed float64 `yaml:"speed,omitempty"`
	// Faults are written as for bench sim --fault.
	Faults []string `yaml:"faults,omitempty"`
}

// Kubernetes holds the settings of the cluster targets.
type Kubernetes struct {
	Context        string            `yaml:"context,omitempty"`
	Namespace      string            `yaml:"namespace,omitempty"`
	Image          string            `yaml:"image,omitempty"`
	RunnerImage    string            `yaml:"runner_image,omitempty"`
	ServiceAccount string            `yaml:"service_account,omitempty"`
	PullSecrets    []string          `yaml:"pull_secrets,omitempty"`
	NodeSelector   map[string]string `yaml:"node_selector,omitempty"`
	Tolerations    []map[string]any  `yaml:"tolerations,omitempty"`
	Patch          map[string]any    `yaml:"patch,omitempty"`
	// Resources are the server's requests beside its cards, such as cpu and memory.
	Resources map[string]string `yaml:"resources,omitempty"`
	// WorkerResources are those of each pod that sends load.
	WorkerResources map[string]string `yaml:"worker_resources,omitempty"`
	// Secrets name existing Secrets, whose keys become every pod's variables.
	Secrets []string `yaml:"secrets,omitempty"`
	// ForwardCredentials lends this machine's S3 keys and Hub token to the pods, for as long as they exist.
	ForwardCredentials bool `yaml:"forward_credentials,omitempty"`
	// Bucket carries the binary, samples and any weights that need it; the default is publish.s3.
	Bucket string `yaml:"bucket,omitempty"`
	// S3Endpoint is the store's address as pods see it.
	S3Endpoint string `yaml:"s3_endpoint,omitempty"`
	// RunnerBinary is a Linux build of bench for the stock image.
	RunnerBinary string `yaml:"runner_binary,omitempty"`
	// Workers is the number of pods that share a sweep's load.
	Workers int    `yaml:"workers,omitempty"`
	Volume  Volume `yaml:"volume,omitempty"`
}

// Volume is a PersistentVolumeClaim that already holds the weights, at Path.
type Volume struct {
	Claim string `yaml:"claim,omitempty"`
	Path  string `yaml:"path,omitempty"`
}

// GenerationParams are sent with every request. An attached server gets only the
// sampling fields that are set; a deployed one gets defaults for the rest.
type GenerationParams struct {
	Temperature      *float64 `yaml:"temperature,omitempty"`
	TopP             *float64 `yaml:"top_p,omitempty"`
	MinP             *float64 `yaml:"min_p,omitempty"`
	TopK             *int     `yaml:"top_k,omitempty"`
	PresencePenalty  *float64 `yaml:"presence_penalty,omitempty"`
	FrequencyPenalty *float64 `yaml:"frequency_penalty,omitempty"`
	StoppingWords    []string `yaml:"stopping_words,omitempty"`
	MaxInputTokens   int      `yaml:"max_input_tokens"`
	BestOf           int      `yaml:"best_of"`
	MaxOutputTokens  int      `yaml:"max_output_tokens"`
}

// Formatter holds the templates that turn a conversation into a prompt.
type Formatter struct {
	MemoryTemplate    string `yaml:"memory_template"`
	PromptTemplate    string `yaml:"prompt_template"`
	BotTemplate       string `yaml:"bot_template"`
	UserTemplate      string `yaml:"user_template"`
	ResponseTemplate  string `yaml:"response_template"`
	TruncateByMessage bool   `yaml:"truncate_by_message"`
}

// Workload says what the requests hold and how they are sent.
type Workload struct {
	// Dataset is a file of prompts; without one they are synthetic.
	Dataset string `yaml:"dataset,omitempty"`
	// JoinLines joins the dataset's prompts until each has the input length.
	JoinLines bool `yaml:"join_lines,omitempty"`
	// Trace is a file of request times and lengths to replay, TraceSpeed times as fast, from TraceStart to TraceEnd.
	Trace      string        `yaml:"trace,omitempty"`
	TraceSpeed float64       `yaml:"trace_speed,omitempty"`
	TraceStart time.Duration `yaml:"trace_start,omitempty"`
	TraceEnd   time.Duration `yaml:"trace_end,omitempty"`
	// TraceUnit is s, ms, us or ns, for a trace whose timestamps do not show their unit.
	TraceUnit string `yaml:"trace_unit,omitempty"`
	// InputSpread and OutputSpread vary the lengths evenly by that share to either side.
	InputSpread  float64 `yaml:"input_spread,omitempty"`
	OutputSpread float64 `yaml:"output_spread,omitempty"`
	// SharedPrefix is the number of tokens with which all prompts begin.
	SharedPrefix int `yaml:"shared_prefix,omitempty"`
	// Turns makes each request the start of a conversation, with ThinkTime between its turns.
	Turns     int           `yaml:"turns,omitempty"`
	ThinkTime time.Duration `yaml:"think_time,omitempty"`
	// ReusePrompts leaves out the salt that keeps a server's cache from knowing a prompt.
	ReusePrompts bool `yaml:"reuse_prompts,omitempty"`
	// Output is forced or natural; the default is natural for a dataset of text and else forced.
	Output string `yaml:"output,omitempty"`
	// API is completions, chat or predict; when empty it is chat if the dataset needs it, and else completions if the server has it.
	API     string            `yaml:"api,omitempty"`
	Stream  bool              `yaml:"stream"`
	Seed    int64             `yaml:"seed"`
	Headers map[string]string `yaml:"headers,omitempty"`
	// ExtraBody adds fields to each request; a null removes one of ours.
	ExtraBody map[string]any `yaml:"extra_body,omitempty"`
}

// Stress sets up the stress check.
type Stress struct {
	Skip        bool          `yaml:"skip,omitempty"`
	Requests    int           `yaml:"requests"`
	Timeout     time.Duration `yaml:"timeout"`
	Attempts    int           `yaml:"attempts"`
	RetryDelay  time.Duration `yaml:"retry_delay"`
	MaxFailures int           `yaml:"max_failures"`
	Concurrency int           `yaml:"concurrency"`
}

// Sweep sets up the profile stage.
type Sweep struct {
	Skip bool `yaml:"skip,omitempty"`
	// BatchSizes is nil for auto, which searches for the limit.
	BatchSizes   []int `yaml:"batch_sizes"`
	MaxBatchSize int   `yaml:"max_batch_size"`
	// Precision and MaxTime end a search; zero means 3% and ten minutes.
	Precision Share         `yaml:"precision,omitempty"`
	MaxTime   time.Duration `yaml:"max_time,omitempty"`
	// Start is staggered, the default, or together: how a closed loop's workers begin.
	Start string `yaml:"start,omitempty"`
	// Rates makes the sweep an open loop. It is empty but not nil for auto, which searches for the limit.
	Rates []float64 `yaml:"rates,omitempty"`
	// Arrival is poisson, constant, gamma or ramp. Burstiness is gamma's shape.
	Arrival    string  `yaml:"arrival,omitempty"`
	Burstiness float64 `yaml:"burstiness,omitempty"`
	// Requests or Duration sizes each point. With neither, listed points take 200 requests and a search decides for itself.
	Requests int           `yaml:"requests,omitempty"`
	Duration time.Duration `yaml:"duration,omitempty"`
	Timeout  time.Duration `yaml:"timeout"`
	// Limits are on other figures, such as ttft_p99. All hold together with SLO.
	Limits map[string]time.Duration `yaml:"limits,omitempty"`
	// SLO is the limit on mean latency. Beside Limits it may be zero, for none.
	SLO     time.Duration `yaml:"slo"`
	Repeats int           `yaml:"repeats"`
	// MaxFailureRate is the share of failed requests past which a point is invalid.
	MaxFailureRate float64 `yaml:"max_failure_rate"`
}

// Share is a part of a whole, written as 3% or 0.03.
type Share float64

// Gate lists requirements on the record's figures.
type Gate struct {
	Require []string `yaml:"require,omitempty"`
}
