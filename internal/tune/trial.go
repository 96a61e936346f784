package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const (
	// defaultFidelity guards the lossy settings of a default space, unless the user has a requirement on fidelity.
	defaultFidelity = "fidelity.agreement>=0.95"
	// warmingRequests stand in for the stress check in a round, which the server has passed in its trial.
	warmingRequests = 5
	noLoad          = "no load keeps the limits"
)

// trier starts candidates, each as a run of its own.
type trier struct {
	space
	tuning  *results.Tuning
	dir     string
	options pipeline.Options
}

func isFidelity(rule string) bool { return strings.HasPrefix(strings.TrimSpace(rule), "fidelity.") }

func isJudged(rule string) bool { return strings.HasPrefix(strings.TrimSpace(rule), "family_friendly") }

// requirements are the user's, and the default one where it applies.
func (t trier) requirements(cell *scenarios.Scenario, lossy bool) []string {
	rules := slices.Concat(cell.Gate.Require, t.scenario.Tune.Require)
	if t.byDefault && lossy && !slices.ContainsFunc(rules, isFidelity) {
		return append(rules, defaultFidelity)
	}
	return rules
}

// prepare scores only what a requirement needs. The starting point is the others' baseline, unless the scenario names one.
func (t trier) prepare(cell *scenarios.Scenario, j job) {
	isStart := j.candidate == startingPoint
	rules := t.requirements(cell, len(t.lossyChanges(j.candidate)) > 0 || isStart && slices.ContainsFunc(t.settings, func(s setting) bool { return s.Lossy }))
	if j.confirms {
		rules = slices.DeleteFunc(rules, func(rule string) bool {
			return isFidelity(rule) || isJudged(rule) || strings.HasPrefix(strings.TrimSpace(rule), "stress.")
		})
		cell.Stress.Requests = min(cell.Stress.Requests, max(warmingRequests, cell.Stress.Concurrency, cell.Stress.MaxFailures+1))
	}
	score, unscored := &cell.Score, scenarios.Default().Score
	if !slices.ContainsFunc(rules, isJudged) {
		score.Judge, score.Rubric, score.FlaggedLabels, score.SafeLabels, score.WantedError = unscored.Judge, "", nil, nil, 0
	}
	switch score.Reference = false; {
	case !slices.ContainsFunc(rules, isFidelity):
		score.Against = ""
	case score.Against != "":
	case isStart:
		score.Reference, rules = true, slices.DeleteFunc(rules, isFidelity)
	default:
		score.Against, _ = filepath.Abs(filepath.Join(t.dir, t.tuning.Trials[0].Run))
	}
	// Only the winner's weights are to be published, by its own run. A cluster passes its files through that bucket.
	cluster := &cell.Deploy.Kubernetes
	if !plan.Outline(cell).Target.OnThisMachine {
		cluster.Bucket = cmp.Or(cluster.Bucket, cell.Publish.S3)
	}
	cell.Gate.Require, cell.Publish = rules, scenarios.Publish{}
}

// start is a search's.
func (t trier) start(ctx context.Context, j job) (trial results.Trial, started bool, err error) {
	trial = results.Trial{Candidate: j.candidate, Choice: t.choice(j.candidate)}
	cell, err := t.cell(j.candidate)
	if err != nil {
		return trial, false, err
	}
	t.prepare(cell, j)
	began := time.Now()
	run, err := t.run(ctx, cell, j)
	if trial.Seconds = time.Since(began).Seconds(); ctx.Err() != nil {
		return trial, false, ctx.Err()
	}
	if err != nil && j.candidate == startingPoint {
		return trial, false, fmt.Errorf("the starting point: %w", err)
	}
	if run != nil {
		trial.Run, _ = filepath.Rel(t.dir, run.Dir)
		started = slices.ContainsFunc(run.Record.Stages, func(s results.Stage) bool { return s.Name == "deploy" && s.Status != results.StageSkipped })
	}
	if err != nil {
		trial.Lost = firstLines(err)
		trial.Unmeasured = runstore.OutcomeOf(err) == results.OutcomeNotMeasured && (run == nil || !serverFailed(&run.Record))
		return trial, started || trial.Unmeasured, nil
	}
	return trial, true, t.judge(&trial, run, cell.Gate.Require)
}

// serverFailed tells a server that would not start or died from a machine that could not measure it.
func serverFailed(record *results.Record) bool {
	return slices.Contains([]string{"quantize", "template", "deploy"}, require.Unfinished(record)) || record.Status == results.Failed && len(record.Stages) > 0 && require.Unfinished(record) != "fetch"
}

func (t trier) run(ctx context.Context, cell *scenarios.Scenario, j job) (*results.Run, error) {
	session, run, err := pipeline.Open(ctx, cell, t.options)
	if err != nil {
		return run, err
	}
	if err = session.Probe(ctx); err == nil {
		err = measure(ctx, session, cell.Sweep, j.confirms, func(throughput float64) bool {
			worth := worthOfRequest(session.Record(), t.tuning.Objective)
			return worth > 0 && throughput*worth < j.toBeat
		})
	}
	// A poor starting point may well fail at the highest loads. It is still what there is to beat.
	if record := session.Record(); j.candidate == startingPoint && errors.Is(err, failure.ErrModel) && record.Status != results.Failed && record.Faulty() != nil {
		err = nil
	}
	return run, session.Close(ctx, err)
}

// worthOfRequest turns requests a second into the objective; zero if the record cannot.
func worthOfRequest(record *results.Record, objective string) float64 {
	switch objective {
	case results.ObjectiveCost:
		if cost := hourlyCost(record.Setup); cost > 0 {
			return time.Hour.Seconds() / cost
		}
	case results.ObjectiveEnergy:
		if gpu := atAnswer(record).GPU; gpu != nil && gpu.PowerWatts != nil && *gpu.PowerWatts > 0 {
			return 1000 / *gpu.PowerWatts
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
		start, err := results.Open(filepath.Join(t.dir, t.tuning.Trials[0].Run))
		if err != nil {
			return fmt.Errorf("the starting point's run: %w", err)
		}
		if trial.Lost = doesLess(&start.Record, record); trial.Lost != "" {
			return nil
		}
	}
	served, ends := servedBy(record)
	if served == 0 {
		trial.Value, trial.Lost = new(0.0), noLoad+": "+record.SLO.Reason
		return nil
	}
	worth, point := worthOfRequest(record, t.tuning.Objective), atAnswer(record)
	if worth == 0 && isStart {
		return failure.Input("the objective %s needs readings of the GPUs' power, and the starting point's run has none; name its GPU in deploy.gpus, or set deploy.dcgm_url", t.tuning.Objective)
	} else if worth == 0 {
		trial.Lost, trial.Unmeasured = "its run has no readings of power", true
		return nil
	}
	trial.Value, trial.Interval = new(served*worth), &[2]float64{ends[0] * worth, ends[1] * worth}
	trial.Load, trial.AtLeast = cmp.Or(record.SLO.Load(), point.Load()), record.SLO.AtLeast != nil
	trial.OutputTokens = *cmp.Or(point.OutputTokensMean, new(0.0))
	if low, high := record.AnswerRange(record.SLO.All(), served); low != high {
		const widest = 100 // JSON has no infinity
		trial.PromptClient = &[2]float64{max(low, served/widest) * worth, min(high, served*widest) * worth}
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
	if change := gate.DoesLess(start, candidate); change != "" {
		return "it does less than the starting point: " + change
	}
	return ""
}

// firstLines is an error as one short line: its first, and the last of a server's that it quotes.
func firstLines(err error) string {
	lines := slices.DeleteFunc(strings.Split(err.Error(), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "the server's whole log is")
	})
	if len(lines) > 2 {
		lines = []string{lines[0], lines[len(lines)-1]}
	}
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(strings.Join(lines, " ")), " "))
}
