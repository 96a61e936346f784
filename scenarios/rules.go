package scenarios

// The rules on values. A new key needs a tagged field in scenario.go, its rule here and a row in docs/scenarios.md.

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/servebench/servebench/gpu"
)

const (
	maxBatchSize = 100_000
	maxRequests  = 100_000_000
	maxTokens    = 10_000_000
)

var (
	targets  = []string{"sim", "local", "kserve", "kubernetes", "attach"}
	deployed = []string{"local", "kserve", "kubernetes"}
	engines  = []string{"vllm", "sglang", "llamacpp", "command"}
	apis     = []string{"completions", "chat", "predict"}
	outputs  = []string{"forced", "natural"}
	// From bf16 on, these are llama-quantize's types.
	quantizeModes = strings.Fields(`none fp8 fp8-block int8 int4 q8_0 f16 command
		bf16 f32 q1_0 q4_0 q4_1 q5_0 q5_1 q2_k q2_k_s q3_k q3_k_s q3_k_m q3_k_l q4_k q4_k_s q4_k_m
		q5_k q5_k_s q5_k_m q6_k iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq2_m iq3_xxs iq3_xs iq3_s iq3_m
		iq4_nl iq4_xs tq1_0 tq2_0 mxfp4_moe`)
)

// targetKeys lists the keys that only some targets use. Elsewhere they would be ignored without a word.
var targetKeys = []struct {
	path    string
	targets []string
}{
	{"revision", []string{"sim", "local", "kserve", "kubernetes"}},
	{"publish", deployed},
	{"deploy.engine", []string{"local", "kserve", "kubernetes", "attach"}},
	{"deploy.args", deployed},
	{"deploy.command", deployed},
	{"deploy.env", deployed},
	{"deploy.launcher", []string{"local"}},
	{"deploy.url", []string{"attach", "kserve", "kubernetes"}},
	{"deploy.sim", []string{"sim"}},
	{"deploy.kubernetes", []string{"kserve", "kubernetes"}},
}

var (
	variantName = regexp.MustCompile(`^[\pL\pN][\pL\pN._+-]{0,63}$`)
	placeholder = regexp.MustCompile(`\{\s*[\pL_][\pL\pN_ -]*\}`)
	// headerName matches as much of a name as RFC 9110 allows in a token.
	headerName = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]*")
)

// matrix checks the variants and the cards, before they are expanded.
func (c checker) matrix() {
	for i, variant := range c.Variants {
		path := join(variantsKey, variant.Name)
		c.require(variantName.MatchString(variant.Name), path, "needs a name of at most 64 letters, digits and . _ + -, such as fp8")
		c.require(!slices.ContainsFunc(c.Variants[:i], func(v Variant) bool { return strings.EqualFold(v.Name, variant.Name) }),
			path, "is the name of an earlier variant; rename one")
	}
	for i, card := range c.Deploy.GPUs {
		path := item(gpusKey, i)
		c.oneOf(path+".card", card.Card, "card", cardNames())
		c.count(path+".count", cmp.Or(card.Count, 1), 1, 1024)
		c.notNegative(path+".hourly_price", card.HourlyPrice)
	}
}

func cardNames() []string {
	var names []string
	for _, card := range gpu.Catalog() {
		names = append(names, card.Name)
	}
	return names
}

// cell checks one resolved scenario. row holds the same variant on the earlier cards.
func (c checker) cell(row []*Scenario) {
	c.model()
	c.deploy()
	c.target(row)
	c.generationParams()
	c.formatter()
	c.workload()
	c.stress()
	c.sweep()
}

func (c checker) model() {
	c.oneLine("name", c.Name)
	c.oneLine("model", c.Model)
	c.oneLine("revision", c.Revision)
	c.oneLine("model_name", c.ModelName)
	// A run made from flags saves model: "", which must load again.
	_, fromFile := c.origins[""]
	_, written := c.origins["model"]
	switch named := strings.TrimSpace(c.Model) != ""; {
	case c.Deploy.Target == "attach":
		c.require(named || written || !fromFile, "model", `is required: the name that the server knows, or "" for its first model`)
	case !named:
		c.fail("model", "is required: a Hub repo such as HuggingFaceTB/SmolLM2-135M-Instruct, or a folder")
	case c.Deploy.Target == "local" && filepath.IsAbs(c.Model):
		c.exists("model", c.Model)
	}
	c.oneOf("quantize.mode", c.Quantize.Mode, "mode", quantizeModes)
	if c.Publish.S3 != "" {
		place, ok := strings.CutPrefix(c.Publish.S3, "s3://")
		c.require(ok && place != "" && place[0] != '/', "publish.s3", "must be written as s3://bucket/prefix")
	}
}

func (c checker) deploy() {
	d := c.Deploy
	c.oneOf("deploy.target", d.Target, "target", targets)
	if d.Engine != "" {
		c.oneOf("deploy.engine", d.Engine, "engine", engines)
	}
	if len(d.Command) > 0 {
		c.require(d.Command[0] != "", "deploy.command", "must start with a program")
	}
	if len(d.Launcher) > 0 {
		c.require(d.Launcher[0] != "", "deploy.launcher", "must start with a program")
	}
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		if before, _, found := strings.Cut(name, "="); found || name == "" || strings.ContainsRune(name+d.Env[name], 0) {
			c.fail(join("deploy.env", before), "must be written as NAME: value, with no = in the name and no NUL")
		}
	}
	if d.URL != "" {
		c.url()
	}
	c.optionalTime("deploy.ready_timeout", d.ReadyTimeout)
	c.optionalTime("deploy.sim.ttft", d.Sim.TTFT)
	c.optionalTime("deploy.sim.itl", d.Sim.ITL)
	c.number("deploy.sim.jitter", &d.Sim.Jitter, 0, 1)
	c.count("deploy.sim.max_sequences", d.Sim.MaxSequences, 0, maxRequests)
}

// url never repeats the address, which may hold credentials.
func (c checker) url() {
	text := c.Deploy.URL
	if c.Deploy.Target != "attach" {
		text = strings.ReplaceAll(text, "{service}", "service")
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		c.fail("deploy.url", "must be an http:// or https:// address, such as http://localhost:8000")
		return
	}
	if address.Port() != "" {
		port, err := strconv.ParseUint(address.Port(), 10, 16)
		c.require(err == nil && port > 0, "deploy.url", "must have a port from 1 to 65535")
	}
}

// target checks that the keys suit the target and the engine.
func (c checker) target(row []*Scenario) {
	d := c.Deploy
	if !slices.Contains(targets, d.Target) {
		return
	}
	for _, k := range targetKeys {
		c.require(!c.isSet(k.path) || slices.Contains(k.targets, d.Target), k.path,
			"is not used by target %s; remove it, or use target %s", d.Target, either(k.targets))
	}
	switch {
	case d.Target == "attach":
		c.require(d.URL != "", "deploy.url", "is required with target attach: the server's address, such as http://localhost:8000")
		c.require(c.Quantize.Mode == "none", "quantize.mode", "must be none with target attach, whose server is already running")
		c.require(!slices.ContainsFunc(row, func(s *Scenario) bool { return s.Deploy.URL == d.URL && s.Model == c.Model }), gpusKey,
			"would label one attached server as several cards; list one, or give each its own set: {deploy.url: ...}")
	case d.Target == "sim":
	case d.Engine == "command":
		c.require(len(d.Command) > 0, "deploy.command", `is required with engine command, as in [my-server, --port, "{port}"]`)
		c.require(len(d.Launcher) == 0, "deploy.launcher", "is not used by engine command; put it at the start of deploy.command")
	case slices.Contains(engines, d.Engine):
		c.require(len(d.Command) == 0, "deploy.command", "is not used by engine %s; use engine command, or deploy.args", d.Engine)
	}
}

func (c checker) generationParams() {
	p := c.GenerationParams
	c.notNegative("generation_params.temperature", p.Temperature)
	if p.TopP != nil {
		c.require(0 < *p.TopP && *p.TopP <= 1, "generation_params.top_p", "must be above 0 and at most 1, not %g", *p.TopP)
	}
	c.number("generation_params.min_p", p.MinP, 0, 1)
	if p.TopK != nil {
		c.count("generation_params.top_k", *p.TopK, -1, maxTokens) // servers take 0 or -1 for off
	}
	c.number("generation_params.presence_penalty", p.PresencePenalty, -2, 2)
	c.number("generation_params.frequency_penalty", p.FrequencyPenalty, -2, 2)
	for i, word := range p.StoppingWords {
		c.require(word != "", item("generation_params.stopping_words", i), "is empty; remove it, or put the word in quotes")
	}
	c.count("generation_params.max_input_tokens", p.MaxInputTokens, 1, maxTokens)
	c.count("generation_params.max_output_tokens", p.MaxOutputTokens, 1, maxTokens)
	c.count("generation_params.best_of", p.BestOf, 1, 1024)
}

func (c checker) formatter() {
	template := func(name, text string, allowed ...string) {
		for _, found := range placeholder.FindAllString(text, maxProblems) {
			c.oneOf("formatter."+name, found, "placeholder", allowed)
		}
	}
	f := c.Formatter
	template("memory_template", f.MemoryTemplate, "{bot_name}", "{memory}")
	template("prompt_template", f.PromptTemplate, "{prompt}")
	template("bot_template", f.BotTemplate, "{bot_name}", "{message}")
	template("user_template", f.UserTemplate, "{user_name}", "{message}")
	template("response_template", f.ResponseTemplate, "{bot_name}")
}

func (c checker) workload() {
	w := c.Workload
	if w.Dataset != "" {
		c.exists("workload.dataset", w.Dataset)
	}
	c.oneOf("workload.output", w.Output, "output", outputs)
	if w.API != "" {
		c.oneOf("workload.api", w.API, "API", apis)
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(w.Headers)) {
		path := join("workload.headers", name)
		if valid := headerName.FindString(name); valid != name || name == "" {
			// The rest of the name may be a value that lost its colon, so it is not shown.
			c.problems.add(c.origins.of(path), join("workload.headers", valid), "is not a header's name; use letters, digits and -, then a colon and a space")
			continue
		}
		c.require(!strings.ContainsFunc(w.Headers[name], func(r rune) bool { return unicode.IsControl(r) && r != '\t' }),
			path, "holds a line break or a control character, which HTTP forbids; remove it")
		c.require(!seen[strings.ToLower(name)], path, "is also given in another letter case; keep one")
		seen[strings.ToLower(name)] = true
	}
}

func (c checker) stress() {
	s := c.Stress
	c.count("stress.requests", s.Requests, 1, maxRequests)
	c.positiveTime("stress.timeout", s.Timeout)
	c.count("stress.attempts", s.Attempts, 1, 1000)
	c.optionalTime("stress.retry_delay", s.RetryDelay)
	c.count("stress.max_failures", s.MaxFailures, 0, maxRequests)
	c.count("stress.concurrency", s.Concurrency, 1, maxBatchSize)
}

func (c checker) sweep() {
	s := c.Sweep
	seen := map[int]bool{}
	for i, size := range s.BatchSizes {
		if c.origins[item(batchSizesKey, i)].reported {
			continue
		}
		c.count(batchSizesKey, size, 1, maxBatchSize)
		c.require(!seen[size], batchSizesKey, "lists %d twice; keep one, and use repeats to measure again", size)
		seen[size] = true
	}
	c.count("sweep.max_batch_size", s.MaxBatchSize, 1, maxBatchSize)
	c.count("sweep.requests", cmp.Or(s.Requests, 1), 1, maxRequests)
	c.optionalTime("sweep.duration", s.Duration)
	c.require(s.Requests == 0 || s.Duration == 0, "sweep.duration", "cannot be given together with requests; keep one")
	c.positiveTime("sweep.timeout", s.Timeout)
	c.positiveTime("sweep.slo", s.SLO)
	c.count("sweep.repeats", s.Repeats, 1, 1000)
	c.number("sweep.max_failure_rate", &s.MaxFailureRate, 0, 1)
}
