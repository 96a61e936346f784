package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Load is what the requests hold, beyond the scenario's keys.
type Load struct {
	Workload *workload.Workload
	// Headers are as they are sent.
	Headers map[string]string
	// Classes holds a plan for each class of a mix. Workload is then only the first's: see Parts.
	Classes []Plan
	// askedModel is what the user asked an attached server for. The scenario gets the one that it serves.
	askedModel string
}

func (p *Plan) loadWorkload() (err error) {
	if len(p.Scenario.Workload.Mix) > 0 {
		return p.loadClasses()
	}
	w, params := p.Scenario.Workload, p.Scenario.GenerationParams
	usual := scenarios.Default().GenerationParams
	unit, _ := time.ParseDuration("1" + w.TraceUnit) // 0 without one
	p.Load.Workload, err = p.readWorkload(workload.Spec{
		Inputs: w.Inputs, Queries: p.Scenario.API().Traits().Queries,
		TraceUnit: unit, JoinLines: w.JoinLines, Forced: w.Output == "forced",
		InputChosen: params.MaxInputTokens != usual.MaxInputTokens, OutputChosen: params.MaxOutputTokens != usual.MaxOutputTokens,
		Dataset: w.Dataset, Column: w.DatasetColumn, Trace: w.Trace, TraceSpeed: w.TraceSpeed, TraceStart: w.TraceStart, TraceEnd: w.TraceEnd,
		InputTokens: params.MaxInputTokens, OutputTokens: params.MaxOutputTokens, InputSpread: w.InputSpread, OutputSpread: w.OutputSpread,
		TraceScale: w.TraceScale, TraceMaxIdle: w.TraceMaxIdle, Lengths: w.Lengths, Prefixes: w.Prefixes,
		SharedPrefix: w.SharedPrefix, Turns: w.Turns, ThinkTime: w.ThinkTime,
		Content:   contentOf(w),
		Formatter: results.Formatter(p.Scenario.Formatter), ReusePrompts: w.ReusePrompts, Seed: w.Seed, Salt: p.Given.Salt,
	})
	if err != nil {
		return err
	}
	return cmp.Or(p.suitContent(), p.suitDataset())
}

// suitDataset fills in the settings that follow from the rows.
func (p *Plan) suitDataset() error {
	w := &p.Scenario.Workload
	if p.Load.Workload.OnlyLengths() && p.Scenario.OutputIsDefault() && p.Scenario.API().Traits().Forces {
		w.Output = "forced"
	}
	if p.Load.Workload.ChatOnly() && w.API == "" && p.Scenario.API() == loadgen.Completions {
		w.API = string(loadgen.Chat)
	}
	api := p.Scenario.API()
	if p.Load.Workload.ChatOnly() && !api.Traits().Chat {
		return failure.Input("%s has chat requests, tools, formats or images, which the %s API cannot carry; use --api chat (workload.api)", w.Dataset, api)
	}
	return p.Load.Workload.Suit(api)
}

// API is the name of the scenario's.
func (p Plan) API() string { return string(p.Scenario.API()) }

// LargestBatch is the most requests that the run will have in flight.
func (p Plan) LargestBatch() int {
	stress, sweep := p.Scenario.Stress, p.Scenario.Sweep
	largest := 1
	if !stress.Skip {
		largest = stress.Concurrency
	}
	switch {
	case sweep.Skip && p.Scenario.Score.Wanted():
		return max(largest, p.Scenario.Score.Concurrency)
	case sweep.Skip:
		return largest
	case len(sweep.BatchSizes) > 0:
		return max(largest, slices.Max(sweep.BatchSizes)*p.widest())
	case len(sweep.Phases) > 0 && !sweep.OpenLoop():
		return max(largest, sweep.LoadPhases().LargestBatch()*p.widest())
	default:
		return max(largest, sweep.MaxBatchSize, sweep.LoadPhases().LargestBatch())
	}
}

// widest is the requests that one worker may have in flight.
func (p Plan) widest() int {
	if p.Load.Workload == nil {
		return 1
	}
	return max(p.Load.Workload.Agents().Widest, 1)
}

// Searches is true where a search chooses the loads.
func (p Plan) Searches() bool {
	s := p.Scenario
	return !s.Sweep.Skip && s.Sweep.Searches() && !s.Workload.OnSchedule()
}

// SimSpeed is zero for a run on the wall clock. Fixed timings keep to it, since they may be so short that bench's
// own delays, sped up, would swamp them. So does a run with a reward model, whose time is real.
func (p Plan) SimSpeed() float64 {
	sim := p.Scenario.Deploy.Sim
	if !p.Target.Simulated || sim.TTFT > 0 || sim.ITL > 0 || p.Scenario.RewardModel.URL != "" || sim.Speed <= 1 {
		return 0
	}
	return sim.Speed
}

// loadSpec has the API that is really used, which may not be the one asked for.
func (p Plan) loadSpec(api string) loadspec.LoadSpec {
	spec := loadspec.Of(p.Scenario)
	if spec.Model = p.Load.askedModel; len(p.Load.Classes) == 0 {
		spec.Workload.API = api
	}
	return spec
}

// DescribeLoad writes the load into a record, as it is sent through an API.
func (p Plan) DescribeLoad(record *results.Record, api string) {
	name, digest := p.source()
	p.loadSpec(api).Describe(record, name, digest)
	record.Setup.Search = p.Searches()
	record.Workload.SyntheticText = p.Load.Workload.OnlyLengths()
	record.Workload.Turns, _ = p.Conversations()
	record.Workload.Prefixes = p.Scenario.Workload.Prefixes
	agents := p.Load.Workload.Agents()
	record.Workload.Sessions, record.Workload.SessionInputMean = agents.Sessions, agents.InputMean
	p.describeMix(record)
}

// SendsAs reports whether a stored run's requests are this plan's.
func (p Plan) SendsAs(record *results.Record) bool {
	_, digest := p.source()
	return p.loadSpec(record.Workload.API).Matches(record.Environment.WorkloadHash, digest)
}
