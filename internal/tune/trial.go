package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/require"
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
	// unmade says why weights could not be quantized, which may have taken as long as a trial.
	unmade map[string]string
	// startingRun may be called once the first trial has ended.
	startingRun func() (*results.Record, error)
}

func newTrier(candidates space, tuning *results.Tuning, dir string, options pipeline.Options) trier {
	startingRun := sync.OnceValues(func() (*results.Record, error) {
		run, err := results.Open(filepath.Join(dir, tuning.Trials[0].Run))
		if err != nil {
			return nil, fmt.Errorf("the starting point's run: %w", err)
		}
		return &run.Record, nil
	})
	return trier{candidates, tuning, dir, options, map[string]string{}, startingRun}
}

func isFidelity(rule string) bool { return strings.HasPrefix(strings.TrimSpace(rule), "fidelity.") }

func isJudged(rule string) bool { return strings.HasPrefix(strings.TrimSpace(rule), "family_friendly") }

func isScored(rule string) bool { return isFidelity(rule) || isJudged(rule) }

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
		rules = slices.DeleteFunc(rules, func(rule string) bool { return isScored(rule) || strings.HasPrefix(strings.TrimSpace(rule), "stress.") })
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
	if plan.Outline(cell).Target.Uses("deploy.kubernetes") {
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
	if trial.Lost = t.lacksWeights(cell, j); trial.Lost != "" {
		return trial, false, nil
	}
	began := time.Now()
	run, err := t.run(ctx, cell, j)
	trial.Seconds = time.Since(began).Seconds()
	switch {
	case ctx.Err() != nil && run != nil && tornDownBadly(&run.Record):
		return trial, false, err
	case ctx.Err() != nil:
		return trial, false, ctx.Err()
	case err != nil && j.candidate == startingPoint:
		return trial, false, fmt.Errorf("the starting point: %w", err)
	}
	record := new(results.Record)
	if run != nil {
		record = &run.Record
		trial.Run, _ = filepath.Rel(t.dir, run.Dir)
	}
	if err == nil {
		return trial, true, t.judge(&trial, run, cell.Gate.Require)
	}
	trial.Lost, trial.Failed, trial.Unmeasured = firstLines(err), true, machineFailed(err, record, j.confirms)
	if !trial.Unmeasured && require.Unfinished(record) == "quantize" {
		t.unmade[weightsKey(cell)] = trial.Lost
	}
	started = slices.ContainsFunc(record.Stages, func(s results.Stage) bool { return s.Name == "deploy" && s.Status != results.StageSkipped })
	return trial, started || trial.Unmeasured, nil
}

func (t trier) run(ctx context.Context, cell *scenarios.Scenario, j job) (*results.Run, error) {
	session, run, err := pipeline.Open(ctx, cell, t.options)
	if err != nil {
		return run, err
	}
	beaten := func(throughput float64) bool {
		worth := worthOfRequest(session.Record(), t.tuning.Objective)
		return worth > 0 && throughput*worth < j.toBeat
	}
	switch err = session.Probe(ctx); {
	case err != nil:
	case t.tuning.Objective == results.ObjectiveEnergy && cell.Deploy.DCGMURL != "":
		err = session.Measure(ctx, cell.Sweep) // an exporter reads too seldom for a brief look
	default:
		err = effort{session, j, beaten}.measure(ctx, cell.Sweep)
	}
	if record := session.Record(); errors.Is(err, failure.ErrModel) && record.Status != results.Failed && t.forgives(record.Faulty(), j) {
		err = nil
	}
	if err == nil && t.hopeless(session.Record(), j.candidate) {
		session.ForgoScore("it is no better than the starting point")
	}
	return run, session.Close(ctx, err)
}

// hopeless reports a measured candidate that can never be confirmed, so that its quality is not worth the minutes that it takes.
func (t trier) hopeless(record *results.Record, candidate int) bool {
	served, _ := servedBy(record)
	return candidate != startingPoint && served*worthOfRequest(record, t.tuning.Objective) <= valueOf(t.tuning.Trials[0])
}

// forgives failures at the loads at which a poor starting point fails. Its lower loads are still what there is to beat.
func (t trier) forgives(faulty *results.Point, j job) bool {
	if faulty == nil || j.candidate == startingPoint {
		return faulty != nil
	}
	start, err := t.startingRun()
	return err == nil && start.Faulty() != nil && start.Faulty().Load() <= faulty.Load()
}
