package scenarios

// The rules on values. A new key needs a tagged field in scenario.go, its rule here or in another rules file, and `make schemas`.

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/loadgen"
)

const (
	maxBatchSize = 100_000
	maxRequests  = 100_000_000
	maxTokens    = 10_000_000
)

var (
	targets = kind.Names()
	engines = engine.Names()
	apis    = loadgen.APINames()
	outputs = []string{"forced", "natural"}
	// From bf16 on, these are llama-quantize's types.
	quantizeModes = strings.Fields(`none fp8 fp8-block int8 int4 q8_0 f16 command
		bf16 f32 q1_0 q4_0 q4_1 q5_0 q5_1 q2_k q2_k_s q3_k q3_k_s q3_k_m q3_k_l q4_k q4_k_s q4_k_m
		q5_k q5_k_s q5_k_m q6_k iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq2_m iq3_xxs iq3_xs iq3_s iq3_m
		iq4_nl iq4_xs tq1_0 tq2_0 mxfp4_moe`)
)

var (
	variantName = regexp.MustCompile(`^[\pL\pN][\pL\pN._+-]*$`)
	placeholder = regexp.MustCompile(`\{\s*[\pL_][\pL\pN_ -]*\}`)
	// headerName matches as much of a name as RFC 9110 allows in a token.
	headerName = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]*")
)

// matrix checks the variants and the cards, before they are expanded.
func (c checker) matrix() {
	for i, variant := range c.Variants {
		path := join(variantsKey, variant.Name)
		c.require(variantName.MatchString(variant.Name) && utf8.RuneCountInString(variant.Name) <= 64, path, "needs a name of at most 64 letters, digits and . _ + -, such as fp8")
		c.require(!slices.ContainsFunc(c.Variants[:i], func(v Variant) bool { return strings.EqualFold(v.Name, variant.Name) }),
			path, "is the name of an earlier variant; rename one")
	}
	for i, card := range c.Deploy.GPUs {
		path := item(gpusKey, i)
		c.oneOf(path+".card", card.Card, "card", cards.Names())
		c.count(path+".count", cmp.Or(card.Count, 1), 1, 1024)
		c.notNegative(path+".hourly_price", card.HourlyPrice)
	}
}

// cell checks one resolved scenario. row holds the same variant on the earlier cards.
func (c checker) cell(row []*Scenario) {
	c.model()
	c.weights()
	c.deploy()
	c.target(row)
	c.cluster()
	c.remote()
	c.generationParams()
	c.formatter()
	if len(c.Workload.Mix) == 0 {
		c.workload()
		c.prompts()
		c.api()
		c.content()
		c.trace()
	}
	c.stress()
	c.sweep()
	c.tags()
	c.rates()
	c.phases()
	c.overTime()
	c.clients()
	c.limits()
	c.quality()
	c.requirements("gate.require", c.Gate.Require)
	c.tune()
	c.breakable()
	c.eligibility()
	c.mix()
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
	case kind.Of(c.Deploy.Target).Attached:
		c.require(named || written || !fromFile, "model", `is required: the name that the server knows, or "" for its first model`)
	case !named:
		c.fail("model", "is required: a Hub repo such as HuggingFaceTB/SmolLM2-135M-Instruct, or a folder")
	case kind.Of(c.Deploy.Target).OnThisMachine && filepath.IsAbs(c.Model):
		c.exists("model", c.Model)
	}
}

func (c checker) weights() {
	q := c.Quantize
	c.oneOf("quantize.mode", q.Mode, "mode", quantizeModes)
	c.require(q.Mode != "command" || len(q.Command) > 0 && q.Command[0] != "", "quantize.command",
		`is required with mode command, as in [python, gptq.py, "{input}", "{output}"]`)
	c.require(!c.Publish.Public || c.Publish.Hub != "", "publish.public", "applies only to the Hub; set publish.hub, or remove it")
	c.bucket("publish.s3", c.Publish.S3)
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
		c.url("deploy.url", d.URL)
	}
	for i, address := range d.Replicas {
		c.url(item("deploy.replicas", i), address)
	}
	if d.DCGMURL != "" {
		c.url("deploy.dcgm_url", d.DCGMURL)
	}
	if d.CACert != "" {
		c.exists("deploy.ca_cert", d.CACert)
	}
	c.optionalTime("deploy.ready_timeout", d.ReadyTimeout)
	c.optionalTime("deploy.sim.ttft", d.Sim.TTFT)
	c.optionalTime("deploy.sim.itl", d.Sim.ITL)
	c.number("deploy.sim.jitter", &d.Sim.Jitter, 0, 1)
	c.count("deploy.sim.max_sequences", d.Sim.MaxSequences, 0, maxRequests)
	c.count("deploy.sim.kv_tokens", d.Sim.KVTokens, 0, 1e9)
	c.number("deploy.sim.power_limit", &d.Sim.PowerLimit, 0, 1e5)
	c.number("deploy.sim.cooling", &d.Sim.Cooling, 0, 1e5)
	c.optionalTime("deploy.sim.cold_start", d.Sim.ColdStart)
	c.number("deploy.sim.speed", new(cmp.Or(d.Sim.Speed, 1)), 1, 20)
}

// url never repeats the address, which may hold credentials.
func (c checker) url(path, text string) {
	if !kind.Of(c.Deploy.Target).Attached {
		text = strings.NewReplacer("{service}", "service", "{node}", "node", "{node_ip}", "node").Replace(text)
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		c.fail(path, "must be an http:// or https:// address, such as http://localhost:8000")
		return
	}
	if address.Port() != "" {
		port, err := strconv.ParseUint(address.Port(), 10, 16)
		c.require(err == nil && port > 0, path, "must have a port from 1 to 65535")
	}
}

// target checks that the keys suit the target and the engine.
func (c checker) target(row []*Scenario) {
	d := c.Deploy
	if !slices.Contains(targets, d.Target) {
		return
	}
	// Elsewhere these would be ignored without a word.
	users := kind.UsersOf()
	for _, key := range slices.Sorted(maps.Keys(users)) {
		c.require(!c.isSet(key) || slices.Contains(users[key], d.Target), key,
			"is not used by target %s; remove it, or use target %s", d.Target, either(users[key]))
	}
	switch {
	case kind.Of(d.Target).Attached:
		c.require(d.URL != "", "deploy.url", "is required with target attach: the server's address, such as http://localhost:8000")
		c.require(c.Quantize.Mode == "none", "quantize.mode", "must be none with target attach, whose server is already running")
		c.require(!slices.ContainsFunc(row, func(s *Scenario) bool { return s.Deploy.URL == d.URL && s.Model == c.Model }), gpusKey,
			"would label one attached server as several GPUs; list one, or give each its own set: {deploy.url: ...}")
	case kind.Of(d.Target).Simulated:
	case d.Engine == "command":
		c.require(len(d.Command) > 0, "deploy.command", `is required with engine command, as in [my-server, --port, "{port}"]`)
		c.require(len(d.Launcher) == 0, "deploy.launcher", "is not used by engine command; put it at the start of deploy.command")
	case slices.Contains(engines, d.Engine):
		c.require(len(d.Command) == 0, "deploy.command", "is not used by engine %s; use engine command, or deploy.args", d.Engine)
	}
}
