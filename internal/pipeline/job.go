package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/deploy"
	"github.com/servebench/servebench/internal/monitor"
	"github.com/servebench/servebench/internal/publish"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/report"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const (
	scenarioFile  = "scenario.yaml"
	logFile       = "log.jsonl"
	serverLogFile = "server.log"
)

// job is one run on its way through the stages.
type job struct {
	sequence
	scenario *scenarios.Scenario
	options  Options
	label    string
	secrets  secrets
	salt     uint64
	// workDir is where a server of ours starts; "" is the current folder.
	workDir string
	alone   *alone

	run    *results.Run
	unlock func()
	// notes are the warnings that do not follow from the record's figures.
	notes []string

	workload   *workload.Workload
	prompts    prompts
	graders    graders
	baseline   baseline
	model      model
	stores     []publish.Store
	deployment deploy.Deployment
	serverLog  io.Writer
	server     *server
	// serviceURL is where the load goes on a cluster, and pod what serves it.
	serviceURL, pod string
	cluster         *cluster
	// pool is set where the job takes cards of this machine, and devices are their UUIDs.
	pool         *deploy.CardPool
	devices      []string
	releaseCards func()
	// weightsMade is shared by the jobs that measure side by side on this machine.
	weightsMade *sync.WaitGroup
	monitor     *monitor.Monitor
	// drive, if set, spreads the load over several workers.
	drive func(context.Context, loadgen.Loop, loadgen.Series) (results.Window, error)
	// session is set where another decides when to measure.
	session *Session
	// maxClientLag is zero unless the user has set it.
	maxClientLag time.Duration
	// lone is the time that the probe took.
	lone time.Duration
	// metadataOnly forbids the download of weights.
	metadataOnly bool
}

func newJob(cell *scenarios.Scenario, options Options, labelled bool) *job {
	j := &job{scenario: cell, options: options, salt: rand.Uint64(), workDir: cell.Dir()}
	j.record = new(results.Record)
	j.graders.keys = graderKeys(cell, options.graderKeys)
	j.secrets = j.knownSecrets()
	j.show = func(text string, remaining time.Duration) { options.View.Status(j.label, text, remaining) }
	j.showStages = func(names []string, current int) { options.View.Stages(j.label, names, current) }
	if j.setLabel(""); labelled {
		setup := setupOf(cell)
		j.setLabel(strings.TrimSpace(setup.GPU + " " + setup.Variant))
	}
	return j
}

func (j *job) setLabel(label string) {
	j.label, j.log = label, slog.New(j.secrets.handler(j.options.View.Handler(label)))
}

// create makes the run's folder. An attached server is asked first, since it may
// have to name the model; if it cannot be reached, there is no run.
func (j *job) create(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	run, err := j.createFolder(ctx)
	if err != nil {
		return err
	}
	if err := j.adopt(run); err != nil {
		return err
	}
	resolved, err := j.scenario.Marshal()
	if err == nil {
		err = renameio.WriteFile(j.path(scenarioFile), append(j.workDirLine(), resolved...), 0o644, renameio.WithTempDir(run.Dir))
	}
	if err != nil {
		j.unlock()
		return fmt.Errorf("cannot save the scenario: %w", err)
	}
	return nil
}

func (j *job) createFolder(ctx context.Context) (*results.Run, error) {
	if k := j.scenario.Deploy.Kubernetes; j.cluster != nil {
		if err := j.connectCluster(k.Context, k.Namespace); err != nil {
			return nil, err
		}
		return j.createAndClaim(ctx)
	}
	if err := j.attach(ctx); err != nil {
		return nil, err
	}
	return results.Create(j.options.OutDir, j.newRecord())
}

func (j *job) adopt(run *results.Run) (err error) {
	j.run, j.record, j.save = run, &run.Record, j.saveRecord
	j.unlock, err = lockStored(run)
	return err
}

func (j *job) path(name string) string { return filepath.Join(j.run.Dir, name) }

func (j *job) stages() []stage {
	var stages []stage
	if j.cluster != nil {
		stages = append(stages, stage{"preflight", j.preflight})
	}
	if (j.graders.ranker != nil || j.graders.judge != nil) && j.loadsFromHere() {
		stages = append(stages, stage{gradersStage, j.checkGraders})
	}
	profile := j.onProfiler(j.watchingServer(j.profile))
	if j.session != nil {
		profile = j.session.serve
	}
	stages = append(stages, []stage{
		{"fetch", sparingMemory(j.fetch)},
		{"quantize", sparingMemory(j.quantize)},
		{"publish", j.publish},
		{"template", j.template},
		{"deploy", j.deploy},
		{"stress", j.watchingServer(j.stress)},
		{"profile", profile},
		{scoreStage, j.watchingServer(j.score)},
	}...)
	if len(j.scenario.Gate.Require) > 0 && j.session == nil {
		stages = append(stages, stage{require.Stage, j.gate})
	}
	return stages
}

func (j *job) execute(ctx context.Context) error {
	defer j.unlock()
	defer j.doneWithWeights()
	if j.cluster != nil {
		j.onTeardown(func(cleanup context.Context) error { return j.leaveCluster(cleanup, ctx.Err() != nil) })
	}
	log, err := os.OpenFile(j.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return fmt.Errorf("cannot open the run's log: %w", err)
	}
	defer log.Close()
	j.log = slog.New(j.secrets.handler(slog.NewMultiHandler(
		j.options.View.Handler(j.label), slog.NewJSONHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	j.log.Info("run "+j.run.Dir, "submission_id", j.record.SubmissionID)

	err = j.runAll(ctx, j.stages())
	if err == nil && j.options.Keep && j.cluster == nil {
		err = j.keep(ctx)
	}
	if j.server != nil {
		j.server.close()
	}
	teardownErr := j.teardown(ctx)
	j.conclude(err, teardownErr)
	if finishErr := errors.Join(teardownErr, j.saveRecord(), writeReport(j.run)); finishErr != nil {
		return unfinishedError{err, finishErr}
	}
	return err
}

// unfinishedError drops the marks of the stages' error: a run that was not stored was not measured.
type unfinishedError struct{ stages, finish error }

func (e unfinishedError) Unwrap() error { return e.finish }

// Error says once what a full disk makes each step say.
func (e unfinishedError) Error() string {
	return strings.Join(slices.Compact(strings.Split(errors.Join(e.stages, e.finish).Error(), "\n")), "\n")
}

// doneWithWeights may be called again.
func (j *job) doneWithWeights() (others *sync.WaitGroup) {
	if others, j.weightsMade = j.weightsMade, nil; others != nil {
		others.Done()
	}
	return others
}

func (j *job) conclude(err, teardownErr error) {
	record := j.record
	if err == nil {
		err = teardownErr
	}
	record.Outcome = OutcomeOf(err)
	switch {
	case record.Status == results.Pending:
		record.SetStatus(results.Failed, j.causeOf(err))
	case record.Status == results.Deployed && j.scenario.Deploy.Target != "attach" && teardownErr == nil && (j.cluster == nil || !record.Deployment.Kept):
		record.SetStatus(results.TornDown, j.causeOf(err))
	}
}

// causeOf is one line for the status history. The stage's reason has the rest.
func (j *job) causeOf(err error) string {
	switch OutcomeOf(err) {
	case results.OutcomePassed:
		return "the run ended"
	case results.OutcomeInterrupted:
		return "the run was interrupted"
	}
	line, _, _ := strings.Cut(j.secrets.Hide(err.Error()), "\n")
	return strings.TrimSuffix(line, ":")
}

func writeReport(run *results.Run) error {
	if err := report.Write(run.Dir, run); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return nil
}

// note adds a warning to the record.
func (j *job) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.notes, text) {
		j.notes = append(j.notes, text)
	}
}

func (j *job) dropNotes(texts ...string) {
	j.notes = slices.DeleteFunc(j.notes, func(note string) bool { return slices.Contains(texts, note) })
}

func (j *job) saveRecord() error {
	record := j.record
	record.Derive()
	record.Warnings = slices.Concat(j.notes, record.Review())
	for i := range record.Warnings {
		record.Warnings[i] = j.secrets.Hide(record.Warnings[i])
	}
	for i := range record.Stages {
		record.Stages[i].Reason = j.secrets.Hide(record.Stages[i].Reason)
	}
	return j.run.Save()
}
