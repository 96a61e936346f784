package scenarios

// The rules on what is sent, and how much of it.

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/results"
)

const (
	leastRate   = 0.001
	maxRate     = 1_000_000
	maxPoints   = 1000
	maxPrefixes = 1_000_000
	// maxTokensInFlight is some gigabytes of prompts, and more than any server's cache holds.
	maxTokensInFlight = 500_000_000
)

var (
	arrivals      = []string{"poisson", "constant", "gamma", "ramp"}
	starts        = []string{"staggered", "together"}
	distributions = []string{"uniform", "normal", "lognormal"}
	ownHeaders    = []string{"Host", "Authorization", "Content-Type", "Content-Length", "Transfer-Encoding", "Connection", "Accept-Encoding", "User-Agent", "X-Request-Id"}
)

// ownFields are those of a request's body that have a key of their own, because the figures depend on knowing them.
var ownFields = map[string]string{
	"model": "model", "prompt": "workload.dataset", "messages": "workload.dataset", "instances": "workload.dataset",
	"stream": "workload.stream", "n": "generation_params.best_of", "best_of": "generation_params.best_of",
	"max_tokens": "generation_params.max_output_tokens", "max_completion_tokens": "generation_params.max_output_tokens",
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
	if w.Dataset != "" && !OnHub(w.Dataset) {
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
	c.atOnce("stress.concurrency", s.Concurrency)
}

// atOnce checks a number of requests whose prompts are all in memory together.
func (c checker) atOnce(path string, requests int) {
	c.count(path, requests, 1, maxBatchSize)
	if tokens := c.GenerationParams.MaxInputTokens * max(c.Workload.Inputs, 1); requests <= maxBatchSize && tokens <= maxTokens && c.Workload.Dataset == "" {
		c.require(requests*tokens <= maxTokensInFlight, path, "%d prompts of %d tokens at once exceed the limit of %d tokens; lower either",
			requests, tokens, maxTokensInFlight)
	}
}

func (c checker) sweep() {
	s := c.Sweep
	c.require(len(s.BatchSizes) <= maxPoints, batchSizesKey, "lists more than the limit of %d sizes; shorten it", maxPoints)
	seen := map[int]bool{}
	for i, size := range s.BatchSizes {
		if c.origins[item(batchSizesKey, i)].reported {
			continue
		}
		c.atOnce(batchSizesKey, size)
		c.require(!seen[size], batchSizesKey, "lists %d twice; keep one, and use repeats to measure again", size)
		seen[size] = true
	}
	c.count("sweep.max_batch_size", s.MaxBatchSize, 1, maxBatchSize)
	c.require(s.Precision == 0 || s.Precision >= 0.01 && s.Precision <= 0.5, "sweep.precision", "must be from 1%% to 50%%, not %g%%", 100*s.Precision)
	c.optionalTime("sweep.max_time", s.MaxTime)
	if s.Start != "" {
		c.oneOf("sweep.start", s.Start, "start", starts)
		c.require(s.Start != "together" || (!s.OpenLoop() || s.LoadPhases().LargestBatch() > 0) && c.Workload.Trace == "", "sweep.start", "applies only to batch sizes, not to rates or a trace")
	}
	c.count("sweep.requests", cmp.Or(s.Requests, 1), 1, maxRequests)
	c.optionalTime("sweep.duration", s.Duration)
	c.require(s.Requests == 0 || s.Duration == 0, "sweep.duration", "cannot be given together with requests; keep one")
	c.positiveTime("sweep.timeout", s.Timeout)
	c.count("sweep.repeats", s.Repeats, 1, 1000)
	c.number("sweep.max_failure_rate", &s.MaxFailureRate, 0, 1)
}

func (c checker) prompts() {
	w, params := c.Workload, c.GenerationParams
	widest := 0.99
	if w.Lengths == "lognormal" {
		widest = 3
	}
	c.number("workload.input_spread", &w.InputSpread, 0, widest)
	c.number("workload.output_spread", &w.OutputSpread, 0, widest)
	if w.Lengths != "" {
		c.oneOf("workload.lengths", w.Lengths, "distribution", distributions)
		c.require(w.InputSpread+w.OutputSpread > 0, "workload.lengths", "needs workload.input_spread or workload.output_spread")
	}
	c.count("workload.prefixes", w.Prefixes, 0, maxPrefixes)
	c.require(w.Prefixes == 0 || w.SharedPrefix > 0, "workload.prefixes", "needs workload.shared_prefix, the length of each")
	if name := w.SessionHeader; name != "" {
		c.require(headerName.FindString(name) == name, "workload.session_header", "is not a header's name; use letters, digits and -")
		taken := slices.AppendSeq(slices.Clone(ownHeaders), maps.Keys(w.Headers))
		c.require(!slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) }),
			"workload.session_header", "names a header that is sent already; choose another, such as X-Session-ID")
	}
	c.count("workload.shared_prefix", w.SharedPrefix, 0, max(params.MaxInputTokens-1, 0))
	c.require(w.DatasetColumn == "" || w.Dataset != "", "workload.dataset_column", "needs workload.dataset")
	c.require(!w.JoinLines || w.Dataset != "", "workload.join_lines", "needs workload.dataset")
	c.count("workload.turns", w.Turns, 0, 1000)
	c.optionalTime("workload.think_time", w.ThinkTime)
	c.require(w.ThinkTime == 0 || w.Turns > 1, "workload.think_time", "is the pause between turns, so it needs workload.turns of 2 or more")
	for _, path := range []string{"workload.input_spread", "workload.shared_prefix"} {
		c.require(w.Dataset == "" || !c.isSet(path), path, "is for synthetic prompts; remove it, or workload.dataset")
	}
	for _, name := range slices.Sorted(maps.Keys(w.ExtraBody)) {
		if key, own := ownFields[name]; own && (w.ExtraBody[name] != nil || name != "model") {
			c.fail(join("workload.extra_body", name), "cannot hold %s; set %s", name, key)
		}
	}
}

func (c checker) trace() {
	w := c.Workload
	if w.Trace == "" {
		for _, path := range []string{"workload.trace_speed", "workload.trace_start", "workload.trace_end", "workload.trace_unit", "workload.trace_scale", "workload.trace_max_idle"} {
			c.require(!c.isSet(path), path, "needs workload.trace")
		}
		return
	}
	c.exists("workload.trace", w.Trace)
	c.number("workload.trace_speed", new(cmp.Or(w.TraceSpeed, 1)), 0.001, 1e6)
	c.require(slices.Contains([]string{"", "s", "ms", "us", "ns"}, w.TraceUnit), "workload.trace_unit", "must be s, ms, us or ns")
	c.optionalTime("workload.trace_start", w.TraceStart)
	c.require(w.TraceEnd == 0 || w.TraceEnd > w.TraceStart, "workload.trace_end", "must be later than workload.trace_start")
	c.number("workload.trace_scale", new(cmp.Or(w.TraceScale, 1)), 0.0001, 100)
	c.optionalTime("workload.trace_max_idle", w.TraceMaxIdle)
	// Zero stands for the default, which is not what someone who writes it means.
	for _, path := range []string{"workload.trace_scale", "workload.trace_max_idle"} {
		_, written := c.origins[path]
		c.require(!written || c.isSet(path), path, "must be above 0; give a small value, or leave it out for the default")
	}
	lengths := []string{"workload.dataset", "workload.input_spread", "workload.output_spread", "workload.shared_prefix", "workload.turns"}
	if !w.OnSchedule() {
		for _, path := range append(lengths, "workload.trace_start", "workload.trace_end", "workload.trace_unit") {
			c.require(!c.isSet(path), path, "cannot be given with agent sessions, which are replayed whole, with their own lengths; remove it")
		}
		c.require(c.Sweep.Rates == nil, ratesKey, "cannot be given with agent sessions; list the numbers of concurrent sessions in sweep.batch_sizes")
		c.require(c.Sweep.Rates != nil || !c.Sweep.OpenLoop(), phasesKey, "cannot hold a rate with agent sessions; give numbers of concurrent sessions, as in 8:5m")
		return
	}
	c.require(w.TraceMaxIdle == 0, "workload.trace_max_idle", "is only for agent sessions; change this trace's pace with workload.trace_speed")
	for _, path := range append(lengths, batchSizesKey, "sweep.requests", "sweep.duration") {
		c.require(!c.isSet(path), path, "cannot be given with workload.trace, which sets the requests' times and lengths; "+
			"shorten a replay with workload.trace_end")
	}
	c.require(c.Sweep.Rates == nil, ratesKey, "cannot be given with workload.trace; change its pace with workload.trace_speed")
}

// OnSchedule reports a trace that sets the load, as agent sessions do not. It looks into the file.
func (w Workload) OnSchedule() bool { return w.Trace != "" && !rows.HoldsAgents(w.Trace) }

func (c checker) rates() {
	s := c.Sweep
	if !s.OpenLoop() {
		c.require(s.Arrival == "", "sweep.arrival", "needs sweep.rates: a list, or auto")
		c.require(s.Burstiness == 0, "sweep.burstiness", "needs sweep.rates: a list, or auto")
		return
	}
	c.require(len(s.BatchSizes) == 0 || s.Rates == nil, ratesKey, "cannot be given together with sweep.batch_sizes; keep one")
	c.require(len(s.Rates) <= maxPoints, ratesKey, "lists more than the limit of %d rates; shorten it", maxPoints)
	for i, rate := range s.Rates[:min(len(s.Rates), maxPoints)] {
		if !c.origins[item(ratesKey, i)].reported {
			c.number(ratesKey, &rate, leastRate, maxRate)
			c.require(!slices.Contains(s.Rates[:i], rate), ratesKey, "lists %g twice; keep one, and use repeats to measure again", rate)
			c.require(!(rate*s.Duration.Seconds() > maxRequests), "sweep.duration", "makes more than %d requests per point; shorten it", maxRequests)
		}
	}
	c.oneOf("sweep.arrival", s.Arrival, "arrival pattern", arrivals)
	c.require(s.Arrival != "ramp" || len(s.Rates)+len(s.Phases) > 0, ratesKey, "must be a list with ramp arrivals, since a search needs a steady rate")
	if s.Arrival == "gamma" {
		c.number("sweep.burstiness", &s.Burstiness, 0.01, 1000)
	} else {
		c.require(s.Burstiness == 0, "sweep.burstiness", "is only for gamma arrivals")
	}
}

func (c checker) limits() {
	s := c.Sweep
	if len(s.Limits) == 0 || s.SLO != 0 {
		c.positiveTime("sweep.slo", s.SLO)
	}
	canHaveLimit := func(m results.Metric) bool { return m.Timing != nil && m.Name != results.MeanLatency }
	for _, name := range slices.Sorted(maps.Keys(s.Limits)) {
		path := join("sweep.limits", name)
		switch metric, err := results.FindMetric(name, canHaveLimit); {
		case c.problems.full():
			return
		case metric.Name == results.MeanLatency:
			c.fail(path, "cannot hold %s; set sweep.slo", name)
		case metric.Name == results.TokensPerUser:
			c.fail(path, "is 1 / tpot_mean, so limit that: for 20 tokens a second, set tpot_mean to 50ms")
		case err != nil && metric.Source != 0:
			c.fail(path, "only latency, TTFT, TPOT and ITL can have a limit; to bound %s, use a requirement (gate.require)", name)
		case err != nil:
			c.fail(path, "%v", err)
		case c.knownClass(path, metric):
			c.positiveTime(path, s.Limits[name])
			c.require(c.streams(metric.Class) || !metric.Timing.Streamed, path, "needs streamed replies, without which %s cannot be measured", name)
		}
	}
}
