package results

import (
	"cmp"
	"fmt"
	"math"

	"github.com/servebench/servebench/internal/engine"
)

const (
	// A queue counts when it is this share of the running sequences, and half a request long.
	queueShare = 0.25
	// Preemptions count from this share of a point's sequences.
	preemptedShare = 0.02
	// With one more request the KV cache is full past cacheFull and has room under cacheRoomy. Between them, nothing is claimed.
	cacheFull, cacheRoomy = 0.95, 0.9
	// A batch is held at a cap when its mean is this share of its largest.
	pinnedShare = 0.85
	// leastStepTokens is the smallest default of the engines' limits on tokens in a step.
	leastStepTokens = 2048
)

func (r *Record) queued(s *ServerUsage) bool {
	return s != nil && positive(s.RunningMean, s.WaitingMean) && *s.WaitingMean >= max(queueShare**s.RunningMean, r.choices()/2)
}

// runningEach is the mean batch of one replica.
func (s *ServerUsage) runningEach() float64 { return *s.RunningMean / float64(max(s.Replicas, 1)) }

// cachePerRequest is the share of a replica's KV cache that a running request holds.
func (r *Record) cachePerRequest(s *ServerUsage) float64 {
	return *s.KVUseMean / max(s.runningEach()/r.choices(), 1)
}

func (r *Record) inFlightCap(p *Point) []Diagnosis {
	if !positive(p.QueuedMean, p.LatencyMean) || *p.QueuedMean < queueShare**p.LatencyMean {
		return nil
	}
	return diagnosis(CauseInFlightCap, "Requests wait under bench's own cap",
		"These figures are for the server behind that cap. To see what it serves alone, raise --max-in-flight (sweep.max_in_flight) or leave it out.",
		"%s requests waited %s on average to be sent, of a mean latency of %s.", p.opening(), secondsText(*p.QueuedMean), secondsText(*p.LatencyMean))
}

func (r *Record) kvPressure(p *Point) []Diagnosis {
	s := p.Server
	if s == nil {
		return nil
	}
	words := r.engine().Advice()
	const title = "The KV cache is full"
	advice := fmt.Sprintf("To hold more requests, %s, quantize the weights, or add a GPU. Raising %s will not help.%s",
		words.MoreCache, words.Sequences, r.inSimulator("kv_tokens"))
	switch {
	case positive(s.Preemptions) && *s.Preemptions >= max(2, preemptedShare*float64(p.Requests)):
		peak := ""
		if s.KVUseMax != nil {
			peak = fmt.Sprintf(" The cache was up to %.0f%% full.", *s.KVUseMax*100)
		}
		return diagnosis(CauseKVPressure, title, advice,
			"%s the server preempted running requests %.0f times while %d were measured, and had to compute their cache again.%s",
			p.opening(), *s.Preemptions, p.Requests, peak)
	case r.queued(s) && s.KVUseMean != nil && *s.KVUseMean+r.cachePerRequest(s) >= cacheFull:
		return diagnosis(CauseKVPressure, title, advice,
			"%s, %.1f sequences waited and %.1f ran, on average. The KV cache was %.0f%% full, and a request takes about %.0f%% of it.",
			p.opening(), *s.WaitingMean, *s.RunningMean, *s.KVUseMean*100, r.cachePerRequest(s)*100)
	}
	return nil
}

func (r *Record) sequenceCap(p *Point) []Diagnosis {
	s := p.Server
	if !r.queued(s) || !positive(s.RunningMax) || s.runningEach() < pinnedShare**s.RunningMax || positive(s.Preemptions) {
		return nil
	}
	room := ""
	switch {
	case engine.Named(s.Engine).QueuesOnlyForSlots || r.Simulated && s.KVUseMean == nil:
		// The simulator with fixed timings also queues a request only for want of a slot.
	case s.KVUseMean == nil || s.KVUseMax == nil || *s.KVUseMax+r.cachePerRequest(s) > cacheRoomy || !r.onlyCapExplains(p):
		return nil
	default:
		room = fmt.Sprintf(" The KV cache was at most %.0f%% full.", math.Ceil(*s.KVUseMax*100))
	}
	each, choices := "", ""
	if s.Replicas > 1 {
		each = " on a replica"
	}
	if r.choices() > 1 {
		choices = fmt.Sprintf(" With best_of %.0f, each request takes that many sequences.", r.choices())
	}
	wanted := fmt.Sprintf("above %.0f", *s.RunningMax)
	if needed := p.Load() * r.choices() / float64(max(s.Replicas, 1)); p.BatchSize > 0 && !p.Sessions && needed > *s.RunningMax {
		wanted = fmt.Sprintf("to %.0f or more", needed)
	}
	advice := fmt.Sprintf("Raise %s %s.%s%s", r.engine().Advice().Sequences, wanted, choices, r.inSimulator("max_sequences"))
	if kept := r.Environment.MaxSequences; kept > 0 && float64(kept) < r.serverSetting(r.engine().Advice().Sequences) {
		advice = fmt.Sprintf("The server lowered its cap to %d for lack of memory: raise --mem-fraction-static, or for linear attention --mamba-full-memory-ratio.%s", kept, choices)
	}
	return diagnosis(CauseSequenceCap, "Requests queue at the sequence cap", advice,
		"%s, %.1f sequences waited on average, yet the server never ran more than %.0f at once%s.%s",
		p.opening(), *s.WaitingMean, *s.RunningMax, each, room)
}

// onlyCapExplains rules out a queue for prefill: steps that are full of prompt tokens also hold the batch steady.
func (r *Record) onlyCapExplains(p *Point) bool {
	words := r.engine().Advice()
	if limit := cmp.Or(float64(r.Environment.MaxSequences), r.serverSetting(words.Sequences)); limit > 0 {
		return *p.Server.RunningMax+r.choices() > limit
	}
	if !positive(p.InputTokensMean, p.OutputTokensMean) {
		return false
	}
	// A sequence stays for a step for each of its tokens, and its successor brings a prompt.
	promptTokensPerStep := p.Server.runningEach() * *p.InputTokensMean / (*p.OutputTokensMean / r.choices())
	return promptTokensPerStep < 0.6*cmp.Or(r.serverSetting(words.StepTokens), leastStepTokens)
}
