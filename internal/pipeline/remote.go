package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/weights/publish/s3"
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
	Salt           uint64
	MaxClientLag   time.Duration
	URL, APIKey    string
	DCGMURL, Pod   string
	Bucket, Prefix string
	// GraderKeys are set only for endpoints that the scenario names.
	GraderKeys map[string]string
	// Variables are those that the scenario refers to.
	Variables map[string]string
	Baseline  baseline
}

func (j *job) loadTask(stage, order string) kube.Task {
	task := kube.Task{Name: stage, Args: []string{"runner", "load"}, Workers: 1, SecretEnv: map[string]string{orderVariable: order}}
	task.Resources = j.scenario.Deploy.Kubernetes.WorkerResources
	if stage == "profile" {
		task.Workers = max(j.scenario.Deploy.Kubernetes.Workers, 1)
	}
	return task
}

// inputFiles points at the scenario's keys that name files which the load needs.
func inputFiles(s *scenarios.Scenario) map[string]*string {
	return map[string]*string{"dataset": &s.Workload.Dataset, "trace": &s.Workload.Trace, "ca": &s.Deploy.CACert, "conversations": &s.Score.Dataset}
}

// measureInJob runs a stage in the cluster, and keeps this folder and record in step with it.
func (j *job) measureInJob(ctx context.Context, stage string) error {
	c := j.cluster
	if err := j.provideRunner(ctx); err != nil {
		return err
	}
	m := &mirror{client: c.bucket.Client, prefix: runPrefix(c.bucket, c.run.UID) + rand.Text() + "/", dir: j.run.Dir}
	c.exchanged = true
	encoded, err := j.brief(ctx, m, stage)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		log := j.secrets.Writer(appender(j.path(runnerLogFile)))
		ended <- errors.Join(j.runTask(ctx, j.loadTask(stage, encoded), log), log.Flush())
	}()
	var seen snapshot
	for {
		select {
		case <-time.After(mirrorPeriod):
			// The Job goes on through an outage of the store, so only the last look must succeed.
			if err := j.catchUp(ctx, m, &seen); err != nil && ctx.Err() == nil {
				j.log.Debug("cannot follow the Job: " + err.Error())
			}
		case jobErr := <-ended:
			lastLook, done := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
			defer done()
			err := j.catchUp(lastLook, m, &seen)
			return cmp.Or(ctx.Err(), err, verdictOf(seen, jobErr))
		}
	}
}

// brief uploads what the workers start from, and returns their order.
func (j *job) brief(ctx context.Context, m *mirror, stage string) (string, error) {
	scenario := *j.scenario
	for kind, path := range inputFiles(&scenario) {
		if *path == "" {
			continue
		}
		name := filepath.Join(inputsFolder, kind, "file-"+filepath.Base(*path))
		if err := m.pushAs(ctx, *path, name); err != nil {
			return "", err
		}
		*path = name
	}
	if err := m.push(ctx, samplesFolder); err != nil {
		return "", err
	}
	record, err := json.Marshal(j.record)
	if err == nil {
		err = m.write(ctx, briefingName, snapshot{Record: record, Files: m.files})
	}
	bucket := j.cluster.bucket
	encoded, encodeErr := json.Marshal(order{
		Version: j.options.Version, Stage: stage, Scenario: &scenario, Salt: j.salt, MaxClientLag: j.maxClientLag, URL: j.serviceURL, APIKey: j.serviceKey(),
		DCGMURL: j.dcgmURL(), Pod: j.cluster.service.Pod, Bucket: bucket.Client.URL(bucket.Prefix), Prefix: m.prefix,
		GraderKeys: j.graders.keys, Variables: j.expanded.used, Baseline: j.baseline,
	})
	return string(encoded), cmp.Or(err, encodeErr)
}

// catchUp takes over what the worker has measured and said since the last look.
func (j *job) catchUp(ctx context.Context, m *mirror, seen *snapshot) error {
	now, err := m.read(ctx, reportName)
	if errors.Is(err, s3.ErrNotFound) {
		return nil
	}
	if err == nil {
		err = m.pull(ctx, now.Files, samplesFolder)
	}
	if err != nil {
		return err
	}
	for _, line := range now.Lines[min(len(seen.Lines), len(now.Lines)):] {
		j.log.Info(line)
	}
	if now.Status != "" {
		j.report(now.Status, now.Remaining)
	}
	if string(now.Record) != string(seen.Record) || len(now.Notes) != len(seen.Notes) {
		if err := j.adoptMeasurements(now); err != nil {
			return err
		}
	}
	*seen = now
	return nil
}

func (j *job) adoptMeasurements(from snapshot) error {
	var theirs results.Record
	if err := json.Unmarshal(from.Record, &theirs); err != nil {
		return fmt.Errorf("cannot read the Job's record: %w", err)
	}
	ours := j.record
	// That is the only change that a worker makes, and the history keeps to this machine's clock.
	if theirs.Status == results.Deployed {
		ours.SetStatus(results.Deployed, passedStress)
	}
	ours.Stress, ours.Latencies, ours.Rates = theirs.Stress, theirs.Latencies, theirs.Rates
	ours.Simulated, ours.Workload, ours.Environment = theirs.Simulated, theirs.Workload, theirs.Environment
	ours.Setup, ours.GPUCounts, ours.ModelNumParameters = theirs.Setup, theirs.GPUCounts, theirs.ModelNumParameters
	ours.Quality = theirs.Quality
	j.noteAll(from.Notes)
	return j.save()
}

// verdictOf prefers the worker's own words to what the cluster knows of its pod.
func verdictOf(last snapshot, jobErr error) error {
	switch last.Outcome {
	case results.OutcomePassed:
		return nil
	case results.OutcomeModelFailed:
		return failure.Model("%s", last.Error)
	case results.OutcomeBadInput:
		return failure.Input("%s", last.Error)
	case results.OutcomeNotMeasured:
		return errors.New(last.Error)
	}
	return fmt.Errorf("the load worker was lost (%s); finished points are kept, and --resume continues",
		cmp.Or(jobErr, errors.New("it ended without a report")).Error())
}
