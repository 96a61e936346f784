// Package sim owns the simulated inference server: an OpenAI-style HTTP server
// whose timings come from a model of a card, or are fixed, and which fails on demand.
package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
)

const (
	defaultModel       = "simulated"
	defaultMaxModelLen = 32768

	maxContext   = 1 << 20
	maxCardCount = 64
	maxTiming    = time.Hour
	maxWatts     = 100_000
)

// Config describes a simulated server. It needs either fixed timings, or a card
// and the model's size.
type Config struct {
	// Model is the served name; "simulated" if empty.
	Model string
	// Parameters is the model's size; if zero, it is read from Model.
	Parameters int64
	// Layout is the real model's. Without it, the model is a typical dense one of that size.
	Layout *gpu.Model
	// Quantization sets the bytes of a weight; "none" if empty.
	Quantization string
	Card         gpu.Card
	// CardCount is the number of cards that share the model; one if zero.
	CardCount int
	// TTFT and ITL, if either is set, are used in place of the card.
	TTFT, ITL time.Duration
	// Jitter is the relative standard deviation of the time that a request takes
	// once it leaves the queue. It leaves the mean as it is.
	Jitter float64
	Seed   int64
	// MaxSequences caps the choices that run at once; zero means no cap. A request
	// with more choices than this runs alone.
	MaxSequences int
	// MaxModelLen caps prompt plus reply. Zero means 32768, or what the KV cache
	// holds if that is less.
	MaxModelLen int
	// KVTokens shrinks the card's KV cache to this many tokens, to cause preemption.
	KVTokens int
	// PrefixCache spares the prefill of a prompt's beginning that was seen before.
	PrefixCache bool
	// PowerLimit is the most watts that a card may draw, and Cooling the most that it
	// can shed once it is hot. Zero means enough.
	PowerLimit, Cooling float64
	// ColdStart holds every request until this long after the first.
	ColdStart time.Duration
	// Speed runs a card, with its cold start and faults, that many times as fast as the clock; zero means 1.
	Speed float64
	// APIKey, if set, is required as a bearer token on the routes under /v1.
	APIKey string
	// Faults are tried in order; a request suffers the first that picks it.
	Faults []Fault
}

func (c Config) fixedTimings() bool { return c.TTFT > 0 || c.ITL > 0 }

// wall is how long a simulated duration really takes.
func (c Config) wall(d time.Duration) time.Duration {
	return time.Duration(float64(d) / max(c.Speed, 1))
}

// resolved checks the configuration and fills in the defaults that need no card model.
func (c Config) resolved() (Config, error) {
	if err := c.checkRanges(); err != nil {
		return c, err
	}
	c.Model = cmp.Or(c.Model, defaultModel)
	c.Faults = slices.Clone(c.Faults)
	if c.Layout != nil {
		c.Parameters = c.Layout.Parameters()
	} else if c.Parameters == 0 {
		c.Parameters, _ = SizeFromName(c.Model)
	}
	switch {
	case c.fixedTimings():
		c.Card, c.CardCount = gpu.Card{}, 0
	case c.Card.MemoryBytes <= 0 || c.Card.BandwidthGBPerSecond <= 0 || c.Card.BF16TFLOPS <= 0:
		return c, failure.Input("the simulator has nothing to take its timings from: give it a GPU, or a fixed TTFT or ITL")
	case c.Parameters == 0:
		return c, failure.Input("the name %q does not tell the model's size: give the simulator one, such as 24B", c.Model)
	default:
		c.CardCount = cmp.Or(c.CardCount, 1)
	}
	for _, watts := range []float64{c.PowerLimit, c.Cooling} {
		switch least := leastPower * c.Card.Watts; {
		case watts == 0:
		case least == 0:
			return c, failure.Input("a power limit or cooling needs a GPU with a rated power: drop it, or drop TTFT and ITL and name such a GPU")
		case !(watts >= least && watts <= maxWatts):
			return c, failure.Input("the power limit or cooling is %g W: use %g to %d for %s, or 0 for enough", watts, least, maxWatts, c.Card.Name)
		}
	}
	return c, nil
}

func (c Config) checkRanges() error {
	switch {
	case c.Parameters < 0 || c.Parameters > maxParameters:
		return failure.Input("the model's size is %d: use up to 100T parameters, such as 24B", c.Parameters)
	case c.CardCount < 0 || c.CardCount > maxCardCount:
		return failure.Input("the number of GPUs is %d: use 1 to %d", c.CardCount, maxCardCount)
	case min(c.TTFT, c.ITL) < 0 || max(c.TTFT, c.ITL) > maxTiming:
		return failure.Input("TTFT is %s and ITL is %s: keep both between 0 and 1h", c.TTFT, c.ITL)
	case !(c.Jitter >= 0 && c.Jitter <= 1):
		return failure.Input("the jitter is %g: use 0 to 1, such as 0.1 for 10%%", c.Jitter)
	case c.MaxSequences < 0:
		return failure.Input("the cap on sequences is %d: use a positive number, or 0 for none", c.MaxSequences)
	case c.MaxModelLen < 0 || c.MaxModelLen > maxContext:
		return failure.Input("the context length is %d: use 1 to %d tokens", c.MaxModelLen, maxContext)
	case c.KVTokens < 0:
		return failure.Input("the KV cache is %d tokens: use a positive number, or 0 for all that fits", c.KVTokens)
	case c.KVTokens > 0 && c.fixedTimings():
		return failure.Input("fixed timings have no KV cache: drop either its size, or TTFT and ITL")
	case c.PrefixCache && c.fixedTimings():
		return failure.Input("fixed timings have no prefix cache: drop either that, or TTFT and ITL")
	case c.ColdStart < 0 || c.ColdStart > maxTiming:
		return failure.Input("the cold start is %s: keep it between 0 and 1h", c.ColdStart)
	}
	for _, fault := range c.Faults {
		if err := fault.check(); err != nil {
			return failure.Input("fault %q: %w", fault.Kind, err)
		}
	}
	return nil
}
