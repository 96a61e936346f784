// Package predict turns a scenario and a model's config.json into records of what its cards would serve, each figure with its range.
// Package cost has the arithmetic.
package predict

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Question says which set-ups to predict. What is given here replaces the scenario's own.
type Question struct {
	Scenario *scenarios.Scenario
	// Cards are by default the scenario's, or all. Counts are by default the scenario's for that card, or 1, 2, 4 and 8.
	Cards  []string
	Counts []int
	// Formats are modes of quantization. With AnyFormat and none of them, 16 bits and fp8 are both tried.
	Formats   []string
	AnyFormat bool
	Engine    string
	// KVCache is the type of the KV cache, as the engines name it.
	KVCache string
	// Prices are those of one card for an hour, by its name.
	Prices map[string]float64
	// Sweep, if set, is a measurement to refit the constants on.
	Sweep *Sweep

	// Version and Command go into the records.
	Version string
	Command []string
	Log     *slog.Logger
}

// Candidate is one card, count and format.
type Candidate struct {
	Record results.Record
	// Scenario is the run that would measure it.
	Scenario *scenarios.Scenario
}

// All predicts each set-up of the question. One that does not fit gets a record that says why.
func All(ctx context.Context, q Question) ([]Candidate, error) {
	setUps, err := q.setUps(ctx)
	if err != nil {
		return nil, err
	}
	var refit *calibration
	if q.Sweep != nil {
		if refit, err = q.Sweep.calibrate(ctx, setUps, q.Log); err != nil {
			return nil, err
		}
	}
	candidates := make([]Candidate, len(setUps))
	for i, s := range setUps {
		s.calibration = refit
		record := s.plan.Record(q.Version, q.Command, secret.NewSet(secret.OwnKeys()...))
		record.SubmissionID = runfile.SubmissionID(record.ModelRepo, i+1)
		s.describe(&record)
		candidates[i] = Candidate{record, s.toMeasure(&record)}
	}
	return candidates, nil
}

// Covers reports a run that can be predicted, if its model's layout is known.
func Covers(cell *scenarios.Scenario) bool {
	return len(cell.Deploy.GPUs) > 0 && !cell.Sweep.Skip && checkScenario(measurable(cell, "")) == nil
}

// Answer predicts what a planned run would serve within its limits, at any load. It is nil where that cannot be predicted.
func Answer(p plan.Plan, model weights.Model) *results.Record {
	if model.Layout == nil || !Covers(p.Scenario) {
		return nil
	}
	cell := measurable(p.Scenario, "")
	cell.Sweep.BatchSizes, cell.Sweep.Rates = nil, cell.Sweep.Rates[:0:0]
	s, err := newSetUp(cell, model)
	if err != nil {
		return nil
	}
	// The run will cap its server there, even by default.
	if cell.Sweep.OpenLoop() && s.schedule.Sequences == 0 {
		s.load.Running = min(s.load.Running, float64(cell.Sweep.MaxBatchSize))
	}
	record := &results.Record{SLO: &results.SLO{Limit: cell.Sweep.SLO.Seconds(), Limits: s.limits}}
	s.describe(record)
	return record
}

func (q Question) setUps(ctx context.Context) (setUps []*setUp, err error) {
	matrix := *q.Scenario
	if matrix.Deploy.GPUs, err = q.gpus(); err != nil {
		return nil, err
	}
	if err := q.price(matrix.Deploy.GPUs); err != nil {
		return nil, err
	}
	cells, err := matrix.Expand()
	if err != nil {
		return nil, err
	}
	models := map[[2]string]weights.Model{}
	for _, cell := range cells {
		cell = measurable(cell, q.Engine)
		if q.KVCache != "" {
			cell.Deploy.Args = append(slices.Clone(cell.Deploy.Args), "--kv-cache-dtype", kvCacheType(cell.Deploy.Engine, q.KVCache))
		}
		if err := checkScenario(cell); err != nil {
			return nil, err
		}
		source := [2]string{cell.Model, cell.Revision}
		if _, read := models[source]; !read {
			if models[source], err = weights.Outline(ctx, cell.Model, cell.Revision, q.Log); err != nil {
				return nil, err
			}
		}
		for _, mode := range q.modes(cell) {
			cell := new(*cell)
			cell.Quantize.Mode = mode
			s, err := newSetUp(cell, models[source])
			if err != nil {
				return nil, err
			}
			if own := ownFormat(s.model); own != "" && len(q.Formats) > 0 && mode != "none" && familyOf(mode) != own {
				return nil, failure.Input("--quantize %s: %s is already quantized to %s, and is served as it is; name its 16-bit source to compare formats", mode, s.plan.ModelName(), own)
			}
			if !slices.ContainsFunc(setUps, s.repeats) {
				setUps = append(setUps, s)
			}
		}
	}
	return setUps, nil
}

// repeats reports a set-up that differs at most by its variant's name, as when a flag has replaced what the variants set.
func (s *setUp) repeats(other *setUp) bool {
	a, b := s.plan.Scenario, other.plan.Scenario
	return a.Model == b.Model && a.Revision == b.Revision && a.Quantize.Mode == b.Quantize.Mode &&
		reflect.DeepEqual([]any{a.Deploy, a.GenerationParams, a.Workload, a.Sweep}, []any{b.Deploy, b.GenerationParams, b.Workload, b.Sweep})
}

func (q Question) modes(cell *scenarios.Scenario) []string {
	switch {
	case len(q.Formats) > 0:
		return q.Formats
	case q.AnyFormat:
		// Narrower formats would head every ranking, at a cost in quality that no prediction shows.
		return []string{"none", "fp8"}
	}
	return []string{cell.Quantize.Mode}
}

func (q Question) gpus() (gpus []scenarios.GPU, err error) {
	own, names := q.Scenario.Deploy.GPUs, q.Cards
	if len(names) == 0 && len(q.Counts) == 0 && len(own) > 0 {
		return slices.Clone(own), nil
	}
	if len(names) == 0 {
		for _, gpu := range own {
			names = append(names, gpu.Card)
		}
	}
	if len(names) == 0 {
		// The user's own cards need not have the rates that a prediction takes.
		for _, card := range slices.DeleteFunc(cards.Catalog(), lacksRates) {
			names = append(names, card.Name)
		}
	}
	for _, name := range names {
		card, err := findCard(name)
		if err != nil {
			return nil, failure.Input("--gpus: %w", err)
		}
		entries := slices.DeleteFunc(slices.Clone(own), func(gpu scenarios.GPU) bool { return gpu.Card != card.Name })
		if len(entries) > 0 && len(q.Counts) == 0 {
			gpus = append(gpus, entries...)
			continue
		}
		entry, counts := append(entries, scenarios.GPU{Card: card.Name})[0], q.Counts
		if len(counts) == 0 {
			counts = []int{1, 2, 4, 8}
		}
		for _, entry.Count = range counts {
			gpus = append(gpus, entry)
		}
	}
	return gpus, nil
}

func (q Question) price(gpus []scenarios.GPU) error {
	for _, name := range slices.Sorted(maps.Keys(q.Prices)) {
		card, _ := cards.Lookup(name)
		if !slices.ContainsFunc(gpus, func(gpu scenarios.GPU) bool { return gpu.Card == card.Name }) {
			return failure.Input("--price: %.64q is not among the GPUs that are tried; the first is %s", name, gpus[0].Card)
		}
		for i := range gpus {
			if gpus[i].Card == card.Name {
				gpus[i].HourlyPrice = new(q.Prices[name])
			}
		}
	}
	return nil
}

// measurable gives a copy of one run's scenario that starts a real server.
func measurable(cell *scenarios.Scenario, engine string) *scenarios.Scenario {
	cell = new(*cell)
	if target := kind.Of(cell.Deploy.Target); target.Simulated || target.Attached {
		cell.Deploy = scenarios.Deploy{Target: kind.Local, Engine: cmp.Or(cell.Deploy.Engine, "vllm"), GPUs: cell.Deploy.GPUs}
	}
	cell.Deploy.Engine = cmp.Or(engine, cell.Deploy.Engine)
	cell.Sweep.Skip, cell.Score, cell.Gate = false, scenarios.Default().Score, scenarios.Gate{}
	return cell
}

// kvCacheType spells fp8 as the engine does.
func kvCacheType(engine, name string) string {
	if engine == "sglang" && name == "fp8" {
		return "fp8_e4m3"
	}
	return name
}
