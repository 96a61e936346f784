package predict

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/predict/cost"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// defaultSequences is vLLM's own cap on a large card. A search ends there, unless the scenario says where.
const defaultSequences = 1024

var fitted = cost.Fitted()

// setUp is one server with its requests, in the cost model's terms.
type setUp struct {
	plan       plan.Plan
	model      weights.Model
	fit        gpu.Fit
	schedule   engine.Schedule
	deployment cost.Deployment
	// load lacks only its Requests.
	load cost.Load
	// limits are those beside the one on mean latency.
	limits results.Limits
	// doubts hold at every load.
	doubts      []cost.Doubt
	calibration *calibration
}

// ownFormat is empty unless the checkpoint is already quantized.
func ownFormat(model weights.Model) string {
	return strings.TrimPrefix(model.Layout.Shape("none").Format, "none")
}

// familyOf names a mode as a shape's Format does.
func familyOf(mode string) string { return strings.TrimSuffix(mode, "-block") }

func newSetUp(cell *scenarios.Scenario, model weights.Model) (*setUp, error) {
	if mode := cell.Quantize.Mode; !slices.Contains(Formats, mode) && (mode == "" || mode != ownFormat(model)) {
		return nil, failure.Input("cannot predict for the format %.64q; give --quantize with any of %s", mode, strings.Join(Formats, ", "))
	}
	if ownFormat(model) != "" {
		cell.Quantize.Mode = "none"
	}
	model.Conversion.Mode = cell.Quantize.Mode
	p, err := plan.Resolve(cell, plan.Given{Unchecked: true})
	if err != nil {
		return nil, err
	}
	card, count := p.Card()
	if _, err := findCard(card.Name); err != nil {
		return nil, failure.Input("%w", err)
	}
	spec, demand, params := p.Serve(model), p.Demand(model), cell.GenerationParams
	if _, err := engine.Invoke(spec, engine.Address{}); err != nil {
		return nil, err
	}
	s := &setUp{plan: p, model: model, schedule: engine.ScheduleOf(spec), limits: results.Limits{}}
	s.deployment = cost.Deployment{Shape: model.Layout.Shape(demand.Quantization), Card: card, Cards: count, KVBytes: float64(demand.KVBytes)}
	if format := s.deployment.Shape.Format; !sizedFormat.MatchString(format) {
		return nil, failure.Input("cannot predict for weights in the format %.64q, whose size is not known; name the model's 16-bit source", format)
	}
	if demand.Stages > 1 || demand.Cards != count {
		return nil, failure.Input("cannot predict pipeline or data parallelism; remove it from deploy.args, and give --wanted-rate to count replicas")
	}
	if i := slices.IndexFunc(s.schedule.Others, otherWork.MatchString); i >= 0 {
		return nil, failure.Input("cannot predict the effect of %.64s; remove it from deploy.args, or measure it with bench run", s.schedule.Others[i])
	}
	// The cache does not depend on the loads that are asked about, and the record itself tells which of them queue.
	demand.BatchSize, demand.Sequences, demand.StepTokens = 1, int(s.schedule.Sequences), int(s.schedule.StepTokens)
	s.fit = model.Layout.Fit(card, demand, cards.Catalog()...)
	if context, tokens := model.Layout.ContextTokens(), demand.InputTokens+demand.OutputTokens; context > 0 && tokens > context {
		return nil, failure.Input("a request has up to %d tokens, and the context of %s is %d; lower --input-tokens or --output-tokens", tokens, p.ModelName(), context)
	}
	s.load = cost.Load{Input: float64(params.MaxInputTokens), Output: float64(params.MaxOutputTokens), BestOf: float64(params.BestOf), StepTokens: s.schedule.StepTokens}
	s.load.Running = min(running(model.Layout, card, demand, s.load, s.schedule.Sequences), s.capOnRequests())
	for figure, limit := range cell.Sweep.Limits {
		s.limits[results.Figure(figure)] = limit.Seconds()
	}
	s.doubts = s.ownDoubts()
	return s, nil
}

// running is the requests that the cache holds when each is half answered, within a cap on sequences if there is one.
func running(layout *gpu.Model, card gpu.Card, demand gpu.Demand, l cost.Load, sequences float64) float64 {
	demand.InputTokens, demand.OutputTokens = int(l.Input), int(l.Output/2)
	held := float64(layout.Fit(card, demand).LargestBatch)
	return max(min(held, math.Floor(cmp.Or(sequences, math.Inf(1))/max(l.BestOf, 1))), 1)
}

// capOnRequests follows the cap that a run gives its server, which binds only an open loop.
func (s *setUp) capOnRequests() float64 {
	sweep := s.plan.Scenario.Sweep
	most := math.Ceil(cmp.Or(s.schedule.Sequences, defaultSequences) / s.load.BestOf)
	switch {
	case !sweep.OpenLoop():
		return max(most, float64(slices.Max(append([]int{s.searchEnd()}, sweep.BatchSizes...))))
	case s.schedule.Sequences == 0:
		most = cmp.Or(float64(s.searchEnd()), most)
	}
	if sweep.MaxInFlight != nil {
		return min(most, float64(*sweep.MaxInFlight))
	}
	return most
}

// searchEnd is zero unless the user has chosen one. The default bounds a run's time, which a prediction need not.
func (s *setUp) searchEnd() int {
	if size := s.plan.Scenario.Sweep.MaxBatchSize; size != scenarios.Default().Sweep.MaxBatchSize || s.plan.Scenario.Gives("sweep.max_batch_size") {
		return size
	}
	return 0
}

// ownDoubts are those that the cost model cannot see. Their sizes are chosen, like its own.
func (s *setUp) ownDoubts() (doubts []cost.Doubt) {
	add := func(applies bool, size float64, reason string) {
		if applies {
			doubts = append(doubts, cost.Doubt{Error: size, Reason: reason})
		}
	}
	cell := s.plan.Scenario
	add(cell.Sweep.OpenLoop(), 0.1, "only closed loops were measured, and rates follow from them by Little's law")
	add(cell.Sweep.Arrival == "gamma" && cell.Sweep.Burstiness < 1, 0.3, "bursts are priced as Poisson arrivals")
	add(max(s.deviation(cell.Workload.InputSpread), s.deviation(cell.Workload.OutputSpread)) > 0.25, 0.1, "lengths that vary widely are priced at their means")
	add(len(s.schedule.Others) > 0, 0.1, fmt.Sprintf("the effect of %.200s is not priced", strings.Join(s.schedule.Others, ", ")))
	add(len(cell.Quantize.Ignore) > 0, 0.1, "the modules of quantize.ignore are priced as if they were quantized")
	add(cell.RewardModel.URL != "", 0.1, "the reward model's time is left out")
	add(cell.Sweep.Start == "together", 0.05, "workers are priced as staggered, and those that start together wait longer for a first token")
	return doubts
}

// describe fills in the prediction, over what the plan says of the run.
func (s *setUp) describe(r *results.Record) {
	d := &s.deployment
	r.Predicted, r.Outcome, r.Status, r.StatusHistory = true, results.OutcomePassed, results.Inactive, nil
	r.ModelRevision, r.ModelNumParameters = s.model.Commit, s.model.Layout.Parameters()
	r.GPUCounts, r.Environment.Client = map[string]int{d.Card.NVMLName: d.Cards}, results.Machine{}
	r.Setup.Target, r.Setup.URL, r.Setup.Search = "", "", false
	if familyOf(r.Setup.Quantization) != d.Shape.Format {
		r.Setup.Quantization = d.Shape.Format
	}
	r.Prediction = &results.Prediction{Fits: s.fit.Fits, Problem: s.fit.Problem, WeightBytes: s.fit.WeightBytes, KVTokens: s.fit.KVTokens, LargestBatch: s.fit.LargestBatch}
	if s.calibration != nil {
		r.Prediction.CalibratedOn, r.Simulated = s.calibration.name, s.calibration.simulated
	}
	if s.fit.Fits {
		r.Prediction.RunningBatch = int(s.load.Running)
		s.addPoints(r)
		r.SetWarnings(s.fit.Notes)
	}
	r.Derive()
}
