package engine

import (
	"slices"
	"strconv"
)

// Setting is one thing that bench tune varies, unless a scenario names its own.
type Setting struct {
	// Name is a flag, or a scenario's key.
	Name string
	// Values are in rising order of whatever the setting gives more of.
	Values []string
	// Default is what the engine takes without the flag, where that is known.
	Default string
	// Lossy says that it changes the replies.
	Lossy bool
	// OnlyIfUnset leaves the user's own value alone, which may protect something else on the machine.
	OnlyIfUnset bool
	// OnlyToGenerate leaves it out for embeddings and reranking.
	OnlyToGenerate bool
	// Relieves names the causes of a diagnosis against which a higher value should help.
	Relieves []string
}

// Room is what a default space is sized by.
type Room struct {
	// BatchSize is the sweep's largest.
	BatchSize, BestOf int
	// Cores are those of the server's machine; zero if unknown.
	Cores int
}

// Space is the engine's default space; empty if it has none.
func (e Engine) Space(room Room) []Setting {
	if e.space == nil {
		return nil
	}
	return e.space(room)
}

// SimulatorSpace stands in where no engine runs.
func SimulatorSpace(room Room) []Setting {
	return []Setting{weightFormats("none", "fp8", "int4"), room.sequenceCaps("deploy.sim.max_sequences")}
}

func weightFormats(modes ...string) Setting {
	return Setting{Name: "quantize.mode", Values: modes, Lossy: true, Relieves: []string{"decode_bound", "prefill_and_decode", "kv_pressure"}}
}

// sequenceCaps end at the largest batch, beyond which a cap changes nothing.
func (r Room) sequenceCaps(name string) Setting {
	return Setting{Name: name, Values: counts(max(r.BatchSize/4, 1)*r.BestOf, max(r.BatchSize/2, 1)*r.BestOf, r.BatchSize*r.BestOf), Relieves: []string{"sequence_cap", "queueing"}}
}

// counts takes rising numbers, and leaves out zeros and repeats.
func counts(numbers ...int) (values []string) {
	for _, n := range slices.Compact(numbers) {
		if n > 0 {
			values = append(values, strconv.Itoa(n))
		}
	}
	return values
}
