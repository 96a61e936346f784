package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/results"
)

// deathGrace is how long after failed requests a server's exit may still be their cause.
const deathGrace = 500 * time.Millisecond

func (j *job) template(context.Context) error {
	if j.cluster != nil {
		return j.templateManifests()
	}
	command, err := j.serverCommand()
	if err != nil {
		return err
	}
	if command == nil {
		return skip("target " + j.scenario.Deploy.Target + " runs no program")
	}
	j.record.Environment.ServerCommand = command
	j.log.Debug("template: " + strings.Join(command, " "))
	return nil
}

func (j *job) deploy(ctx context.Context) error {
	if j.scenario.Deploy.Target == "attach" {
		return cmp.Or(j.describeServer(ctx), error(skip("the server is already running")))
	}
	file, err := openToAppend(j.path(serverLogFile))
	if err != nil {
		return fmt.Errorf("cannot open the server's log: %w", err)
	}
	log := j.secrets.Writer(file)
	j.onTeardown(func(context.Context) error { return errors.Join(log.Flush(), file.Close()) })
	j.serverLog = log
	if err = j.startServer(ctx); err != nil && ctx.Err() == nil {
		_ = log.Flush()
		return j.withServerLog(err)
	}
	return err
}

// withServerLog names the log, if the server wrote any.
func (j *job) withServerLog(err error) error {
	path := j.path(serverLogFile)
	if info, statErr := os.Stat(path); statErr != nil || info.Size() == 0 || strings.Contains(err.Error(), path) {
		return err
	}
	return fmt.Errorf("%w\nthe server's whole log is %s", err, path)
}

func (j *job) startServer(ctx context.Context) error {
	if j.cluster != nil {
		return j.deployService(ctx, j.cluster.run.Name)
	}
	return j.deployHere(ctx)
}

func (j *job) deployHere(ctx context.Context) error {
	// Quantizing takes every core, which would spoil the figures of a run beside it.
	if others := j.doneWithWeights(); others != nil {
		j.report("waiting for the other runs' weights", 0)
		others.Wait()
	}
	if err := j.acquireCards(ctx); err != nil {
		return err
	}
	spec, err := j.spec()
	if err != nil {
		return err
	}
	spec.Log = j.serverLog
	if speed := spec.Sim.Speed; speed > 0 {
		j.log.Info(fmt.Sprintf("deploy: the simulator runs %g times as fast as the clock; all figures are in simulated seconds", speed))
	}
	j.report("waiting for the server", 0)
	if j.deployment, err = deploy.Start(ctx, spec); err != nil {
		return err
	}
	j.onTeardown(j.deployment.Stop)
	j.noticeStrangers()
	return j.watchingServer(func(ctx context.Context) error {
		if err := j.connect(ctx, []string{j.deployment.URL()}, j.ownServerKey()); err != nil {
			return err
		}
		return j.describeServer(ctx)
	})(ctx)
}

// ownServerKey is the key that the scenario gave to the server that it started, if any.
func (j *job) ownServerKey() string {
	settings := j.scenario.Deploy
	arguments := slices.Concat(settings.Command, settings.Args)
	for i, argument := range arguments {
		if key, found := strings.CutPrefix(argument, "--api-key="); found {
			return key
		}
		if argument == "--api-key" && i+1 < len(arguments) {
			return arguments[i+1]
		}
	}
	return cmp.Or(j.expanded.env["VLLM_API_KEY"], j.expanded.env["LLAMA_API_KEY"])
}

// watchingServer ends a stage as soon as the server dies, and reports the death
// rather than the failed requests that follow from it.
func (j *job) watchingServer(run func(context.Context) error) func(context.Context) error {
	return func(parent context.Context) error {
		if j.deployment == nil {
			return run(parent)
		}
		ctx, cancel := context.WithCancel(parent)
		defer cancel()
		ended := make(chan error, 1)
		go func() { ended <- run(ctx) }()
		select {
		case death := <-j.deployment.Died():
			cancel()
			<-ended
			return j.serverDied(death)
		case err := <-ended:
			if _, skipped := errors.AsType[skip](err); err == nil || skipped || parent.Err() != nil {
				return err
			}
			select {
			case death := <-j.deployment.Died():
				return j.serverDied(death)
			case <-time.After(deathGrace):
				return err
			}
		}
	}
}

func (j *job) serverDied(death error) error {
	if errors.Is(death, kube.ErrCollected) {
		return death
	}
	// The profiler's death is not the service's.
	if j.cluster == nil || !j.cluster.onProfiler {
		j.record.SetStatus(results.Failed, j.causeOf(death))
	}
	return j.withServerLog(death)
}

// keep holds a server of ours until the user ends it: no server outlives this process.
func (j *job) keep(ctx context.Context) error {
	if j.deployment == nil {
		return nil
	}
	if err := writeReport(j.run); err != nil {
		return err
	}
	j.log.Info("the record and report are saved; serving at " + j.deployment.URL() + " until Ctrl-C")
	select {
	case <-ctx.Done():
		return nil
	case death := <-j.deployment.Died():
		return j.serverDied(death)
	}
}
