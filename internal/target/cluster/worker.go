package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/machine"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/scoring"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/cluster/fleet"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// worker is the far side of a jobs Runner: it measures into a copy of the run's folder, and mirrors that back.
type worker struct {
	order  order
	mirror *mirror
	plan   plan.Plan
	run    *runstore.Run
	report *workerReport
}

// Work carries out the order in this pod's environment.
func Work(ctx context.Context, version string, view progress.View) error {
	w := &worker{report: &workerReport{View: view}}
	decoder := json.NewDecoder(strings.NewReader(os.Getenv(orderVariable)))
	decoder.UseNumber() // a seed in extra_body stays exact
	if err := decoder.Decode(&w.order); err != nil || w.order.Scenario == nil || len(w.order.Address.Keys) == 0 {
		return failure.Input("%s holds no order: only bench itself starts this command, in a cluster", orderVariable)
	}
	dir, err := os.MkdirTemp("", "bench-run")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// A key may also come from a Secret that the server and this pod share.
	url, keys := w.order.Address.URLs[0], w.order.Address.Keys
	keys[url] = cmp.Or(keys[url], os.Getenv("VLLM_API_KEY"), secret.KeyFor(url, os.Getenv).Value)
	reporter := progress.New(w.report, "", secret.NewSet(secret.OwnKeys()...))
	if err := w.receive(ctx, dir, reporter); err != nil {
		return reporter.Public(err)
	}
	team := fleet.Fleet{Store: w.mirror.client, Prefix: w.mirror.prefix + "fleet/", Workers: loadTask(w.order.Scenario, w.order.Stage, "").Workers}
	if index, _ := strconv.Atoi(os.Getenv("JOB_COMPLETION_INDEX")); index > 0 {
		return reporter.Public(fleet.Follow(ctx, team, index, w.prepareToFollow))
	}
	if version != w.order.Version {
		reporter.Note("The load ran in bench %s, and the rest in %s. Use a runner_image of the same version.", version, w.order.Version)
	}
	return reporter.Public(w.lead(ctx, team))
}

func (w *worker) receive(ctx context.Context, dir string, reporter *progress.Reporter) error {
	bucket, err := publish.S3(w.order.Bucket, reporter.Log)
	if err != nil {
		return err
	}
	w.mirror = &mirror{client: bucket.Client, prefix: w.order.Prefix, dir: dir}
	briefing, err := w.mirror.read(ctx, briefingName)
	if err != nil {
		return err
	}
	w.run = &runstore.Run{Run: &results.Run{Dir: dir}, Progress: reporter}
	if err := cmp.Or(json.Unmarshal(briefing.Record, &w.run.Record), w.mirror.pull(ctx, briefing.Files, runstore.SamplesFolder, inputsFolder)); err != nil {
		return err
	}
	w.run.Record.Environment.Client = machine.Describe()
	// The other side has these files, so they are neither sent nor listed.
	w.mirror.changed(runstore.SamplesFolder)
	w.mirror.files = nil
	_ = w.order.Scenario.MoveFiles(func(_, path string) (string, error) { return filepath.Join(dir, path), nil }) // it cannot fail
	w.order.Given.Unchecked = true
	w.plan, err = plan.Resolve(w.order.Scenario, w.order.Given)
	reporter.SetSecrets(w.plan.Secrets(slices.Collect(maps.Values(w.order.Address.Keys))...))
	return err
}

// connect returns this pod's Runner.
func (w *worker) connect(ctx context.Context) (here measure.Here, err error) {
	here = measure.Here{Cards: w.order.Cards, Progress: w.run.Progress}
	if here.Scorer, err = scoring.New(w.plan, here.Progress); err != nil {
		return here, err
	}
	if here.Server, err = endpoint.Connect(ctx, w.plan, w.order.Address, here.Progress); err != nil {
		return here, err
	}
	if err := here.Server.Describe(ctx, &w.run.Record, ""); err != nil {
		return here, err
	}
	return here, here.Scorer.CheckGraders(ctx, &w.run.Record)
}

func (w *worker) prepareToFollow(ctx context.Context) (loadgen.Sender, loadgen.Source, error) {
	here, err := w.connect(ctx)
	if err == nil {
		err = here.Server.Probe(ctx)
	}
	if err != nil {
		return nil, nil, w.run.Progress.Public(err)
	}
	source, err := here.Server.Prompts(ctx, true)
	return here.Scorer.Ranked(here.Server.Sender()), source, w.run.Progress.Public(err)
}

// lead runs the stage, and reports as it goes and at its end.
func (w *worker) lead(ctx context.Context, team fleet.Fleet) error {
	// What was measured goes home also once the pod has been told to end.
	sending := context.WithoutCancel(ctx)
	w.run.AfterSave = func() error { return w.push(sending) }
	w.run.PassCourse = w.report.addCourse
	if err := w.run.Save(); err != nil {
		return err
	}
	stopReporting := progress.Every(mirrorPeriod, func() {
		_ = w.send(ctx) // the next one says it all again
	})
	err := w.run.Progress.Public(w.measure(ctx, team))
	stopReporting()
	sending, cancel := context.WithTimeout(sending, cleanupTimeout)
	defer cancel()
	if saveErr := w.run.Save(); saveErr != nil {
		return saveErr
	}
	w.report.change(func(s *snapshot) {
		s.Outcome, s.Progress = runstore.OutcomeOf(err), nil
		if err != nil {
			s.Error = err.Error()
		}
	})
	return cmp.Or(w.send(sending), err)
}

// send writes the report, after the courses that came before it.
func (w *worker) send(ctx context.Context) error {
	state, courses := w.report.current()
	if len(courses) > 0 {
		if err := w.mirror.sendCourses(ctx, courses); err != nil {
			return err
		}
		w.report.dropCourses(len(courses))
	}
	state.Parcels = w.mirror.parcels
	return w.mirror.write(ctx, reportName, state)
}

func (w *worker) measure(ctx context.Context, team fleet.Fleet) error {
	here, err := w.connect(ctx)
	if err != nil {
		return err
	}
	defer here.Server.Close()
	if team.Workers > 1 {
		here.Progress.Say(fmt.Sprintf("waiting for %d workers", team.Workers))
		leader, err := fleet.Lead(ctx, team)
		if err != nil {
			return err
		}
		defer leader.Close()
		here.Drive = leader.Drive
	}
	return here.Run(ctx, measure.Task{Stage: w.order.Stage, Plan: w.plan}, w.run)
}

// push sends new samples, and then puts the record that names them into the report.
func (w *worker) push(ctx context.Context) error {
	if err := w.mirror.push(ctx, runstore.SamplesFolder); err != nil {
		return err
	}
	record, err := encodeWithoutCourses(w.run.Record)
	notes := w.run.Progress.Notes()
	w.report.change(func(s *snapshot) {
		s.Record, s.Notes, s.Files, s.Balanced = record, notes, w.mirror.files, w.run.Balanced
	})
	return err
}
