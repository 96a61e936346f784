package gpu

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/predict/workspace"
)

// Demand says how a model is served. A zero count means one.
type Demand struct {
	// Quantization is a mode such as "fp8" or "int4"; empty is 16 bits. A
	// checkpoint that is already quantized keeps its own.
	Quantization string
	// WeightBytes is the size of the weights as served, or zero to estimate it.
	WeightBytes int64
	// Cards serve the model together, by tensor parallelism within each of the pipeline's Stages.
	Cards, Stages int
	// ExpertParallel gives each card whole experts.
	ExpertParallel bool
	// BatchSize is the most requests in flight. Each makes BestOf replies.
	BatchSize, BestOf         int
	InputTokens, OutputTokens int
	// SeparatePrompts gives each reply its own copy of the prompt's cache, as
	// in an engine whose prefix cache is off.
	SeparatePrompts bool
	// MemoryFraction is the engine's share of each card; zero means 0.9.
	MemoryFraction float64
	// WorkspaceOutside says that activations do not come out of that share.
	WorkspaceOutside bool
	// Sequences and StepTokens are the most that the engine is set up to take in a step, which sizes
	// its workspace. Zero means vLLM's default for the card.
	Sequences, StepTokens int
	// Lenient lets a model fit that would with half the least workspace, so that the estimate's error refuses none.
	Lenient bool
	// KVBytes is the size of one cached value; zero means 2. A checkpoint with a cache of 8 bits keeps that.
	KVBytes int
	// StateSlots is how many copies of linear attention's state the engine reserves for each reply.
	StateSlots int
	// StateShare, if set, is the fixed part of the cache's memory that holds those states.
	StateShare float64
}

// sharing is how many cards share each layer.
func (d Demand) sharing() int { return max(d.Cards/max(d.Stages, 1), 1) }

// Fit is an estimate. Its sizes are sums over the cards.
type Fit struct {
	// Fits reports whether the model can be split over the cards, and its weights and one request fit.
	Fits bool
	// UsableBytes is the engine's share of the memory, less its workspace.
	WeightBytes, KVBytesPerRequest, UsableBytes int64
	// LargestBatch is how many requests of full length the cache holds at once.
	LargestBatch int
	// KVTokens is how many tokens of such requests it holds. Under a sliding window or with linear attention, longer requests raise it.
	KVTokens int64
	// Notes are what to know before reading the figures of such a run.
	Notes []string
	// Problem says why the model does not fit, and what would.
	Problem string
}

// workspaceBytes is what each card needs besides weights and cache.
func (m Model) workspaceBytes(card Card, d Demand) size {
	if d.WorkspaceOutside {
		return 0
	}
	sequences, tokens := 256, 2048
	if card.MemoryBytes >= 70*gib && card.Capability != "8.0" {
		sequences, tokens = 1024, 8192
	}
	return workspace.Fitted.Bytes(workspace.Step{
		Sequences: size(cmp.Or(max(d.Sequences, 0), sequences)), Tokens: size(cmp.Or(max(d.StepTokens, 0), tokens)),
		Vocabulary: m.head / max(m.hidden, 1), Hidden: m.hidden, Active: m.active, Exchanges: d.sharing() > 1,
	})
}

// Fit compares the model's weights and cache with the memory of the cards.
// If it does not fit, the problem suggests one of the alternatives, or without any a card of the Catalog.
func (m Model) Fit(card Card, d Demand, alternatives ...Card) Fit {
	d.Cards, d.BatchSize, d.BestOf = max(d.Cards, 1), max(d.BatchSize, 1), max(d.BestOf, 1)
	d.InputTokens, d.OutputTokens = max(d.InputTokens, 1), max(d.OutputTokens, 1)
	if d.KVBytes <= 0 {
		d.KVBytes = 2
	}
	if m.narrowCache {
		d.KVBytes = 1
	}
	if !(d.MemoryFraction > 0 && d.MemoryFraction <= 1) {
		d.MemoryFraction = 0.9
	}
	fit := m.estimate(card, d)
	fit.Notes = m.notes(card, d, fit)
	if why := m.unsplit(d); why != "" {
		fit.Problem = why + ": " + m.otherSplits(card, d)
	} else if !fit.Fits {
		fit.Problem = fmt.Sprintf("the weights take %s and one request's cache %s, and %d x %s has %s for them: %s",
			inGiB(fit.WeightBytes), inGiB(fit.KVBytesPerRequest), d.Cards, card.Name, inGiB(fit.UsableBytes), m.remedies(card, d, alternatives))
	}
	return fit
}

func (m Model) estimate(card Card, d Demand) Fit {
	fit := m.beside(m.workspaceBytes(card, d), card, d)
	if fit.Fits || !d.Lenient {
		return fit
	}
	d.Sequences, d.StepTokens = 1, 1
	if fit = m.beside(m.workspaceBytes(card, d)/2, card, d); fit.Fits {
		fit.Notes = []string{"the model leaves the engine so little memory to work in that it may not start"}
	}
	return fit
}

// beside gives what fits next to a workspace of the given bytes on each card.
func (m Model) beside(reserved size, card Card, d Demand) Fit {
	cards, weights := size(d.Cards), size(d.WeightBytes)
	if weights <= 0 {
		weights = m.weightBytes(m.formatOf(d.Quantization))
	}
	usable := max(size(card.MemoryBytes)*d.MemoryFraction-reserved, 0) * cards
	tokens, states := m.requestBytes(d)
	request, free := (tokens+states)*cards, max(usable-weights, 0)
	batch := free / max(request, 1)
	if share := d.StateShare; share > 0 && states > 0 {
		batch = min(batch, free*share/(states*cards), free*(1-share)/max(tokens*cards, 1))
	}
	if m.unsplit(d) != "" {
		batch = 0
	}
	whole := func(bytes size) int64 { return int64(min(bytes, 1<<62)) }
	prompt := size(d.InputTokens)
	if d.SeparatePrompts {
		prompt *= size(d.BestOf)
	}
	return Fit{
		Fits: batch >= 1, LargestBatch: int(min(batch, math.MaxInt32)), KVTokens: whole(batch * (prompt + size(d.BestOf)*size(d.OutputTokens))),
		WeightBytes: whole(weights), KVBytesPerRequest: whole(request), UsableBytes: whole(usable),
	}
}

func (m Model) notes(card Card, d Demand, fit Fit) []string {
	notes := fit.Notes
	stored := m.formatOf(d.Quantization)
	if note := stored.note(card); note != "" {
		notes = append(notes, note)
	}
	if stored.bits == 0 && d.WeightBytes <= 0 {
		notes = append(notes, fmt.Sprintf("the size of %.64q weights is not known: 4 bits are assumed, and more may not fit", stored.name))
	}
	if fit.Fits && d.BatchSize > fit.LargestBatch {
		outcome := "the others wait or are preempted"
		if m.HasLinearAttention() && d.StateSlots > 1 {
			outcome += fmt.Sprintf(", since SGLang keeps %d states of linear attention for each reply and lowers its cap to what those allow", d.StateSlots)
		} else if m.HasLinearAttention() && d.StateSlots == 0 {
			outcome += ", and vLLM may refuse to start with so many sequences of linear attention"
		}
		notes = append(notes, fmt.Sprintf("the cache holds about %d requests and the largest batch is %d, so %s: lower the batch size to avoid it",
			fit.LargestBatch, d.BatchSize, outcome))
	}
	if tokens := size(d.InputTokens) + size(d.OutputTokens); m.context > 0 && tokens > m.context {
		notes = append(notes, fmt.Sprintf("a request has %.0f tokens and the model's context is %.0f: lower the token counts", tokens, m.context))
	}
	return notes
}

// remedies names the mildest change of each kind that makes the model fit.
func (m Model) remedies(card Card, d Demand, alternatives []Card) string {
	var found []string
	if m.own == nil {
		for _, mode := range []string{"fp8", "int4"} {
			smaller := d
			smaller.Quantization, smaller.WeightBytes = mode, 0
			if m.formatOf(mode).bits < m.formatOf(d.Quantization).bits && m.estimate(card, smaller).Fits {
				found = append(found, "with quantize mode "+mode)
				break
			}
		}
	}
	for _, count := range []int{2, 4, 8} {
		wider := d
		wider.Cards = count
		if count > d.Cards && m.estimate(card, wider).Fits {
			found = append(found, fmt.Sprintf("on %d x %s", count, card.Name))
			break
		}
	}
	others := slices.Clone(alternatives)
	if len(others) == 0 {
		others = Catalog()
	}
	others = slices.DeleteFunc(others, func(other Card) bool { return !m.estimate(other, d).Fits })
	slices.SortStableFunc(others, func(a, b Card) int { return cmp.Compare((a.MemoryBytes+gib/2)/gib, (b.MemoryBytes+gib/2)/gib) })
	for _, other := range others[:min(len(others), 2)] {
		found = append(found, fmt.Sprintf("on %d x %s", d.Cards, other.Name))
	}
	if fit := m.estimate(card, d); fit.WeightBytes < fit.UsableBytes {
		found = append(found, "with fewer tokens or a lower best_of")
	}
	if len(found) == 0 {
		return "no single change of mode, GPU or count up to 8 makes it fit"
	}
	return "it would fit " + strings.Join(found, ", or ")
}

func inGiB(bytes int64) string {
	if bytes < gib {
		return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/gib)
}
