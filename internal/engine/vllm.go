package engine

import (
	"context"
	"slices"
	"strconv"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
)

// vllmRelease is the release whose argument parser the flags were checked against.
const vllmRelease = "0.35.0"

func init() {
	engines["vllm"] = Engine{
		Program:    []string{"vllm", "serve"},
		Install:    "run `pip install vllm==" + vllmRelease + "`, or set deploy.launcher to a virtual environment or a container",
		HealthPath: "/health",
		// These choose kernels, which would change the figures and leave no trace.
		withheld:  []string{"VLLM_"},
		env:       map[string]string{"VLLM_NO_USAGE_STATS": "1"},
		Images:    map[string]string{"nvidia": "vllm/vllm-openai:v" + vllmRelease, "amd": "vllm/vllm-openai-rocm:v" + vllmRelease},
		CUDA:      13,
		Downloads: true,
		arguments: vllmArguments,
		memory:    vllmMemory,
		Inspect:   inspectVLLM,
		Metrics:   vllmMetrics,
		advice:    vllmAdvice,
		space:     vllmSpace,
		spellings: vllmFlags.spellings(),
	}
}

var vllmMetrics = Metrics{
	Running:       []string{"num_requests_running"},
	Waiting:       []string{"num_requests_waiting"},
	KVUse:         []string{"kv_cache_usage_perc", "gpu_cache_usage_perc"},
	OutputTokens:  []string{"generation_tokens_total"},
	Preemptions:   []string{"num_preemptions_total"},
	PrefixHits:    []string{"prefix_cache_hits_total", "gpu_prefix_cache_hits_total"},
	PrefixQueries: []string{"prefix_cache_queries_total", "gpu_prefix_cache_queries_total"},
	CacheConfig:   []string{"cache_config_info"},
	PrefixBlock:   vllmPrefixBlock,
	KVTokensLabel: "kv_cache_size_tokens",
	TTFT:          histograms("time_to_first_token"),
	TPOT:          histograms("request_time_per_output_token"),
	TokenGaps:     histograms("inter_token_latency", "time_per_output_token"),
	Queue:         histograms("request_queue_time"),
	Latency:       histograms("e2e_request_latency"),

	Drafts:         []string{"spec_decode_num_drafts_total"},
	DraftTokens:    []string{"spec_decode_num_draft_tokens_total"},
	AcceptedTokens: []string{"spec_decode_num_accepted_tokens_total"},

	DraftsShowSpeculation: true,
}

// vllmPrefixBlock skips the settings that are not set, which read "None".
func vllmPrefixBlock(labels map[string]string) (float64, bool) {
	if labels["enable_prefix_caching"] == "False" {
		return 0, true
	}
	for _, key := range []string{"cache_hit_alignment_tokens", "prefix_match_unit", "block_size"} {
		if tokens, err := strconv.ParseUint(labels[key], 10, 32); err == nil && tokens > 0 {
			return float64(tokens), true
		}
	}
	return 0, false
}

var vllmAdvice = Advice{
	Sequences:     "--max-num-seqs",
	StepTokens:    "--max-num-batched-tokens",
	MoreCache:     "raise --gpu-memory-utilization or set --kv-cache-dtype fp8",
	CacheOff:      "start vLLM with --no-enable-prefix-caching",
	CacheOn:       "use --enable-prefix-caching",
	SmallerBlocks: "lower --block-size, or for a model with linear attention set --prefix-match-unit 16",
}

func vllmSpace(room Room) []Setting {
	return []Setting{
		weightFormats("none", "fp8"),
		{Name: "--kv-cache-dtype", Values: []string{"auto", "fp8"}, Default: "auto", Lossy: true, Relieves: []string{"kv_pressure"}},
		room.sequenceCaps(vllmAdvice.Sequences),
		{Name: vllmAdvice.StepTokens, Values: counts(512, 2048, stepTokens, 32768), Relieves: []string{"prefill_bound"}},
		{Name: "--gpu-memory-utilization", Values: []string{"0.9", "0.95"}, OnlyIfUnset: true, Relieves: []string{"kv_pressure"}},
	}
}

const (
	vllmCacheOn  flag = "--enable-prefix-caching"
	vllmCacheOff flag = "--no-enable-prefix-caching --disable-prefix-caching"
)

var vllmFormats = []flag{"--tokenizer-mode", "--config-format", "--load-format"}

var vllmFlags = batchingFlags{
	context:             "--max-model-len",
	sequences:           "--max-num-seqs",
	stepTokens:          "--max-num-batched-tokens",
	memoryFraction:      "--gpu-memory-utilization --device-memory-utilization",
	tensorParallel:      "--tensor-parallel-size -tp",
	pipelineParallel:    "--pipeline-parallel-size -pp",
	dataParallel:        "--data-parallel-size -dp",
	defaultFraction:     0.9,
	stepBoundsSequences: true,
	reserved: reservedFlags{
		{"--host --port --uds --grpc --headless --api-key --ssl-keyfile --ssl-certfile", ownAddress},
		{"--model --revision --served-model-name", ownModel},
		{"--device-ids --nnodes -n", ownCards},
		{"--config", ownRecord},
	},
}

func vllmArguments(spec Spec, at Address) ([]string, error) {
	if _, given := spec.Env["VLLM_API_KEY"]; given {
		return nil, failure.Input("remove VLLM_API_KEY from deploy.env: %s", ownAddress)
	}
	args, err := vllmFlags.arguments(spec, at)
	if err != nil {
		return nil, err
	}
	user, cache := pythonArgs(spec.Args), vllmCacheOff
	if spec.wantsPrefixCache() {
		cache = vllmCacheOn
	}
	if !user.has(vllmCacheOn) && !user.has(vllmCacheOff) {
		args = append(args, cache.name())
	}
	// Otherwise linear attention shares only whole blocks of over 1,000 tokens, and each reply computes the rest
	// of its prompt again. vLLM refuses the flag for other models.
	if spec.Model.LinearAttention && (user.has(vllmCacheOn) || spec.wantsPrefixCache() && !user.has(vllmCacheOff)) {
		args = append(args, user.unless("--prefix-match-unit", "16")...)
	}
	// Beside consolidated*.safetensors vLLM picks Mistral's own tokenizer, config and weights, which a quantized copy lacks.
	if spec.Model.Mistral && !slices.ContainsFunc(vllmFormats, func(f flag) bool { return user.value(f) == "mistral" }) {
		for _, format := range vllmFormats {
			args = append(args, user.unless(format, "hf")...)
		}
	}
	if spec.Inputs > 0 {
		args = append(args, user.unless("--runner", "pooling")...)
	}
	return slices.Concat([]string{spec.ModelPath}, args,
		// A model's generation_config.json could cap replies or add a penalty unseen.
		user.unless("--generation-config", "vllm"),
		[]string{"--disable-uvicorn-access-log"},
		user,
	), nil
}

func vllmMemory(spec Spec, demand *gpu.Demand) {
	vllmFlags.describe(spec, demand)
	demand.SeparatePrompts = pythonArgs(spec.Args).has(vllmCacheOff)
	demand.ExpertParallel = pythonArgs(spec.Args).has("--enable-expert-parallel -ep")
}

// inspectVLLM does without what a server does not tell.
func inspectVLLM(ctx context.Context, spec Spec, url string) (string, error) {
	var about struct{ Version string }
	var models struct {
		Data []struct {
			Context int `json:"max_model_len"`
		}
	}
	_ = getJSON(ctx, url+"/version", &about)
	if getJSON(ctx, url+"/v1/models", &models) == nil && len(models.Data) > 0 {
		return about.Version, checkServedContext(spec, models.Data[0].Context)
	}
	return about.Version, nil
}
