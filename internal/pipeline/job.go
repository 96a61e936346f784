package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/gate/require"
	"github.com/servebench/servebench/internal/measure/monitor"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// job is one run on its way through the stages.
type job struct {
	sequence
	scenario *scenarios.Scenario
	options  Options
	label    string
	secrets  secrets
	expanded expansion
	salt     uint64
	// namedModel is what the user asked an attached server for. The scenario gets the one that it serves.
	namedModel string
	// workDir is where a server of ours starts; "" is the current folder.
	workDir string
	alone   *alone

	run    *results.Run
	unlock func()
	// holds keep the weights in the cache until the run ends.
	holds []func()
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
	lease        *deploy.Lease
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
	j := &job{scenario: cell, options: options, salt: rand.Uint64(), workDir: cell.Dir(), namedModel: loadspec.Of(cell).Model}
	j.record = new(results.Record)
	j.graders.keys = graderKeys(cell, options.graderKeys)
	j.expanded = expand(cell, options.variables)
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
	defer j.releaseWeights()
	dropCutLine(j.path(logFile))
	log, err := openToAppend(j.path(logFile))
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

// doneWithWeights may be called again.
func (j *job) doneWithWeights() (others *sync.WaitGroup) {
	if others, j.weightsMade = j.weightsMade, nil; others != nil {
		others.Done()
	}
	return others
}
