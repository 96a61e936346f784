package predict

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/predict/cost"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
)

// Sweep is a measured run, with what its record may not say of it.
type Sweep struct {
	Record *results.Record
	// Model is where its config.json is, as a scenario names a model.
	Model, Card, Format string
	Count               int
}

// calibration is the constants after a sweep, with what that sweep was.
type calibration struct {
	name       string
	constants  *cost.Constants
	layout     *gpu.Model
	deployment cost.Deployment
	engine     string
	seen       []cost.Observation
	// flaws are those of the sweep itself, and what had to be assumed of it.
	flaws              []cost.Doubt
	simulated, sawTTFT bool
}

func (w *Sweep) calibrate(ctx context.Context, asked []*setUp, log *slog.Logger) (*calibration, error) {
	r := w.Record
	c := &calibration{name: r.SubmissionID, simulated: r.Simulated, engine: r.Setup.Engine}
	err := checkSweep(r)
	if err == nil {
		c.layout, err = w.layout(ctx, asked, log)
	}
	if err == nil {
		err = c.observe(w, asked)
	}
	if err != nil {
		return nil, failure.Input("--calibrate: %w", err)
	}
	c.constants = fitted.Constants.Calibrated(&c.deployment, c.seen)
	worst := 0.0
	for _, seen := range c.seen {
		worst = max(worst, math.Abs(math.Log(c.constants.Steady(&c.deployment, seen.Load).Latency/seen.Latency)))
	}
	if worst > nearSweep {
		c.flaw(worst, "even refitted, the model misses a latency of %s by a factor of %.2f", c.name, math.Exp(worst))
	}
	if len(c.seen) < 3 {
		c.flaw(0.1, "%s has fewer than three valid points", c.name)
	}
	if r.Simulated {
		c.flaw(fitted.SparseError, "%s is simulated, and says nothing of real cards", c.name)
	}
	return c, nil
}

func (c *calibration) flaw(size float64, format string, args ...any) {
	c.flaws = append(c.flaws, cost.Doubt{Error: size, Reason: fmt.Sprintf(format, args...)})
}

// checkSweep names what a run's times hold that the constants must not absorb.
func checkSweep(r *results.Record) error {
	w := r.Workload
	for _, part := range []struct {
		present bool
		name    string
	}{
		{len(r.Mix) > 0, "a mix of classes"},
		{w.Inputs > 0, "embeddings or reranking"},
		{r.Load["workload.images"] != "", "images"},
		{w.Turns > 1 || w.Sessions > 0, "conversations"},
		{w.SharedPrefix > 0 || w.ReusePrompts || r.WarmCacheWarning() != "", "cached prompts"},
		{r.Load["workload.trace"] != "", "a trace"},
		{r.Overall != nil, "phases"},
		{r.Load["sweep.cancel"] != "", "clients that hang up"},
		{r.Setup.Replicas > 1, "several replicas"},
		{r.Setup.Engine == "llamacpp", "llama.cpp"},
	} {
		if part.present {
			return fmt.Errorf("%s measured %s, which the model does not price; give a sweep of plain requests on one server", r.SubmissionID, part.name)
		}
	}
	return r.CheckMeasured("calibrate another")
}

func (w *Sweep) layout(ctx context.Context, asked []*setUp, log *slog.Logger) (*gpu.Model, error) {
	if w.Model != "" {
		model, err := weights.Outline(ctx, w.Model, "", log)
		return model.Layout, err
	}
	for _, s := range asked {
		if plainName(s.plan.Scenario.Model) == plainName(w.Record.ModelRepo) {
			return s.model.Layout, nil
		}
	}
	return nil, fmt.Errorf("%s measured the model %.200q, and the question is about %s; give --calibrate-model with the Hub repo or folder of the one that it measured, even if they are the same",
		w.Record.SubmissionID, w.Record.ModelRepo, asked[0].plan.ModelName())
}

// plainName is a model's name without its owner, whether that is written org/name or org--name.
func plainName(model string) string {
	name := path.Base(strings.ReplaceAll(strings.TrimSuffix(filepath.ToSlash(model), "/config.json"), "--", "/"))
	return strings.ToLower(strings.TrimSuffix(name, ".json"))
}

// shared is the value that all set-ups have, or else the zero value.
func shared[T comparable](asked []*setUp, of func(*setUp) T) (value T) {
	if slices.ContainsFunc(asked, func(s *setUp) bool { return of(s) != of(asked[0]) }) {
		return value
	}
	return of(asked[0])
}

// cards prefers what the user says of the run, then its record, and then a question about only one card and count.
func (c *calibration) cards(w *Sweep, asked []*setUp) (gpu.Card, int, error) {
	name, count := w.Record.Setup.GPU, w.Record.Setup.Cards
	for counted, n := range w.Record.GPUCounts {
		if len(w.Record.GPUCounts) == 1 {
			name, count = cmp.Or(name, counted), n
		}
	}
	if w.Card != "" {
		name, count = w.Card, cmp.Or(w.Count, count, 1)
	}
	if name == "" || count == 0 {
		name = cmp.Or(name, shared(asked, func(s *setUp) string { return s.deployment.Card.Name }))
		count = cmp.Or(count, shared(asked, func(s *setUp) int { return s.deployment.Cards }))
		if name == "" || count == 0 {
			return gpu.Card{}, 0, fmt.Errorf("%s does not say which GPUs served it; give them, as in --calibrate-gpu h100:2", c.name)
		}
		c.flaw(assumed, "%s does not name its GPUs, so %d x %s is assumed; --calibrate-gpu names others", c.name, count, name)
	}
	card, err := findCard(name)
	return card, count, err
}

func (c *calibration) observe(w *Sweep, asked []*setUp) error {
	r := w.Record
	card, count, err := c.cards(w, asked)
	if err != nil {
		return err
	}
	spec := engine.Spec{Engine: "vllm", Args: r.Environment.ServerCommand, Card: card, GPUCount: count, BestOf: r.BestOf}
	if slices.Contains(Engines, r.Setup.Engine) {
		spec.Engine = r.Setup.Engine
	}
	// An attached server's arguments are not known, and are likeliest to be the question's.
	if len(spec.Args) == 0 && !r.Simulated && shared(asked, func(s *setUp) float64 { return s.deployment.KVBytes }) == 1 {
		spec.Args = []string{"--kv-cache-dtype", "fp8"}
		c.flaw(assumed, "%s does not name its KV cache's type, so fp8 is assumed, as in the question", c.name)
	}
	demand, schedule := engine.Demand(spec), engine.ScheduleOf(spec)
	if slices.ContainsFunc(schedule.Others, otherWork.MatchString) || demand.Stages > 1 || demand.Cards != count {
		return fmt.Errorf("the server of %s speculated, offloaded or was split in a way that the model does not price", c.name)
	}
	demand.Quantization = cmp.Or(w.Format, demand.Quantization, r.Setup.Quantization)
	if demand.Quantization == "" && c.layout.Shape("").Format == "none" {
		demand.Quantization = cmp.Or(shared(asked, func(s *setUp) string { return s.deployment.Shape.Format }), "none")
		c.flaw(assumed, "%s does not name its weights' format, so %s is assumed; --calibrate-quantize names another", c.name, demand.Quantization)
	}
	c.deployment = cost.Deployment{Shape: c.layout.Shape(demand.Quantization), Card: card, Cards: count, KVBytes: float64(demand.KVBytes)}
	if format := c.deployment.Shape.Format; !sizedFormat.MatchString(format) {
		return fmt.Errorf("the format %.64q of %s cannot be priced", format, c.name)
	}
	demand.InputTokens, demand.OutputTokens, demand.Lenient = 1, 1, true
	demand.Sequences, demand.StepTokens = int(schedule.Sequences), int(schedule.StepTokens)
	if fit := c.layout.Fit(card, demand); !fit.Fits {
		return fmt.Errorf("%s cannot have run on %d x %s in the format %s (%s); correct it with --calibrate-gpu or --calibrate-quantize",
			c.name, count, card.Name, c.deployment.Shape.Format, fit.Problem)
	}
	// Other tools start their workers together, which moves time from TPOT into TTFT.
	staggered := len(r.Rates) > 0 || r.Imported == nil && r.Load["sweep.start"] != "together"
	for _, point := range r.Points() {
		if seen, usable := observation(r, &point, staggered); usable {
			seen.Load.StepTokens = schedule.StepTokens
			seen.Load.Running = running(c.layout, card, demand, seen.Load, cmp.Or(schedule.Sequences, float64(r.Environment.MaxSequences)))
			c.seen, c.sawTTFT = append(c.seen, seen), c.sawTTFT || seen.TTFT > 0
		}
	}
	if len(c.seen) == 0 {
		return fmt.Errorf("%s has no valid point with a mean latency and token counts; give a run with a sweep", c.name)
	}
	return nil
}

func observation(r *results.Record, p *results.Point, staggered bool) (seen cost.Observation, usable bool) {
	value := func(figure *float64) float64 { return *cmp.Or(figure, new(0.0)) }
	replies := float64(max(r.BestOf, 1))
	seen.Latency, seen.TPOT = value(p.LatencyMean)-value(p.RankingMean), value(p.TPOTMean)
	seen.Load = cost.Load{
		Requests: float64(p.BatchSize) * (1 - value(p.RankingShare)), BestOf: replies,
		Input: cmp.Or(value(p.InputTokensMean), float64(r.MaxInputTokens)), Output: cmp.Or(value(p.OutputTokensMean)/replies, float64(r.MaxOutputTokens)),
	}
	if p.Rate > 0 {
		seen.Load.Requests = found(cmp.Or(value(p.Throughput), p.Rate)*seen.Latency, p.Arrival)
	}
	if staggered || p.BatchSize == 1 {
		seen.TTFT = value(p.TTFTMean)
	}
	usable = p.Valid && !p.Overloaded && seen.Latency > 0 && seen.Load.Requests > 0 && seen.Load.Input > 0 && seen.Load.Output > 0
	seen.Load.Requests = max(seen.Load.Requests, 1)
	return seen, usable
}

// nearSweep is the logarithm of the factor that the range has at the sweep itself, and assumed what each thing that it does not say adds.
const nearSweep, assumed = 0.08, 0.03

// doubts leaves out those that the sweep has settled, by sharing them.
func (c *calibration) doubts(s *setUp, l cost.Load) []cost.Doubt {
	settled := fitted.Doubts(&c.deployment, c.seen[len(c.seen)-1].Load)
	return append(slices.DeleteFunc(fitted.Doubts(&s.deployment, l), func(d cost.Doubt) bool { return slices.Contains(settled, d) }), c.flaws...)
}

// distances says how a question differs from the sweep. The size of that of lengths follows from the measurements, and the others are chosen.
func (c *calibration) distances(s *setUp, l cost.Load) (distances []cost.Doubt) {
	add := func(applies bool, size float64, format string, args ...any) {
		if applies {
			distances = append(distances, cost.Doubt{Error: size, Reason: fmt.Sprintf(format, args...)})
		}
	}
	apart := func(a, b float64) float64 { return math.Abs(math.Log(a / b)) }
	// Lengths within a tenth are the same.
	const sameLength, perLength, perLoad = 0.1, 0.06, 0.08
	asked, own := &s.deployment, &c.deployment
	first, last := c.seen[0].Load, c.seen[len(c.seen)-1].Load
	add(apart(l.Input, last.Input) > sameLength, perLength*apart(l.Input, last.Input), "prompts have %.0f tokens, and the sweep's had %.0f", l.Input, last.Input)
	add(apart(l.Output, last.Output) > sameLength, perLength*apart(l.Output, last.Output), "replies have %.0f tokens, and the sweep's had %.0f", l.Output, last.Output)
	add(l.BestOf != last.BestOf, 0.1, "best_of is %g, and the sweep's was %g", l.BestOf, last.BestOf)
	add(l.Requests > last.Requests, perLoad*apart(l.Requests, last.Requests), "the load is above the sweep's highest, of %.0f requests in flight", last.Requests)
	add(l.Requests < first.Requests, perLoad*apart(l.Requests, first.Requests), "the load is below the sweep's lowest, of %.0f requests in flight", first.Requests)
	add(asked.KVBytes != own.KVBytes, 0.08, "the KV cache has %g bits, and the sweep's had %g", 8*asked.KVBytes, 8*own.KVBytes)

	// What the sweep taught may not carry over to another server, so the range grows with how far it moved the figure.
	moved := apart(c.constants.Steady(asked, l).Latency, fitted.Constants.Steady(asked, l).Latency)
	near, far := math.Hypot(0.12, moved/2), math.Hypot(fitted.DenseError, moved)
	if asked.Shape.Experts > 0 {
		far = math.Hypot(fitted.SparseError, moved)
	}
	engine := s.plan.Scenario.Deploy.Engine
	add(c.engine != "" && c.engine != engine, near, "the engine is %s, and the sweep's was %s", engine, c.engine)
	add(asked.Cards != own.Cards, near, "the GPU count is not the sweep's %d", own.Cards)
	add(asked.Shape.Format != own.Shape.Format, near, "the format is not the sweep's %s", own.Shape.Format)
	add(asked.Card.Name != own.Card.Name, far, "the GPU is not the sweep's %s", own.Card.Name)
	add(!sameLayers(s.model.Layout, c.layout), far, "the model is not the sweep's")
	return distances
}

// sameLayers holds for a model and its quantized copy.
func sameLayers(a, b *gpu.Model) bool {
	return a.Parameters() == b.Parameters() && reflect.DeepEqual(a.Shape("").Attention, b.Shape("").Attention)
}
