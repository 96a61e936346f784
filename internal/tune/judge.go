package tune

// What a measured run is worth, and whether it may win.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// worthOfRequest turns requests a second into the objective; zero if the record cannot.
func worthOfRequest(record *results.Record, objective string) float64 {
	switch objective {
	case results.ObjectiveCost:
		if cost := hourlyCost(record.Setup); cost > 0 {
			return time.Hour.Seconds() / cost
		}
	case results.ObjectiveEnergy:
		if watts := report.WattsAtAnswer(record); watts != nil && *watts > 0 {
			return 1000 / *watts
		}
	default:
		return 1
	}
	return 0
}

// judge gives a measured trial its value, and its reason for losing.
func (t trier) judge(trial *results.Trial, run *results.Run, requirements []string) error {
	record, isStart := &run.Record, trial.Candidate == startingPoint
	t.tuning.Simulated, t.tuning.Limits = t.tuning.Simulated || record.Simulated, record.SLO.All()
	for _, diagnosis := range record.Diagnoses {
		trial.Causes = append(trial.Causes, diagnosis.Cause)
	}
	if record.Environment.SharedGPU {
		trial.Lost, trial.Unmeasured = "another process used its GPU", true
		if isStart {
			return errors.New("another process used the GPU of the starting point; tune on a free one")
		}
		return nil
	}
	if !isStart {
		start, err := t.startingRun()
		if err != nil {
			return err
		}
		if trial.Lost = doesLess(start, record); trial.Lost != "" {
			return nil
		}
	}
	served, ends := servedBy(record)
	if served == 0 {
		trial.Value, trial.Lost = new(0.0), noLoad+": "+record.SLO.Reason
		return nil
	}
	if isStart && record.SLO.AtLeast != nil && len(t.scenario.Sweep.Rates) > 0 && record.Faulty() == nil && t.tuning.Objective == results.ObjectiveThroughput {
		return failure.Input("the starting point keeps the limits at every listed rate, so no candidate could serve more; list higher ones, or set sweep.rates to auto")
	}
	worth, point := worthOfRequest(record, t.tuning.Objective), atAnswer(record)
	if worth == 0 && isStart {
		remedy := "name its GPU in deploy.gpus, or set deploy.dcgm_url"
		if t.scenario.Deploy.DCGMURL != "" {
			remedy = "shorten the exporter's interval, or raise sweep.max_time or sweep.duration"
		}
		return failure.Input("the objective %s needs readings of the GPUs' power around the answer's load, and the starting point's run lacks them; %s", t.tuning.Objective, remedy)
	} else if worth == 0 {
		trial.Lost, trial.Unmeasured = "its run has no readings of power around its answer", true
		return nil
	}
	trial.Value, trial.Interval = new(served*worth), &[2]float64{ends[0] * worth, ends[1] * worth}
	trial.Load, trial.AtLeast = cmp.Or(record.SLO.Load(), point.Load()), record.SLO.AtLeast != nil
	trial.OutputTokens = *cmp.Or(point.OutputTokensMean, new(0.0))
	if low, high := record.AnswerRange(record.SLO.All(), served); low != high {
		const widest = 100 // JSON has no infinity
		trial.PromptClient = &[2]float64{max(low, served/widest) * worth, min(high, served*widest) * worth}
	}
	if t.hopeless(record, trial.Candidate) {
		requirements = slices.DeleteFunc(slices.Clone(requirements), isScored)
	}
	rules, _ := require.ParseAll(requirements) // validated
	if err := run.AddPercentiles(require.Figures(rules)...); err != nil {
		return err
	}
	for _, checked := range require.Judge(record, rules).Requirements {
		if checked.Result != results.Pass && trial.Lost == "" {
			trial.Lost = fmt.Sprintf("it misses %s (%s)", checked.Text, checked.Detail)
		}
	}
	return nil
}

// doesLess says how a candidate would be faster by doing less than the starting point.
func doesLess(start, candidate *results.Record) string {
	cutsPrompts := func(r *results.Record) bool {
		return slices.ContainsFunc(r.Points(), func(p results.Point) bool { return p.CutPrompts != nil })
	}
	if cutsPrompts(candidate) && !cutsPrompts(start) {
		return "it cuts prompts short"
	}
	if candidate.MaxInputTokens < start.MaxInputTokens || candidate.BestOf < start.BestOf {
		return "it is asked for less than the starting point: shorter prompts, or fewer replies"
	}
	if change := gate.DoesLess(start, candidate); change != "" {
		return "it does less than the starting point: " + change
	}
	return ""
}
