package engine

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/gpu"
)

// sglangRelease is the release whose argument parser the flags were checked against.
const sglangRelease = "1.0.1"

func init() {
	engines["sglang"] = Engine{
		Program:    []string{"sglang", "serve"},
		Install:    "run `pip install sglang==" + sglangRelease + "`, or set deploy.launcher to a virtual environment or a container",
		HealthPath: "/health",
		withheld:   []string{"SGLANG_", "SGL_"},
		// Otherwise every probe of /health generates a token, in the midst of the measurement.
		env:       map[string]string{"SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION": "0"},
		Images:    map[string]string{"nvidia": "lmsysorg/sglang:v" + sglangRelease, "amd": "lmsysorg/sglang:v" + sglangRelease + "-rocm10-mi30x"},
		CUDA:      13,
		Downloads: true,
		arguments: sglangArguments,
		memory:    sglangMemory,
		Inspect:   inspectSGLang,
		Metrics:   sglangMetrics,
		advice:    sglangAdvice,
		space:     sglangSpace,
		spellings: sglangFlags.spellings(),

		PromptBeforeChoices: true,
	}
}

var sglangMetrics = Metrics{
	Running:      []string{"num_running_reqs"},
	Waiting:      []string{"num_queue_reqs"},
	KVTokens:     []string{"max_total_num_tokens"},
	KVUse:        []string{"token_usage"},
	OutputTokens: []string{"generation_tokens_total"},
	Preemptions:  []string{"num_retracted_requests_total"},
	Prefills:     []string{"prefill_effective_tokens_total"},
	IsHit:        func(labels map[string]string) bool { return strings.HasSuffix(labels["mode"], "_hit") },
	TTFT:         histograms("time_to_first_token"),
	TPOT:         histograms("request_time_per_output_token"),
	TokenGaps:    histograms("inter_token_latency", "time_per_output_token"),
	Queue:        histograms("queue_time"),
	Latency:      histograms("e2e_request_latency"),
	RankLabels:   []string{"tp_rank", "pp_rank", "moe_ep_rank"},
	PartLabels:   []string{"priority"},

	AcceptanceLength: []string{"spec_accept_length"},
	AcceptanceRate:   []string{"spec_accept_rate"},
}

var sglangAdvice = Advice{
	Sequences:     "--max-running-requests",
	StepTokens:    "--chunked-prefill-size",
	MoreCache:     "raise --mem-fraction-static or set --kv-cache-dtype fp8_e4m3",
	CacheOff:      "start SGLang with --disable-radix-cache",
	CacheOn:       "leave out --disable-radix-cache",
	SmallerBlocks: "lower --page-size",
}

func sglangSpace(room Room) []Setting {
	return []Setting{
		weightFormats("none", "fp8"),
		{Name: "--kv-cache-dtype", Values: []string{"auto", "fp8_e4m3"}, Default: "auto", Lossy: true, Relieves: []string{"kv_pressure"}},
		room.sequenceCaps(sglangAdvice.Sequences),
		{Name: sglangAdvice.StepTokens, Values: counts(512, 2048, stepTokens, 32768), Relieves: []string{"prefill_bound"}},
		{Name: "--mem-fraction-static", Values: []string{"0.8", "0.88"}, OnlyIfUnset: true, Relieves: []string{"kv_pressure"}},
	}
}

const (
	sglangCacheOff flag = "--disable-radix-cache"
	// With its prefix cache SGLang reserves this many states of linear attention for each reply, in a pool of this size against the KV cache's.
	sglangStateSlots, sglangStateRatio = 5, 0.9
)

// sglangSkipsTowers matches the families for which SGLang takes --language-model-only. It will not start with it for others.
var sglangSkipsTowers = regexp.MustCompile(`(?i)gemma-?4|deepseek-?v4|kimi-?k3|minimax-?m3|step-?5|cosmos-?3|muse-?glimmer|hy-?v4-?flash`)

var sglangFlags = batchingFlags{
	context:          "--context-length",
	sequences:        "--max-running-requests",
	stepTokens:       "--chunked-prefill-size",
	memoryFraction:   "--mem-fraction-static",
	tensorParallel:   "--tp-size --tensor-parallel-size",
	pipelineParallel: "--pp-size --pipeline-parallel-size",
	dataParallel:     "--dp-size --data-parallel-size",
	// The share is for weights and cache alone; activations and CUDA graphs need the rest.
	defaultFraction: 0.8,
	reserved: reservedFlags{
		{"--host --port --grpc-mode --api-key --ssl-keyfile --ssl-certfile", ownAddress},
		{"--model-path --revision --served-model-name", ownModel},
		{"--base-gpu-id --gpu-id-step --nnodes", ownCards},
		{"--config", ownRecord},
		{"--allow-auto-truncate", "prompts would be cut short with no error, and the model would look fast"},
	},
}

func sglangArguments(spec Spec, at Address) ([]string, error) {
	args, err := sglangFlags.arguments(spec, at)
	if err != nil {
		return nil, err
	}
	user := pythonArgs(spec.Args)
	if !sglangSkipsTowers.MatchString(spec.Model.Family) {
		// The flag only saves the memory of the towers.
		user = slices.DeleteFunc(slices.Clone(user), func(arg string) bool { return arg == "--language-model-only" })
	}
	if !spec.wantsPrefixCache() {
		args = append(args, user.unless(sglangCacheOff)...)
	}
	// A reranker that is a language model needs no flag, and one that is a cross-encoder gets it from deploy.args.
	if spec.Inputs > 0 && !spec.Reranks {
		args = append(args, user.unless("--is-embedding")...)
	}
	return slices.Concat([]string{"--model-path", spec.ModelPath}, args,
		// A model's generation_config.json could add a penalty unseen.
		user.unless("--sampling-defaults", "openai"),
		[]string{"--log-level-http", "warning", "--enable-metrics"},
		user,
	), nil
}

func sglangMemory(spec Spec, demand *gpu.Demand) {
	sglangFlags.describe(spec, demand)
	demand.WorkspaceOutside = true
	user := pythonArgs(spec.Args)
	demand.SeparatePrompts, demand.StateSlots = user.has(sglangCacheOff), 1
	experts, _ := user.count("--ep-size --expert-parallel-size", 1)
	demand.ExpertParallel = experts > 1
	if !spec.wantsPrefixCache() || demand.SeparatePrompts {
		return
	}
	ratio, err := strconv.ParseFloat(user.value("--mamba-full-memory-ratio"), 64)
	if err != nil || !(ratio > 0 && ratio < 1e6) {
		ratio = sglangStateRatio
	}
	if demand.StateSlots = sglangStateSlots; !user.has("--max-mamba-cache-size") {
		demand.StateShare = ratio / (1 + ratio)
	}
}

// inspectSGLang also looks at the cache's size: SGLang starts with one that is too small for a request, and shortens the reply.
func inspectSGLang(ctx context.Context, spec Spec, url string) (string, error) {
	var info struct {
		Version     string
		Context     int `json:"context_length"`
		CacheTokens int `json:"max_total_num_tokens"`
	}
	_ = getJSON(ctx, url+"/server_info", &info)
	return info.Version, cmp.Or(checkServedContext(spec, info.Context), checkServedContext(spec, info.CacheTokens))
}
