package engine

import (
	"cmp"
	"slices"
	"strings"
)

// Schedule is what the user's arguments say of how vLLM or SGLang batches requests.
type Schedule struct {
	// Sequences is the cap on those that run, or zero without one. StepTokens is the most tokens in a step.
	Sequences, StepTokens float64
	// Others are the flags that bear neither on these nor on the estimate of memory, and are not known to leave the speed alone.
	Others []string
}

// plainFlags are read by Demand, or change no step's time.
const plainFlags flag = `--max-model-len --context-length --gpu-memory-utilization --device-memory-utilization --mem-fraction-static --kv-cache-dtype
	--quantization -q --tensor-parallel-size -tp --tp-size --enable-expert-parallel -ep --ep-size --expert-parallel-size --mamba-full-memory-ratio
	--enable-prefix-caching --no-enable-prefix-caching --disable-radix-cache --enable-chunked-prefill --trust-remote-code --language-model-only
	--tokenizer-mode --config-format --load-format --chat-template --reasoning-parser --tool-call-parser --enable-auto-tool-choice --seed`

// ScheduleOf reads the spec's arguments.
func ScheduleOf(spec Spec) Schedule {
	user, names := pythonArgs(spec.Args), engines[spec.Engine].advice
	s := Schedule{Sequences: tokenCount(user.value(flag(names.Sequences))), StepTokens: cmp.Or(tokenCount(user.value(flag(names.StepTokens))), stepTokens)}
	known := plainFlags + flag(" "+names.Sequences+" "+names.StepTokens)
	for _, arg := range user {
		name, _, _ := strings.Cut(arg, "=")
		if strings.HasPrefix(name, "-") && strings.Trim(name, "-.0123456789") != "" && !(pythonArgs{name}).has(known) && !slices.Contains(s.Others, name) {
			s.Others = append(s.Others, name)
		}
	}
	return s
}
