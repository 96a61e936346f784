package secret

// What is known to be harmless. Whatever these lists lack is hidden, so a gap costs a reader a setting, and never a secret.

import (
	"regexp"
	"strings"
)

func oneOf(words string) string { return "(" + strings.Join(strings.Fields(words), "|") + ")" }

// endsIn matches normalized names by their last words.
func endsIn(words string) *regexp.Regexp { return regexp.MustCompile(`(^|-)` + oneOf(words) + `$`) }

// vocabulary is harmless under any name but a credential's, also joined, as in FLASH_ATTN.
var vocabulary = strings.Fields(`
	true false none auto default all full half float double off on ro rw shared host local low medium high minimal normal required disabled enabled
	debug info warn warning error critical trace verbose quiet text json yaml xml raw string object array always never strict fast slow
	flash attn flashinfer flashmla flashattention triton xformers torch sdpa native cutlass trtllm mla aiter rocm cuda cudnn cpu gpu hip vulkan metal
	nccl gloo ray mp uni spawn fork deepep deepgemm latency throughput eager graph piecewise and decode prefill only inductor
	awq gptq marlin gguf bitsandbytes compressed tensors modelopt safetensors dummy quark block k m s xs xxs nl
	fcfs priority lpm random ngram eagle medusa mtp nextn draft yarn linear dynamic layer row mean last
	xgrammar outlines guidance llguidance hermes mistral pythonic chatml openai huggingface transformers
	sh bash python uv uvx env exec sudo nice taskset numactl timeout docker podman nerdctl run serve server start model image module main bin usr
	vllm sglang llama launch entrypoints api router bench sim echo printf sleep cat curl wget pip install export set cd exit
	bearer basic application nvidia amd com compute utility tcp udp http https health metrics utf c en us utc`)

var (
	// settings name a model, a file or a choice. Their values are shown unless they look random.
	settings = whole(`((vllm|sglang|llama-arg)-)?` + oneOf(`
		model model-id model-name model-path served-model-name alias tokenizer tokenizer-path tokenizer-mode hf-repo hf-file draft-model model-draft
		speculative-model speculative-draft-model-path speculative-algorithm lora-modules lora-paths chat-template chat-template-file
		architectures rope-type rope-scaling method quantization scheme dtype torch-dtype load-format config-format task runner pooling numa
		split-mode preemption-mode deepep-mode cudagraph-mode compilation-mode reasoning-format chat-template-content-format override-tensor cache-type-[kv] calibration-dataset dataset entrypoint runtime network platform workdir volume device
		prefix-caching-hash-algo performance-mode mamba-cache-mode mm-encoder-tp-mode expert-placement-strategy kv-connector kv-role custom-ops splitting-ops
		load-balance-method torchao-config hicache-mem-layout speculative-token-map spec-type cpu-range cpu-omp-threads-bind cuda-device-order
		pytorch(-cuda|-hip)?-alloc-conf (cuda|hip|rocr|nvidia)-visible-devices nccl-(algo|proto|net|socket-ifname|ib-hca|p2p-level|debug-subsys)
		(ld-library-)?path pythonpath ld-preload lang lc-all tz
		reasoning-effort effort verbosity service-tier tool-choice truncation guided-decoding-backend samplers`))
	// engineChoices are settings too, as a flag or in one of engineVariables.
	engineChoices   = endsIn(`backend dtype parser policy algorithm impl connector`)
	engineVariables = regexp.MustCompile(`^(VLLM|SGLANG|SGL|LLAMA_ARG|GGML|NCCL|CUDA|TORCH|PYTORCH|TRITON|OMP)_`)
	// counts take a number of any size.
	counts = endsIn(`size sizes len length tokens seqs requests blocks bytes memory mb gb embeddings theta budget window buffsize ctx context port
		timeout seconds ms interval threshold limit seed temperature penalty fraction utilization ratio factor top-p min-p`)
	// vocabularyTokens are a tokenizer's, and no credentials.
	vocabularyTokens = endsIn(`(eos|bos|pad|unk|stop|allowed)-token(-ids?)?`)

	credentialWords = regexp.MustCompile(`secret|passw|passphrase|passcode|credential|api-?key|authori[sz]|authentic|cookie|signature|token($|-)|^code$|` +
		`(^|-)(keys?|auth|pass|pwd|pin|otp|pat|jwt|sig|bearer|login|hft)($|-)`)
	notCredentials = regexp.MustCompile(`(^|-)(no|max|num|per|first)-|-(file|path|dir|size|len|timeout|threshold|budget)$|^speculative-token-map$`)

	// headers describe a request, and not who sends it.
	headers = whole(oneOf(`accept accept-encoding accept-language content-type cache-control connection anthropic-version openai-beta`))
	// queries are the parameters of a URL that choose a version of its API.
	queries = whole(`api-version|version`)

	// requestText holds the fields of a request whose whole value is for the model to read or obey.
	requestText = whole(oneOf(`stop bad-words logit-bias response-format structured-outputs guided-(json|regex|choice|grammar) json-schema grammar regex ebnf
		chat-template function functions tool-choice`))

	// podNames are the fields of a pod that hold a name or a choice, and podSections those that hold only such fields.
	podNames = whole(oneOf(`name image imagePullPolicy mountPath subPath mountPropagation claimName secretName storageClassName key fieldPath medium sizeLimit
		type driver server workingDir protocol scheme serviceAccountName runtimeClassName priorityClassName schedulerName restartPolicy dnsPolicy
		containerPort port hostPort defaultMode mode \w+Seconds priority accessModes \$patch`))
	podSections = whole(oneOf(`resources nodeSelector affinity tolerations topologySpreadConstraints securityContext`))
)
