package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const (
	// orderVariable holds a worker's order. That has the scenario's secrets, so it travels in a Secret and never through S3.
	orderVariable = "BENCH_ORDER"
	inputsFolder  = "inputs"
	briefingName  = "briefing.json"
	reportName    = "report.json"
	mirrorPeriod  = time.Second
)

// order tells the pods of a Job which stage to run, and against what.
type order struct {
	Version, Stage string
	Scenario       *scenarios.Scenario
	Given          plan.Given
	Address        endpoint.Address
	Cards          measure.Cards
	Bucket, Prefix string
}

func loadTask(s *scenarios.Scenario, stage, order string) kube.Task {
	task := kube.Task{Name: stage, Args: []string{"runner", "load"}, Workers: 1, SecretEnv: map[string]string{orderVariable: order}}
	task.Resources = s.Deploy.Kubernetes.WorkerResources
	if stage == measure.Profile {
		task.Workers = max(s.Deploy.Kubernetes.Workers, 1)
	}
	return task
}

func (c *cluster) Runner() measure.Runner {
	if c.loadsFromHere() {
		return nil
	}
	return jobs{c}
}

// jobs is the Runner that sends the requests from pods.
type jobs struct{ *cluster }

// Run keeps the run's folder and record in step with the Job.
func (j jobs) Run(ctx context.Context, task measure.Task, run *runstore.Run) error {
	if err := j.provideRunner(ctx); err != nil {
		return err
	}
	m := &mirror{client: j.bucket.Client, prefix: runPrefix(j.bucket, j.objects.UID) + rand.Text() + "/", dir: run.Dir}
	j.exchanged = true
	encoded, err := j.brief(ctx, m, task, &run.Record)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		log := j.Progress.Secrets().Writer(run.Appender(runstore.RunnerLogFile))
		ended <- errors.Join(j.runTask(ctx, loadTask(task.Plan.Scenario, task.Stage, encoded), log), log.Flush())
	}()
	var seen snapshot
	for {
		select {
		case <-time.After(mirrorPeriod):
			// The Job goes on through an outage of the store, so only the last look must succeed.
			if err := catchUp(ctx, m, run, &seen); err != nil && ctx.Err() == nil {
				j.Progress.Log.Debug("cannot follow the Job: " + err.Error())
			}
		case jobErr := <-ended:
			lastLook, done := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
			defer done()
			err := catchUp(lastLook, m, run, &seen)
			return cmp.Or(ctx.Err(), err, verdictOf(seen, jobErr))
		}
	}
}

// brief uploads what the workers start from, and returns their order.
func (j jobs) brief(ctx context.Context, m *mirror, task measure.Task, record *results.Record) (string, error) {
	scenario := *task.Plan.WithLocalRows().Scenario
	if err := scenario.MoveFiles(func(role, path string) (string, error) {
		name := filepath.Join(inputsFolder, role, "file-"+filepath.Base(path))
		files, err := rows.AgentFiles(path) // only a trace may be a folder
		for _, file := range files {
			if err := m.pushAs(ctx, file, filepath.Join(name, strings.TrimPrefix(file, filepath.Clean(path)))); err != nil {
				return "", err
			}
		}
		return name, err
	}); err != nil {
		return "", err
	}
	if err := m.push(ctx, runstore.SamplesFolder); err != nil {
		return "", err
	}
	encodedRecord, err := encodeWithoutCourses(*record)
	if err == nil {
		err = m.write(ctx, briefingName, snapshot{Record: encodedRecord, Files: m.files})
	}
	encoded, encodeErr := json.Marshal(order{
		Version: j.Version, Stage: task.Stage, Scenario: &scenario, Given: task.Plan.Given, Address: j.server.Address, Cards: j.server.Cards,
		Bucket: j.bucket.Client.URL(j.bucket.Prefix), Prefix: m.prefix,
	})
	return string(encoded), cmp.Or(err, encodeErr)
}

// catchUp takes over what the worker has measured and said since the last look.
func catchUp(ctx context.Context, m *mirror, run *runstore.Run, seen *snapshot) error {
	now, err := m.read(ctx, reportName)
	if errors.Is(err, s3.ErrNotFound) {
		return nil
	}
	if err == nil {
		err = m.receiveCourses(ctx, now.Parcels, run.AddCourse)
	}
	if err == nil {
		err = m.pull(ctx, now.Files, runstore.SamplesFolder)
	}
	if err != nil {
		return err
	}
	for _, line := range now.Lines[min(len(seen.Lines), len(now.Lines)):] {
		run.Progress.Log.Info(line)
	}
	if len(now.Progress) > 0 {
		run.Progress.Show(now.Remaining, now.Figures, now.Progress...)
	}
	if string(now.Record) != string(seen.Record) || len(now.Notes) != len(seen.Notes) {
		if err := adoptMeasurements(run, now); err != nil {
			return err
		}
	}
	*seen = now
	return nil
}

func adoptMeasurements(run *runstore.Run, from snapshot) error {
	var theirs results.Record
	if err := json.Unmarshal(from.Record, &theirs); err != nil {
		return fmt.Errorf("cannot read the Job's record: %w", err)
	}
	ours := &run.Record
	ours.Stress, ours.Latencies, ours.Rates, ours.Overall = theirs.Stress, theirs.Latencies, theirs.Rates, theirs.Overall
	ours.Simulated, ours.Workload, ours.Environment = theirs.Simulated, theirs.Workload, theirs.Environment
	ours.Setup, ours.GPUCounts, ours.ModelNumParameters = theirs.Setup, theirs.GPUCounts, theirs.ModelNumParameters
	ours.Quality = theirs.Quality
	if from.Balanced {
		run.DropServerFigures()
	}
	run.Progress.NoteAll(from.Notes)
	return run.Save()
}

// verdictOf prefers the worker's own words to what the cluster knows of its pod.
func verdictOf(last snapshot, jobErr error) error {
	if last.Outcome != "" && last.Outcome != results.OutcomeInterrupted {
		return runstore.ErrorOf(last.Outcome, last.Error)
	}
	return fmt.Errorf("the load worker was lost (%s); finished points are kept, and --resume continues",
		cmp.Or(jobErr, errors.New("it ended without a report")).Error())
}
