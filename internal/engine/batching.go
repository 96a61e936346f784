package engine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
)

// stepTokens is the most tokens in one step. Left alone, the engines choose from
// 2,048 to 16,384 by the card, and a comparison of cards would measure that choice.
const stepTokens = 8192

// Why a flag is reserved.
const (
	ownAddress = "bench chooses the address, and reaches the server by plain HTTP"
	ownModel   = "the scenario's model and revision are what is served, under the model's own name"
	ownCards   = "deploy.gpus says which GPUs serve"
	ownRecord  = "the record would not show the file's settings; give them in deploy.args"
)

// batchingFlags are an engine's names for what vLLM and SGLang have in common.
type batchingFlags struct {
	context, sequences, stepTokens, memoryFraction flag
	tensorParallel, pipelineParallel, dataParallel flag
	defaultFraction                                float64
	reserved                                       reservedFlags
	// stepBoundsSequences says that the engine will not start with more sequences than tokens in a step.
	stepBoundsSequences bool
}

func (f batchingFlags) spellings() []flag {
	return []flag{f.memoryFraction, f.tensorParallel, f.pipelineParallel, f.dataParallel}
}

// arguments returns the settings that the user's arguments leave to us.
func (f batchingFlags) arguments(spec Spec, at Address) ([]string, error) {
	user := pythonArgs(spec.Args)
	if len(spec.Command) > 0 {
		return nil, failure.Input("deploy.command is for the engine command: with %s, use deploy.launcher and deploy.args", spec.Engine)
	}
	if len(user) > 0 && !strings.HasPrefix(user[0], "-") || slices.ContainsFunc(user, holdsFlagAndValue) {
		return nil, failure.Input("deploy.args must be flags, one word to an item: write [--flag, value] or [--flag=value]")
	}
	if user.value("--load-format") == "dummy" {
		return nil, failure.Input("remove --load-format dummy from deploy.args: random weights would be recorded as the model's")
	}
	fraction, fractionErr := f.fraction(user)
	shards, shardsErr := f.shards(spec)
	if err := cmp.Or(user.refuse(f.reserved), f.checkContext(spec), fractionErr, shardsErr); err != nil {
		return nil, err
	}
	args := []string{"--host", at.Host, "--port", at.Port}
	if spec.ModelName != "" {
		args = append(args, "--served-model-name", spec.ModelName)
	}
	if spec.Revision != "" {
		args = append(args, "--revision", spec.Revision)
	}
	context := min(spec.contextTokens(), max(cmp.Or(spec.ModelContext, spec.contextTokens()), spec.sequenceTokens()))
	if spec.Inputs > 0 && spec.ModelContext == 0 {
		context = spec.sequenceTokens() // an encoder's context is short, and asking for more stops the server
	}
	sequences, step := spec.sequences(), max(stepTokens, spec.sequences(), int(tokenCount(user.value(f.sequences))))
	if given := tokenCount(user.value(f.stepTokens)); given >= 1 && f.stepBoundsSequences {
		if tokenCount(user.value(f.sequences)) > given {
			return nil, failure.Input("%s in deploy.args is above %s, with which %s does not start: lower the one or raise the other", f.sequences.name(), f.stepTokens.name(), spec.Engine)
		}
		sequences = int(min(float64(sequences), given))
	}
	return slices.Concat(args,
		user.unless(f.context, strconv.Itoa(context)),
		user.unless(f.sequences, strconv.Itoa(sequences)),
		user.unless(f.stepTokens, strconv.Itoa(step)),
		user.unless(f.memoryFraction, strconv.FormatFloat(fraction, 'g', -1, 64)),
		user.unless(f.tensorParallel, strconv.Itoa(shards)),
	), nil
}

func holdsFlagAndValue(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return strings.HasPrefix(name, "--") && strings.Contains(name, " ")
}

func (f batchingFlags) fraction(user pythonArgs) (float64, error) {
	written, text := user.find(f.memoryFraction)
	if written == "" {
		return f.defaultFraction, nil
	}
	if fraction, err := strconv.ParseFloat(text, 64); err == nil && fraction > 0 && fraction <= 1 {
		return fraction, nil
	}
	return f.defaultFraction, failure.Input("%s in deploy.args is %q: give a share above 0 and up to 1, such as 0.9", written, text)
}

// shards is the degree of tensor parallelism. The server must use just the cards that the record counts and prices.
func (f batchingFlags) shards(spec Spec) (int, error) {
	user := pythonArgs(spec.Args)
	stages, stagesErr := user.count(f.pipelineParallel, 1)
	replicas, replicasErr := user.count(f.dataParallel, 1)
	shards, err := user.count(f.tensorParallel, max(spec.cards()/(stages*replicas), 1))
	if err = cmp.Or(err, stagesErr, replicasErr); err != nil {
		return 1, err
	}
	if used := shards * stages * replicas; spec.NamesCards() && used != spec.cards() {
		return 1, failure.Input("deploy.args spreads the model over %d GPUs, and deploy.gpus gives it %d: set count in deploy.gpus, which also sets %s",
			used, spec.cards(), f.tensorParallel.name())
	}
	return shards, nil
}

// checkContext leaves a value such as auto to the check of the ready server.
func (f batchingFlags) checkContext(spec Spec) error {
	written, text := pythonArgs(spec.Args).find(f.context)
	if tokens := tokenCount(text); tokens > 0 && tokens < float64(spec.sequenceTokens()) {
		return failure.Input("%s in deploy.args is %s, and a request needs %d tokens: raise it or remove it", written, text, spec.sequenceTokens())
	}
	return nil
}

// tokenCount reads 4096, 4k (4,000) or 4K (4,096), and gives zero for anything else.
func tokenCount(text string) float64 {
	unit := 1.0
	for suffix, size := range map[string]float64{"k": 1e3, "K": 1 << 10, "m": 1e6, "M": 1 << 20} {
		if strings.HasSuffix(text, suffix) {
			unit = size
		}
	}
	n, err := strconv.ParseFloat(strings.TrimRight(text, "kKmM"), 64)
	if err != nil || !(n > 0 && n*unit <= 1<<31) {
		return 0
	}
	return n * unit
}

// wantsPrefixCache also holds for best_of: both engines share a prompt among its replies only through
// that cache, and would otherwise compute it once for each. The salt keeps requests from sharing.
func (s Spec) wantsPrefixCache() bool { return s.PrefixCache || s.bestOf() > 1 }

func (f batchingFlags) describe(spec Spec, demand *gpu.Demand) {
	user := pythonArgs(spec.Args)
	demand.MemoryFraction, _ = f.fraction(user)
	demand.Quantization = user.value("--quantization -q")
	if kind := user.value("--kv-cache-dtype"); !slices.Contains([]string{"", "auto", "float16", "bfloat16", "bf16"}, kind) {
		demand.KVBytes = 1
	}
	demand.Stages, _ = user.count(f.pipelineParallel, 1)
	// Each replica holds the whole model and its part of the batch.
	replicas, _ := user.count(f.dataParallel, 1)
	demand.Cards, demand.BatchSize = demand.Cards/replicas, (demand.BatchSize+replicas-1)/replicas
}
