package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

// peer is another LLM load generator. Each is told to spread its start over one request's
// lifetime, as bench does, to draw no progress, and to keep one worker for its one core.
type peer struct {
	name string
	// programs are the ways to call it; the first on PATH is used.
	programs []string
	env      []string
	flags    func(url string, l load, tokenizer string) []string
	// result is the file that it writes. ttft and gap are the paths in it of the mean TTFT
	// and the p99 gap, in milliseconds; gap is nil if it keeps no gaps.
	result    string
	ttft, gap []string
}

// fastestPeer is the one that bench has margins to keep over.
const fastestPeer = "vllm-bench"

var knownPeers = []peer{
	{
		// vLLM's wheel ships this Rust client as vllm-rs.
		name: fastestPeer, programs: []string{"vllm-bench", "vllm-rs bench serve"}, flags: vllmFlags,
		result: "result.json", ttft: []string{"mean_ttft_ms"}, gap: []string{"p99_itl_ms"},
	},
	{
		name: "vllm", programs: []string{"vllm bench serve"}, flags: vllmFlags,
		result: "result.json", ttft: []string{"mean_ttft_ms"}, gap: []string{"p99_itl_ms"},
	},
	{
		name: "aiperf", programs: []string{"aiperf profile"}, flags: aiperfFlags,
		result: "profile_export_aiperf.json", ttft: []string{"time_to_first_token", "avg"}, gap: []string{"inter_chunk_latency", "p99"},
	},
	{
		name: "guidellm", programs: []string{"guidellm run"}, flags: guidellmFlags, env: []string{"GUIDELLM__MAX_WORKER_PROCESSES=1"},
		result: "result.json", ttft: []string{"benchmarks", "[0]", "metrics", "time_to_first_token_ms", "successful", "mean"},
	},
}

var noTelemetry = []string{"DO_NOT_TRACK=1", "VLLM_NO_USAGE_STATS=1", "HF_HUB_DISABLE_TELEMETRY=1"}

func vllmFlags(url string, l load, tokenizer string) []string {
	flags := words(`--backend %s --base-url %s --endpoint %s --model %s --dataset-name random --random-input-len %d --random-output-len %d
		--ignore-eos --max-concurrency %d --num-prompts %d --disable-tqdm --save-result --result-filename result.json`,
		l.route("openai", "openai-chat"), url, l.route(paced.TextPath, paced.ChatPath), paced.Model, l.input, l.output, l.streams, l.requests)
	if l.streams > 1 {
		// It has no ramp for a closed loop, so even arrivals at the loop's own rate stand in.
		flags = append(flags, words("--request-rate %.1f --burstiness 1000", float64(l.streams)/l.lifetime().Seconds())...)
	}
	return append(flags, "--tokenizer", tokenizer)
}

func aiperfFlags(url string, l load, tokenizer string) []string {
	return append(words(`--url %s --model %s --endpoint-type %s --streaming --isl %d --osl %d --use-server-token-count
		--concurrency %d --request-count %d --concurrency-ramp-duration %.1f
		--workers-max 1 --record-processors 1 --ui-type none --no-gpu-telemetry --no-server-metrics --artifact-dir .`,
		url, paced.Model, l.route("completions", "chat"), l.input, l.output, l.streams, l.requests, l.lifetime().Seconds()), "--tokenizer", tokenizer)
}

func guidellmFlags(url string, l load, tokenizer string) []string {
	config, _ := json.Marshal(map[string]string{"kind": "huggingface_auto", "model": tokenizer}) // strings always encode
	return append(words(`--backend kind=openai_http,target=%s,model=%s,request_format=%s
		--data kind=synthetic_text,prompt_tokens=%d,output_tokens=%d --profile kind=concurrent,streams=%d,rampup_duration=%.1f
		--constraint kind=max_requests,count=%d --disable-progress --output kind=json,path=result.json`,
		url, paced.Model, l.route(paced.TextPath, paced.ChatPath), l.input, l.output, l.streams, l.lifetime().Seconds(), l.requests), "--tokenizer", string(config))
}

func (r *rig) findPeers(wanted string) error {
	names := strings.Split(wanted, ",")
	for _, name := range names {
		if wanted != "all" && wanted != "none" && !slices.ContainsFunc(knownPeers, func(p peer) bool { return p.name == name }) {
			return fmt.Errorf("there is no peer %q; use vllm-bench, vllm, aiperf or guidellm", name)
		}
	}
	for _, p := range knownPeers {
		found := slices.IndexFunc(p.programs, func(program string) bool { return onPath(strings.Fields(program)[0]) })
		switch {
		case wanted != "all" && !slices.Contains(names, p.name):
			r.printf("Skipped %s: not asked for.", p.name)
		case found < 0:
			r.printf("Skipped %s: not on PATH.", p.name)
		default:
			command := func(url string, l load) []string {
				env := slices.Concat([]string{"env"}, noTelemetry, p.env)
				if l.tls {
					env = append(env, "SSL_CERT_FILE="+r.authorityFile())
				}
				return slices.Concat(env, strings.Fields(p.programs[found]), p.flags(url, l, r.tokenizer))
			}
			r.peers = append(r.peers, contender{name: p.name, command: command, reported: p.reported})
		}
	}
	return nil
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// reported waits for the peer, and reads its own figures, which cover all its requests.
func (p peer) reported(run *process, l load) (got timing, covered paced.Selection, err error) {
	if err := run.wait(); err != nil {
		return got, covered, err
	}
	result := run.file(p.result)
	if got.ttft, err = jsonparser.GetFloat(result, p.ttft...); err == nil && p.gap != nil {
		got.gap, err = jsonparser.GetFloat(result, p.gap...)
		got.hasGap = true
	}
	if err != nil {
		return got, covered, fmt.Errorf("cannot read its %s: %w", p.result, err)
	}
	return got, paced.Selection{Tokens: l.output, To: time.Now()}, nil
}
