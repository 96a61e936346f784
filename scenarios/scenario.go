// Package scenarios owns the description of a run: the Scenario type, its
// loading and validation, and the shipped scenario files.
package scenarios

import "time"

// Scenario says which model to serve, where, and how to measure it.
// The comments on its fields become the JSON Schema and docs/reference.md.
type Scenario struct {
	// The scenario's name; by default the file's stem.
	Name string `yaml:"name,omitempty"`
	// Labels for picking runs in a store, such as team: search.
	Tags map[string]string `yaml:"tags,omitempty"`
	// Required: a Hub repo, a folder or a .gguf file. With target attach, the name that the server knows, or empty for its first model.
	Model string `yaml:"model"`
	// A branch, tag or commit of the Hub repo; by default main.
	Revision string `yaml:"revision,omitempty"`
	// The name shown in tables; by default the run's id.
	ModelName string   `yaml:"model_name,omitempty"`
	Quantize  Quantize `yaml:"quantize"`
	Publish   Publish  `yaml:"publish,omitempty"`
	Deploy    Deploy   `yaml:"deploy"`
	// Named sets of changed keys. Each variant runs on each GPU, in the file's order.
	Variants         []Variant        `yaml:"variants,omitempty"`
	GenerationParams GenerationParams `yaml:"generation_params"`
	Formatter        Formatter        `yaml:"formatter"`
	Workload         Workload         `yaml:"workload"`
	Stress           Stress           `yaml:"stress"`
	Sweep            Sweep            `yaml:"sweep"`
	// The model that picks the best of each request's replies: a URL, or url and model.
	RewardModel Endpoint    `yaml:"reward_model,omitempty"`
	Score       Score       `yaml:"score"`
	Gate        Gate        `yaml:"gate,omitempty"`
	Tune        Tune        `yaml:"tune,omitempty"`
	Eligibility Eligibility `yaml:"eligibility,omitempty"`

	// dir and origins are set by Load, and never changed afterwards.
	dir     string
	origins origins
	// defaultOutput says that Workload.Output was filled in.
	defaultOutput bool
}

// OutputIsDefault reports a scenario of one run whose workload.output the user did not give.
func (s *Scenario) OutputIsDefault() bool { return s.defaultOutput }

// Gives reports a key that the file or an override has set, even to its default.
func (s *Scenario) Gives(path string) bool {
	_, given := s.origins[path]
	return given
}

// Dir returns the folder of the scenario's file, or "" for a shipped or built scenario.
func (s *Scenario) Dir() string { return s.dir }

// Quantize chooses the format of the served weights.
type Quantize struct {
	// The format of the served weights; only none with target attach.
	Mode string `yaml:"mode"`
	// More modules to leave unquantized: whole names, or patterns after re:.
	Ignore []string `yaml:"ignore,omitempty"`
	// The program of mode command, with {input} and {output}.
	Command []string `yaml:"command,omitempty"`
}

// Publish names the places that receive the quantized model.
type Publish struct {
	// The s3://bucket/prefix that gets the model.
	S3 string `yaml:"s3,omitempty"`
	// The Hub organization that gets the quantized model.
	Hub string `yaml:"hub,omitempty"`
	// Makes a new Hub repo public.
	Public bool `yaml:"public,omitempty"`
}

// Deploy says which server runs the model, and where.
type Deploy struct {
	// Required: where the server runs.
	Target string `yaml:"target"`
	// By default command if one is given, else vllm on Kubernetes and llamacpp elsewhere.
	Engine string `yaml:"engine,omitempty"`
	// More arguments for the engine.
	Args []string `yaml:"args,omitempty"`
	// One run for each: a GPU's name, or the keys below. With target attach it only labels the server.
	GPUs []GPU `yaml:"gpus,omitempty"`
	// The server of target attach. On a cluster, the service's outside address, which may hold {service}.
	URL string `yaml:"url,omitempty"`
	// More URLs of the same model, which take requests in turn.
	Replicas []string `yaml:"replicas,omitempty"`
	// A PEM file of more certificate authorities to trust.
	CACert string `yaml:"ca_cert,omitempty"`
	// Replaces the engine's program, except on Kubernetes.
	Launcher []string `yaml:"launcher,omitempty"`
	// The whole command line of engine command.
	Command []string `yaml:"command,omitempty"`
	// The server's variables; ${NAME} is filled in.
	Env map[string]string `yaml:"env,omitempty"`
	// The folder in which the server and a quantizer start; by default the scenario's.
	WorkDir string `yaml:"work_dir,omitempty"`
	// How long the server may take to load; on this machine, 10m by default.
	ReadyTimeout time.Duration `yaml:"ready_timeout,omitempty"`
	// The dcgm-exporter of a remote server's GPUs.
	DCGMURL string `yaml:"dcgm_url,omitempty"`
	// Deploys even if the model seems not to fit, or no GPU can be listed.
	Force      bool       `yaml:"force,omitempty"`
	Sim        Sim        `yaml:"sim,omitempty"`
	Kubernetes Kubernetes `yaml:"kubernetes,omitempty"`
	SSH        SSH        `yaml:"ssh,omitempty"`
	Slurm      Slurm      `yaml:"slurm,omitempty"`
}

// GPU is one column of the matrix. In a file it may be just the card's name.
type GPU struct {
	// A name that bench gpu lists.
	Card string `yaml:"card"`
	// The GPUs that serve the model together; by default 1.
	Count int `yaml:"count,omitempty"`
	// The price of one GPU.
	HourlyPrice *float64 `yaml:"hourly_price,omitempty"`
	// Changed keys for this GPU alone.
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
	// A parameter count such as 24B; by default read from the model's name.
	ModelSize string `yaml:"model_size,omitempty"`
	// A fixed time to the first token, in place of the GPU's.
	TTFT time.Duration `yaml:"ttft,omitempty"`
	// A fixed time between tokens, in place of the GPU's.
	ITL time.Duration `yaml:"itl,omitempty"`
	// The relative standard deviation of latencies, 0 to 1.
	Jitter float64 `yaml:"jitter,omitempty"`
	// The most sequences that run at once.
	MaxSequences int `yaml:"max_sequences,omitempty"`
	// Shrinks the KV cache to this many tokens.
	KVTokens int `yaml:"kv_tokens,omitempty"`
	// Turns the prefix cache on.
	PrefixCache bool `yaml:"prefix_cache,omitempty"`
	// The watts that a GPU may draw.
	PowerLimit float64 `yaml:"power_limit,omitempty"`
	// The watts that a GPU can shed.
	Cooling float64 `yaml:"cooling,omitempty"`
	// Holds every request until this long after the first.
	ColdStart time.Duration `yaml:"cold_start,omitempty"`
	// Runs 1 to 20 times as fast as the clock. All durations and figures are then in simulated seconds.
	Speed float64 `yaml:"speed,omitempty"`
	// Each as for bench sim --fault.
	Faults []string `yaml:"faults,omitempty"`
}

// Kubernetes holds the settings of the cluster targets.
type Kubernetes struct {
	// By default the kubeconfig's.
	Context string `yaml:"context,omitempty"`
	// By default the context's.
	Namespace string `yaml:"namespace,omitempty"`
	// The server's image; by default the engine's.
	Image string `yaml:"image,omitempty"`
	// An image that holds bench, for the pods that run it.
	RunnerImage string `yaml:"runner_image,omitempty"`
	// The account of all pods.
	ServiceAccount string `yaml:"service_account,omitempty"`
	// The image pull secrets of all pods.
	PullSecrets []string `yaml:"pull_secrets,omitempty"`
	// More labels that the server's node must have; an empty value drops one.
	NodeSelector map[string]string `yaml:"node_selector,omitempty"`
	// The tolerations of all pods.
	Tolerations []map[string]any `yaml:"tolerations,omitempty"`
	// Any other change to the server's pod.
	Patch map[string]any `yaml:"patch,omitempty"`
	// The server's requests and limits, such as cpu and memory.
	Resources map[string]string `yaml:"resources,omitempty"`
	// The requests and limits of each pod that sends load.
	WorkerResources map[string]string `yaml:"worker_resources,omitempty"`
	// Existing Secrets whose keys become every pod's variables.
	Secrets []string `yaml:"secrets,omitempty"`
	// Lends this machine's S3 keys and Hub token to the pods.
	ForwardCredentials bool `yaml:"forward_credentials,omitempty"`
	// The s3://bucket/prefix for the binary, samples and weights; by default publish.s3.
	Bucket string `yaml:"bucket,omitempty"`
	// The store's address as pods see it.
	S3Endpoint string `yaml:"s3_endpoint,omitempty"`
	// A Linux build of bench, when this one is not.
	RunnerBinary string `yaml:"runner_binary,omitempty"`
	// The pods that share the load, 1 to 64.
	Workers int    `yaml:"workers,omitempty"`
	Volume  Volume `yaml:"volume,omitempty"`
}

// Volume is a PersistentVolumeClaim that already holds the weights, at Path.
type Volume struct {
	// A PersistentVolumeClaim that holds the weights.
	Claim string `yaml:"claim,omitempty"`
	// The weights' folder in that claim.
	Path string `yaml:"path,omitempty"`
}

// GenerationParams are sent with every request. An attached server gets only the
// sampling fields that are set; a deployed one gets defaults for the rest.
type GenerationParams struct {
	// By default 1. An attached server gets only the sampling keys that you set.
	Temperature *float64 `yaml:"temperature,omitempty"`
	// By default 1.
	TopP *float64 `yaml:"top_p,omitempty"`
	// By default 0.
	MinP *float64 `yaml:"min_p,omitempty"`
	// By default 40.
	TopK *int `yaml:"top_k,omitempty"`
	// By default 0.
	PresencePenalty *float64 `yaml:"presence_penalty,omitempty"`
	// By default 0.
	FrequencyPenalty *float64 `yaml:"frequency_penalty,omitempty"`
	// Sent only with natural output.
	StoppingWords []string `yaml:"stopping_words,omitempty"`
	// The length of a synthetic prompt, or the limit for a dataset's.
	MaxInputTokens int `yaml:"max_input_tokens"`
	// The replies sampled for each request.
	BestOf int `yaml:"best_of"`
	// The length of a forced reply, or the limit for a natural one.
	MaxOutputTokens int `yaml:"max_output_tokens"`
}

// Formatter holds the templates that turn a conversation into a prompt.
type Formatter struct {
	// Begins a character's prompt. Each template may use only its default's placeholders.
	MemoryTemplate string `yaml:"memory_template"`
	// Follows the memory.
	PromptTemplate string `yaml:"prompt_template"`
	// Each message of the character.
	BotTemplate string `yaml:"bot_template"`
	// Each message of the user.
	UserTemplate string `yaml:"user_template"`
	// Ends the prompt.
	ResponseTemplate string `yaml:"response_template"`
	// Drops old history by whole messages.
	TruncateByMessage bool `yaml:"truncate_by_message"`
}

// Workload says what the requests hold and how they are sent.
type Workload struct {
	// A file of prompts, or a Hub dataset as hf:ORG/NAME[@REVISION][:CONFIG][:SPLIT]; without one they are synthetic.
	Dataset string `yaml:"dataset,omitempty"`
	// The dataset's column that holds the prompt or the messages.
	DatasetColumn string `yaml:"dataset_column,omitempty"`
	// Joins the dataset's prompts until each has the input length.
	JoinLines bool `yaml:"join_lines,omitempty"`
	// A file of request times and lengths to replay, or a file or folder of agent sessions.
	Trace string `yaml:"trace,omitempty"`
	// How many times as fast to replay it.
	TraceSpeed float64 `yaml:"trace_speed,omitempty"`
	// Where to start, in the trace's own time.
	TraceStart time.Duration `yaml:"trace_start,omitempty"`
	// Where to end, in the trace's own time.
	TraceEnd time.Duration `yaml:"trace_end,omitempty"`
	// The unit of its timestamps: s, ms, us or ns.
	TraceUnit string `yaml:"trace_unit,omitempty"`
	// Multiplies its lengths, so that it fits a smaller context.
	TraceScale float64 `yaml:"trace_scale,omitempty"`
	// The longest pause in an agent session, in the trace's own time; by default 10s.
	TraceMaxIdle time.Duration `yaml:"trace_max_idle,omitempty"`
	// How lengths vary: uniform, the default, or normal or lognormal, whose spread is the standard deviation over the mean.
	Lengths string `yaml:"lengths,omitempty"`
	// The share by which prompt lengths vary to either side.
	InputSpread float64 `yaml:"input_spread,omitempty"`
	// The share by which reply lengths vary to either side.
	OutputSpread float64 `yaml:"output_spread,omitempty"`
	// The tokens with which all synthetic prompts begin.
	SharedPrefix int `yaml:"shared_prefix,omitempty"`
	// How many different shared prefixes there are; by default one.
	Prefixes int `yaml:"prefixes,omitempty"`
	// A header that carries each conversation's or session's id, for sticky routing.
	SessionHeader string `yaml:"session_header,omitempty"`
	// The turns of each conversation.
	Turns int `yaml:"turns,omitempty"`
	// The mean pause between turns.
	ThinkTime time.Duration `yaml:"think_time,omitempty"`
	// The synthetic images in each request, up to 64.
	Images int `yaml:"images,omitempty"`
	// Their width and height, 64 to 4096 pixels; by default 1024x768.
	ImageSize string `yaml:"image_size,omitempty"`
	// The list of tools to offer, as the chat API takes it.
	Tools JSON `yaml:"tools,omitempty"`
	// auto, required, none, or the name of the tool to call.
	ToolChoice JSON `yaml:"tool_choice,omitempty"`
	// A JSON schema for the replies, or a whole response format.
	ResponseFormat JSON `yaml:"response_format,omitempty"`
	// Sends identical prompts in every run, so the server's prefix cache can hit.
	ReusePrompts bool `yaml:"reuse_prompts,omitempty"`
	// By default natural for a dataset of text, tools, a response format, and where the API cannot force a length, else forced.
	Output string `yaml:"output,omitempty"`
	// completions, chat, responses, messages, embeddings, rerank or predict. By default completions, or chat if the dataset or the server needs it.
	API string `yaml:"api,omitempty"`
	// The texts to embed, or documents to rank, in each request; by default 1.
	Inputs int `yaml:"inputs,omitempty"`
	// Streams the replies.
	Stream bool `yaml:"stream"`
	// Decides lengths, rows and pauses.
	Seed int64 `yaml:"seed"`
	// More HTTP headers; ${NAME} is filled in.
	Headers map[string]string `yaml:"headers,omitempty"`
	// More request fields; null removes one, and an unquoted yes, no, on or off is a boolean.
	ExtraBody map[string]any `yaml:"extra_body,omitempty"`
	// Classes of requests that are sent together. Each may also set any other key of workload.
	Mix []Class `yaml:"mix,omitempty"`
}

// Stress sets up the stress check.
type Stress struct {
	// Leaves out the stress check.
	Skip bool `yaml:"skip,omitempty"`
	// The requests in an attempt.
	Requests int `yaml:"requests"`
	// The time allowed for a request.
	Timeout time.Duration `yaml:"timeout"`
	// How often a failing check is tried.
	Attempts int `yaml:"attempts"`
	// The pause between attempts.
	RetryDelay time.Duration `yaml:"retry_delay"`
	// The failures that an attempt may have.
	MaxFailures int `yaml:"max_failures"`
	// The requests in flight.
	Concurrency int `yaml:"concurrency"`
}

// Sweep sets up the profile stage.
type Sweep struct {
	// Leaves out the sweep.
	Skip bool `yaml:"skip,omitempty"`
	// The requests in flight at each point. In Go, nil is auto.
	BatchSizes []int `yaml:"batch_sizes"`
	// Where a search stops. It also sizes a deployed server, unless batch sizes are listed.
	MaxBatchSize int `yaml:"max_batch_size"`
	// A search ends once its interval is this narrow; by default 3%.
	Precision Share `yaml:"precision,omitempty"`
	// A search ends after this long; by default 10m.
	MaxTime time.Duration `yaml:"max_time,omitempty"`
	// How a closed loop's workers begin: staggered, the default, or together.
	Start string `yaml:"start,omitempty"`
	// Requests a second at each point of an open loop. In Go, empty but not nil is auto.
	Rates []float64 `yaml:"rates,omitempty"`
	// Loads to run in this order with no pause: a rate such as 2/s:1m, a ramp such as 20/s..2/s:5m, or a batch size such as 8:30s.
	Phases []Phase `yaml:"phases,omitempty"`
	// The length of each slice of a run over time; by default about a hundredth of it, from 1s to 1m.
	Slice time.Duration `yaml:"slice,omitempty"`
	// A run over time ends once every request has failed for this long; by default 5m.
	MaxOutage time.Duration `yaml:"max_outage,omitempty"`
	// The unmeasured load before each point or the first phase; by default two requests' time.
	Warmup *time.Duration `yaml:"warmup,omitempty"`
	// How an open loop spaces requests: poisson, the default, constant, gamma or ramp.
	Arrival string `yaml:"arrival,omitempty"`
	// The shape of gamma arrivals; by default 0.5, and 1 is Poisson.
	Burstiness float64 `yaml:"burstiness,omitempty"`
	// The most requests in flight in an open loop. The rest wait, which counts towards their latency and timeout.
	MaxInFlight *int `yaml:"max_in_flight,omitempty"`
	// A share of the requests that hang up, and how long after their start, such as 10%@2s.
	Cancel string `yaml:"cancel,omitempty"`
	// The requests of each point; by default 200, or what a search needs.
	Requests int `yaml:"requests,omitempty"`
	// The time of each point, in place of requests.
	Duration time.Duration `yaml:"duration,omitempty"`
	// The time allowed for a request. Every limit must be shorter.
	Timeout time.Duration `yaml:"timeout"`
	// More limits, such as ttft_p99: 500ms.
	Limits map[string]time.Duration `yaml:"limits,omitempty"`
	// The limit on mean latency. Beside limits it applies only if given.
	SLO time.Duration `yaml:"slo"`
	// How often each point is measured.
	Repeats int `yaml:"repeats"`
	// The share of failed requests past which a point is invalid.
	MaxFailureRate float64 `yaml:"max_failure_rate"`
	// Stores each reply's text, reasoning and tool calls beside its sample.
	SaveReplies bool `yaml:"save_replies,omitempty"`
}

// Share is a part of a whole, written as 3% or 0.03.
type Share float64

// Gate lists requirements on the record's figures.
type Gate struct {
	// Requirements that decide the exit code.
	Require []string `yaml:"require,omitempty"`
}
