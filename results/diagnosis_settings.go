package results

import (
	"slices"
	"strconv"
	"strings"
)

// engineWords are an engine's names for the settings that advice speaks of.
type engineWords struct {
	sequences, stepTokens string
	// The rest are clauses.
	moreCache, cacheOff, cacheOn, smallerBlocks string
}

var (
	genericWords = engineWords{
		sequences: "the server's cap on running sequences", stepTokens: "the server's limit on tokens in a step",
		moreCache: "give the KV cache more memory or store it in 8 bits",
		cacheOff:  "turn the server's prefix cache off", cacheOn: "turn the server's prefix cache on",
		smallerBlocks: "give the prefix cache smaller blocks",
	}
	wordsByEngine = map[string]engineWords{
		"vllm": {
			sequences: "--max-num-seqs", stepTokens: "--max-num-batched-tokens",
			moreCache: "raise --gpu-memory-utilization or set --kv-cache-dtype fp8",
			cacheOff:  "start vLLM with --no-enable-prefix-caching", cacheOn: "use --enable-prefix-caching",
			smallerBlocks: "lower --block-size, or for a model with linear attention set --prefix-match-unit 16",
		},
		"sglang": {
			sequences: "--max-running-requests", stepTokens: "--chunked-prefill-size",
			moreCache: "raise --mem-fraction-static or set --kv-cache-dtype fp8_e4m3",
			cacheOff:  "start SGLang with --disable-radix-cache", cacheOn: "leave out --disable-radix-cache",
			smallerBlocks: "lower --page-size",
		},
		"llamacpp": {
			sequences: "--parallel", stepTokens: "--batch-size",
			moreCache: "raise --ctx-size",
			cacheOff:  "start llama-server with --no-cache-prompt", cacheOn: "leave --cache-prompt on",
		},
	}
)

// engine goes by the names of the server's metrics, or else by what the run was told.
func (r *Record) engine() string {
	if i := slices.IndexFunc(r.Points(), func(p Point) bool { return p.Server != nil }); i >= 0 {
		return r.Points()[i].Server.Engine
	}
	return r.Setup.Engine
}

func (r *Record) words() engineWords {
	if words, known := wordsByEngine[r.engine()]; known {
		return words
	}
	return genericWords
}

// inSimulator names the simulator's own setting, for a run on it.
func (r *Record) inSimulator(key string) string {
	if !r.Simulated {
		return ""
	}
	return " In the simulator the setting is --" + strings.ReplaceAll(key, "_", "-") + " (deploy.sim." + key + ")."
}

// serverSetting is a flag's last value in the command that started the server, or zero.
func (r *Record) serverSetting(flag string) float64 {
	value := 0
	command := r.Environment.ServerCommand
	for i, arg := range command {
		name, text, attached := strings.Cut(arg, "=")
		if strings.ReplaceAll(name, "_", "-") != flag {
			continue
		}
		if !attached && i+1 < len(command) {
			text = command[i+1]
		}
		value, _ = strconv.Atoi(text)
	}
	return float64(max(value, 0))
}

// choices is how many sequences a request takes.
func (r *Record) choices() float64 { return float64(max(r.GenerationParams.BestOf, r.BestOf, 1)) }
