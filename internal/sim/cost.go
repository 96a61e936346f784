package sim

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/predict/cost"
)

// pageConstants are the cost model's, refitted by internal/dev/fit to each card that the Chaiverse submission pages show.
//
//go:embed pages.json
var pageConstants []byte

// constantsFor gives a card with a page the platform's own engine, and any other a current open one.
func constantsFor(card string) *cost.Constants {
	var byCard map[string]*cost.Constants
	if err := json.Unmarshal(pageConstants, &byCard); err != nil {
		panic(err) // the file is part of the program
	}
	shared := cost.Fitted().Constants
	return cmp.Or(byCard[card], &shared)
}

// usableMemory is the engine's share of a card.
const usableMemory = 0.9

// costs prices the work of one model on one set of cards.
type costs struct {
	constants  *cost.Constants
	deployment *cost.Deployment
	kvCapacity int
}

func newCosts(config Config, constants *cost.Constants) (costs, error) {
	mode := strings.ToLower(cmp.Or(config.Quantization, "none"))
	if known := gpu.Formats(); !slices.Contains(known, mode) {
		return costs{}, failure.Input("the simulator does not know quantization %q: use one of %s", config.Quantization, strings.Join(known, ", "))
	}
	model := gpu.TypicalModel(config.Parameters)
	if config.Layout != nil {
		model = *config.Layout
	}
	// The scheduler counts tokens, so a window or a state is spread over a request of a usual length.
	fit := model.Fit(config.Card, gpu.Demand{
		Quantization: mode, Cards: config.CardCount, MemoryFraction: usableMemory, InputTokens: prefillBudget, StepTokens: prefillBudget, Lenient: true,
	})
	if fit.KVTokens < 1 {
		return costs{}, failure.Input("the model does not fit %d x %s: %s", config.CardCount, config.Card.Name, fit.Problem)
	}
	capacity := int(min(fit.KVTokens, math.MaxInt32))
	if config.KVTokens > 0 {
		capacity = min(capacity, config.KVTokens)
	}
	return costs{constants, &cost.Deployment{Shape: model.Shape(mode), Card: config.Card, Cards: config.CardCount, KVBytes: 2}, capacity}, nil
}
