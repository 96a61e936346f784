package results

import "fmt"

const (
	// The cache is warm when it holds this share of the prompts beyond what the workload shares.
	warmShare = 0.25
	// Prefill is repeated when a request computes this many prompts, and each further choice this share of one.
	repeatedPrompts, repeatedShare = 1.5, 0.2
)

// lookUps is how often a request's prompt is looked up in the prefix cache.
func (r *Record) lookUps() float64 {
	if r.choices() > 1 && r.engine().PromptBeforeChoices {
		return r.choices() + 1
	}
	return r.choices()
}

// computedPrompts is how many times over the server computed a request's prompt, with the hit rate that says so.
func (r *Record) computedPrompts(p *Point) (times, hitRate float64, known bool) {
	rate := p.CacheHitRate
	// A reply's usage speaks for one of its choices, and that one may always find its own prompt.
	if rate == nil || r.choices() > 1 && (r.engine().PromptBeforeChoices || p.Server != nil && p.Server.PrefixHitRate != nil) {
		if p.Server == nil || p.Server.PrefixHitRate == nil {
			return 0, 0, false
		}
		rate = p.Server.PrefixHitRate
	}
	return (1 - *rate) * r.lookUps(), *rate, true
}

func (r *Record) warmCache(p *Point) []Diagnosis {
	computed, rate, known := r.computedPrompts(p)
	// Conversations and traces repeat by design.
	if !known || r.Workload.Turns > 1 || p.Sessions || p.Arrival == "trace" {
		return nil
	}
	intended := 0.0
	if positive(p.InputTokensMean) {
		intended = float64(r.Workload.SharedPrefix) / *p.InputTokensMean
	}
	if 1-computed <= intended+warmShare {
		return nil
	}
	advice := "Unless real traffic repeats as much, " + r.engine().Advice().CacheOff + ", or use longer prompts."
	if r.Workload.ReusePrompts {
		advice = "Unless real traffic repeats as much, leave out --reuse-prompts (workload.reuse_prompts), or " + r.engine().Advice().CacheOff + "."
	}
	shared := ""
	if intended > 0 {
		shared = fmt.Sprintf(" The shared prefix explains %.0f%%.", intended*100)
	}
	return diagnosis(CauseWarmCache, "A warm prefix cache inflates the results", advice+r.inSimulator("prefix_cache"),
		"%s the server found %.0f%% of the prompts' tokens in its cache, and skipped their prefill.%s", p.opening(), rate*100, shared)
}

// repeatedPrefill finds choices that do not share their prompt. The simulator shares it without a cache.
func (r *Record) repeatedPrefill(p *Point) []Diagnosis {
	s := p.Server
	if r.choices() == 1 || s == nil || r.Simulated {
		return nil
	}
	const title = "Each choice computes the prompt again"
	if s.PrefixBlock != nil && *s.PrefixBlock == 0 {
		return diagnosis(CauseRepeatedPrefill, title, "To share a prompt among its choices, "+r.engine().Advice().CacheOn+".",
			"The server's prefix cache is off, so with best_of %.0f it computed each prompt that many times.", r.choices())
	}
	computed, rate, _ := r.computedPrompts(p)
	if s.PrefixHitRate == nil || computed < max(repeatedPrompts, 1+repeatedShare*(r.choices()-1)) {
		return nil
	}
	blocks := ""
	if s.PrefixBlock != nil && positive(p.InputTokensMean) {
		blocks = fmt.Sprintf(" It shares only whole blocks of %.0f tokens, and a prompt has %.0f.", *s.PrefixBlock, *p.InputTokensMean)
	}
	return diagnosis(CauseRepeatedPrefill, title, "To share more of a prompt, "+r.engine().Advice().SmallerBlocks+".",
		"%s, with best_of %.0f, the server found %.0f%% of the prompts' tokens in its cache, so it computed each prompt %.1f times.%s",
		p.opening(), r.choices(), rate*100, computed, blocks)
}
