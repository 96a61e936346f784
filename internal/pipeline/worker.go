package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/machine"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/cluster/fleet"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// worker is the far side of measureInJob: a job on a copy of the run's folder.
type worker struct {
	*job
	order  order
	mirror *mirror

	stateMu sync.Mutex
	state   snapshot
}

// Work carries out the order in this pod's environment.
func Work(ctx context.Context, version string, view View) error {
	w := new(worker)
	decoder := json.NewDecoder(strings.NewReader(os.Getenv(orderVariable)))
	decoder.UseNumber() // a seed in extra_body stays exact
	if err := decoder.Decode(&w.order); err != nil || w.order.Scenario == nil {
		return failure.Input("%s holds no order: only bench itself starts this command, in a cluster", orderVariable)
	}
	dir, err := os.MkdirTemp("", "bench-run")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// A key may also come from a Secret that the server and this pod share.
	w.order.APIKey = cmp.Or(w.order.APIKey, os.Getenv("VLLM_API_KEY"), secret.KeyFor(w.order.URL, os.Getenv).Value)
	w.job = newJob(w.order.Scenario, Options{View: view, serviceKey: w.order.APIKey, graderKeys: w.order.GraderKeys, variables: w.order.Variables}, false)
	w.baseline = w.order.Baseline
	if err := w.receive(ctx, dir); err != nil {
		return w.labelled(err)
	}
	team := fleet.Fleet{Store: w.mirror.client, Prefix: w.mirror.prefix + "fleet/", Workers: w.loadTask(w.order.Stage, "").Workers}
	if index, _ := strconv.Atoi(os.Getenv("JOB_COMPLETION_INDEX")); index > 0 {
		return w.labelled(fleet.Follow(ctx, team, index, w.prepareToFollow))
	}
	if version != w.order.Version {
		w.note("The load ran in bench %s, and the rest in %s. Use a runner_image of the same version.", version, w.order.Version)
	}
	return w.labelled(w.lead(ctx, team))
}

func (w *worker) receive(ctx context.Context, dir string) error {
	bucket, err := publish.S3(w.order.Bucket, w.log)
	if err != nil {
		return err
	}
	w.mirror = &mirror{client: bucket.Client, prefix: w.order.Prefix, dir: dir}
	briefing, err := w.mirror.read(ctx, briefingName)
	if err != nil {
		return err
	}
	w.run = &results.Run{Dir: dir}
	if err := cmp.Or(json.Unmarshal(briefing.Record, &w.run.Record), w.mirror.pull(ctx, briefing.Files, samplesFolder, inputsFolder)); err != nil {
		return err
	}
	// The other side has these files, so they are neither sent nor listed.
	w.mirror.changed(samplesFolder)
	w.mirror.files = nil
	for _, path := range inputFiles(w.scenario) {
		if *path != "" {
			*path = filepath.Join(dir, *path)
		}
	}
	w.record, w.salt, w.serviceURL, w.current = &w.run.Record, w.order.Salt, w.order.URL, w.order.Stage
	w.scenario.Deploy.DCGMURL, w.pod, w.maxClientLag = w.order.DCGMURL, w.order.Pod, w.order.MaxClientLag
	w.record.Environment.Client = machine.Describe()
	return w.loadWorkload()
}

func (w *worker) prepareToFollow(ctx context.Context) (loadgen.Sender, loadgen.Source, error) {
	if err := w.connectToService(ctx, w.order.APIKey); err != nil {
		return nil, nil, w.labelled(err)
	}
	if err := w.checkGraders(ctx); err != nil {
		return nil, nil, w.labelled(err)
	}
	if _, err := w.probe(ctx); err != nil {
		return nil, nil, w.labelled(err)
	}
	subject, err := w.subject(ctx, true)
	return subject.Sender, subject.Source, w.labelled(err)
}

// lead runs the stage, and reports as it goes and at its end.
func (w *worker) lead(ctx context.Context, team fleet.Fleet) error {
	w.save = func() error { return w.saveAndPush(ctx) }
	w.log = slog.New(w.secrets.handler(slog.NewMultiHandler(w.options.View.Handler(""), lineCollector{w})))
	w.show = func(text string, remaining time.Duration) {
		w.change(func(s *snapshot) { s.Status, s.Remaining = strings.TrimPrefix(text, w.order.Stage+": "), remaining })
	}
	if err := w.save(); err != nil {
		return err
	}
	reporting, stop := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for ticks := time.Tick(mirrorPeriod); reporting.Err() == nil; {
			select {
			case <-ticks:
				_ = w.mirror.write(ctx, reportName, w.change(func(*snapshot) {})) // the next one says it all again
			case <-reporting.Done():
			}
		}
	})
	err := w.labelled(w.measure(ctx, team))
	stop()
	reporter.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if saveErr := w.saveAndPush(ctx); saveErr != nil {
		return saveErr
	}
	return cmp.Or(w.mirror.write(ctx, reportName, w.change(func(s *snapshot) {
		if s.Outcome, s.Status = OutcomeOf(err), ""; err != nil {
			s.Error = err.Error()
		}
	})), err)
}

func (w *worker) measure(ctx context.Context, team fleet.Fleet) error {
	if err := w.connectToService(ctx, w.order.APIKey); err != nil {
		return err
	}
	defer w.server.close()
	if err := w.checkGraders(ctx); err != nil {
		return err
	}
	switch w.order.Stage {
	case "stress":
		return w.stress(ctx)
	case scoreStage:
		return w.scoreHere(ctx)
	}
	if team.Workers > 1 {
		w.report(fmt.Sprintf("waiting for %d workers", team.Workers), 0)
		leader, err := fleet.Lead(ctx, team)
		if err != nil {
			return err
		}
		defer leader.Close()
		w.drive = leader.Drive
	}
	return w.profile(ctx)
}

func (w *worker) change(edit func(*snapshot)) snapshot {
	w.stateMu.Lock()
	defer w.stateMu.Unlock()
	edit(&w.state)
	return w.state
}

func (w *worker) saveAndPush(ctx context.Context) error {
	if err := cmp.Or(w.saveRecord(), w.mirror.push(ctx, samplesFolder)); err != nil {
		return err
	}
	record, err := json.Marshal(w.record)
	notes := w.secrets.HideAll(w.notes)
	w.change(func(s *snapshot) { s.Record, s.Notes, s.Files = record, notes, w.mirror.files })
	return err
}

// lineCollector keeps the log's main lines for the other side to show.
type lineCollector struct{ *worker }

func (lineCollector) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}
func (c lineCollector) WithAttrs([]slog.Attr) slog.Handler { return c }
func (c lineCollector) WithGroup(string) slog.Handler      { return c }

func (c lineCollector) Handle(_ context.Context, record slog.Record) error {
	c.change(func(s *snapshot) { s.Lines = append(s.Lines, record.Message) })
	return nil
}
