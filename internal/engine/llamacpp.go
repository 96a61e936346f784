package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

func init() {
	engines["llamacpp"] = Engine{
		NeedsGGUF:  true,
		Program:    []string{"llama-server"},
		Install:    "run `make llama`, or install llama.cpp from conda-forge or with `brew install llama.cpp`",
		HealthPath: "/health",
		// Nearly every flag has a LLAMA_ variable, which would change the figures and leave no trace.
		withheld:  []string{"LLAMA_"},
		arguments: llamaArguments,
		Inspect:   inspectLlama,
		Metrics:   llamaMetrics,
		advice:    llamaAdvice,
		space:     llamaSpace,
		spellings: []flag{
			"--threads -t", "--threads-batch -tb", "--parallel -np", "--batch-size -b", "--ubatch-size -ub", "--ctx-size -c",
			"--flash-attn -fa", "--cache-type-k -ctk", "--cache-type-v -ctv", "--n-gpu-layers --gpu-layers -ngl",
		},

		QueuesOnlyForSlots: true,
	}
}

var llamaMetrics = Metrics{
	Running:             []string{"requests_processing"},
	Waiting:             []string{"requests_deferred"},
	OutputTokens:        []string{"tokens_predicted_total"},
	TokenGaps:           []Total{{"tokens_predicted_seconds_total", "tokens_predicted_total"}},
	GapsCountFirstToken: true,

	Drafts:         []string{"spec_decode_num_drafts_total"},
	DraftTokens:    []string{"spec_decode_num_draft_tokens_total"},
	AcceptedTokens: []string{"spec_decode_num_accepted_tokens_total"},
}

var llamaAdvice = Advice{
	Sequences:  "--parallel",
	StepTokens: "--batch-size",
	MoreCache:  "raise --ctx-size",
	CacheOff:   "start llama-server with --no-cache-prompt",
	CacheOn:    "leave --cache-prompt on",
}

func llamaSpace(room Room) []Setting {
	cores := cmp.Or(room.Cores, 16)
	return []Setting{
		weightFormats("f16", "q8_0", "q4_0"),
		{Name: "--threads", Values: counts(cores/4, cores/2, cores)},
		room.sequenceCaps(llamaAdvice.Sequences),
		// An input to embed must fit in one step.
		{Name: "--ubatch-size", Values: counts(128, llamaStepTokens, 2048), Default: strconv.Itoa(llamaStepTokens), OnlyToGenerate: true, Relieves: []string{"prefill_bound"}},
		{Name: "--flash-attn", Values: []string{"off", "auto"}, Default: "auto"},
	}
}

const (
	// llamaMaxSlots is the most sequences that one llama.cpp context holds.
	llamaMaxSlots = 256
	// llamaStepTokens is its default --ubatch-size.
	llamaStepTokens = 512
	// llamaSpareThreads answer /health and /metrics while every request holds a thread.
	llamaSpareThreads = 4
)

// llamaReserved are the flags and variables that a scenario may not set.
var llamaReserved = []struct{ names, reason string }{
	{"--host --port --reuse-port LLAMA_ARG_HOST LLAMA_ARG_PORT LLAMA_ARG_REUSE_PORT",
		"bench picks a free loopback port"},
	{"-m --model -mu --model-url -hf -hfr --hf-repo -hff --hf-file -dr --docker-repo --models-dir --models-preset " +
		"LLAMA_ARG_MODEL LLAMA_ARG_MODEL_URL LLAMA_ARG_HF_REPO LLAMA_ARG_HF_FILE LLAMA_ARG_DOCKER_REPO",
		"the scenario's model is what is served"},
	{"-a --alias LLAMA_ARG_ALIAS", "the model is served under its own name"},
	{"--api-prefix --api-key --api-key-file --ssl-key-file --ssl-cert-file " +
		"LLAMA_ARG_API_PREFIX LLAMA_API_KEY LLAMA_ARG_SSL_KEY_FILE LLAMA_ARG_SSL_CERT_FILE",
		"bench reaches its own server by plain HTTP on loopback"},
	{"--cache-prompt --no-cache-prompt LLAMA_ARG_CACHE_PROMPT", "bench sets the prefix cache itself, as it changes what is measured"},
	{"LLAMA_ARG_N_PARALLEL LLAMA_ARG_CTX_SIZE", "--parallel and --ctx-size belong in deploy.args"},
}

func llamaArguments(spec Spec, at Address) ([]string, error) {
	if len(spec.Command) > 0 {
		return nil, failure.Input("deploy.command is for the engine command: with llamacpp, use deploy.launcher and deploy.args")
	}
	if err := checkLlamaReserved(spec); err != nil {
		return nil, err
	}
	slots, err := llamaSlots(spec)
	if err != nil {
		return nil, err
	}
	tokens, err := llamaContext(spec, slots)
	if err != nil {
		return nil, err
	}

	args := []string{"--model", spec.ModelPath, "--host", at.Host, "--port", at.Port}
	if spec.ModelName != "" {
		args = append(args, "--alias", spec.ModelName)
	}
	byDefault := func(value int, names ...string) {
		if _, given := llamaFlag(spec.Args, names...); !given {
			args = append(args, names[0], strconv.Itoa(value))
		}
	}
	byDefault(slots, "--parallel", "-np")
	byDefault(tokens, "--ctx-size", "-c")
	byDefault(max(spec.batchSize(), slots)+llamaSpareThreads, "--threads-http")
	if spec.Inputs > 0 {
		// An input that does not fit in one step is refused.
		step := max(spec.contextTokens(), llamaStepTokens)
		byDefault(step, "--batch-size", "-b")
		byDefault(step, "--ubatch-size", "-ub")
		if args = append(args, "--embeddings"); spec.Reranks {
			args = append(args, "--reranking")
		}
	}
	if !spec.PrefixCache {
		args = append(args, "--no-cache-prompt")
		byDefault(0, "--cache-ram", "-cram")
	}
	args = append(args, "--metrics", "--no-ui", "--offline")
	return append(args, spec.Args...), nil
}

func checkLlamaReserved(spec Spec) error {
	for _, reserved := range llamaReserved {
		for name := range strings.FieldsSeq(reserved.names) {
			if strings.HasPrefix(name, "-") {
				if _, given := llamaFlag(spec.Args, name); given {
					return failure.Input("remove %s from deploy.args: %s", name, reserved.reason)
				}
			} else if _, given := spec.Env[name]; given {
				return failure.Input("remove %s from deploy.env: %s", name, reserved.reason)
			}
		}
	}
	return nil
}

// llamaSlots gives every sequence of the largest batch a slot, unless the user
// wants fewer, and so a queue.
func llamaSlots(spec Spec) (int, error) {
	if spec.bestOf() > llamaMaxSlots {
		return 0, failure.Input("best_of %d needs as many slots, and llama.cpp has at most %d: lower best_of", spec.bestOf(), llamaMaxSlots)
	}
	if text, given := llamaFlag(spec.Args, "--parallel", "-np"); given {
		slots, err := strconv.Atoi(text)
		if err != nil || slots < spec.bestOf() || slots > llamaMaxSlots {
			return 0, failure.Input("--parallel in deploy.args is %q: give a number from best_of (%d) to %d, or remove it", text, spec.bestOf(), llamaMaxSlots)
		}
		return slots, nil
	}
	if spec.sequences() > llamaMaxSlots {
		return 0, failure.Input("batch size %d x best_of %d needs %d slots, and llama.cpp has at most %d: sweep up to batch size %d, or lower best_of",
			spec.batchSize(), spec.bestOf(), spec.sequences(), llamaMaxSlots, llamaMaxSlots/spec.bestOf())
	}
	return spec.sequences(), nil
}

// llamaContext returns the context that the slots share out. Too little would
// cut replies short with no error, and the model would look fast.
func llamaContext(spec Spec, slots int) (int, error) {
	tokens := slots * spec.contextTokens()
	if tokens > math.MaxInt32 {
		return 0, failure.Input("%d slots of %d tokens are more than llama.cpp can hold: lower the batch size or the token counts", slots, spec.contextTokens())
	}
	text, given := llamaFlag(spec.Args, "--ctx-size", "-c")
	if !given {
		return tokens, nil
	}
	tokens, err := strconv.Atoi(text)
	if least := slots * spec.sequenceTokens(); err != nil || tokens < least {
		return 0, failure.Input("--ctx-size in deploy.args is %q, and %d slots of %d tokens need %d: raise it or remove it", text, slots, spec.sequenceTokens(), least)
	}
	return tokens, nil
}

// llamaFlag finds the last use of a flag. llama.cpp reads _ in a long flag as -.
func llamaFlag(args []string, names ...string) (value string, given bool) {
	written, value := LastFlag(args, func(name string) bool { return slices.Contains(names, strings.ReplaceAll(name, "_", "-")) })
	return value, written != ""
}

// inspectLlama catches a server that shrank its slots to the model's trained context.
func inspectLlama(ctx context.Context, spec Spec, url string) (string, error) {
	var props struct {
		Build string `json:"build_info"`
		Slot  struct {
			Context int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	if err := getJSON(ctx, url+"/props", &props); err != nil {
		return "", fmt.Errorf("llama-server did not tell its settings: %w", err)
	}
	return props.Build, checkServedContext(spec, props.Slot.Context)
}
