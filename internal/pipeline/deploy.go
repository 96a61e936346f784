package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
)

// deathGrace is how long after failed requests a server's exit may still be their cause.
const deathGrace = 500 * time.Millisecond

func (s *Session) deploy(ctx context.Context) error {
	if running, ok := s.target.(target.Running); ok {
		s.server = running.Server()
		return cmp.Or(s.connection.Describe(ctx, s.Record(), ""), error(failure.Skip("the server is already running")))
	}
	file, err := s.run.OpenToAppend(runstore.ServerLogFile)
	if err != nil {
		return fmt.Errorf("cannot open the server's log: %w", err)
	}
	log := s.progress.Secrets().Writer(file)
	s.undo.add(func(context.Context) error { return errors.Join(log.Flush(), file.Close()) })
	s.serverLog = log
	if s.beforeDeploy != nil {
		s.beforeDeploy()
	}
	if err := s.awaitBaseline(ctx); err != nil {
		return err
	}
	if err = s.start(ctx, s.target.Start); err != nil && ctx.Err() == nil {
		_ = log.Flush()
		return s.withServerLog(err)
	}
	return err
}

// start makes a new server the one under test, and connects to it if this process sends the requests.
func (s *Session) start(ctx context.Context, launch func(context.Context, engine.Spec, weights.Model, io.Writer) (target.Server, error)) error {
	began := time.Now()
	server, err := launch(ctx, s.plan.Serve(s.model), s.model, s.serverLog)
	if err != nil {
		return err
	}
	s.server, s.suspended = server, false
	// A later start finds the files in a cache, or the service still up.
	if record := s.Record(); record.LoadSeconds == nil && !s.plan.Target.Simulated {
		record.LoadSeconds = new((time.Since(began) - server.Waited).Seconds())
	}
	if server.GPUCounts != nil {
		measure.RecordCards(s.plan, s.run, server.GPUCounts)
	}
	machine := &s.Record().Environment
	machine.Driver = cmp.Or(server.Driver, machine.Driver)
	machine.SharedGPU = machine.SharedGPU || server.SharedGPU
	if s.remoteRunner() != nil {
		return nil
	}
	if s.connection != nil {
		s.connection.Close()
	}
	return s.watchingServer(ctx, func(ctx context.Context) (err error) {
		if s.connection, err = endpoint.Connect(ctx, s.plan, server.Address, s.progress); err != nil {
			return err
		}
		return s.connection.Describe(ctx, s.Record(), server.EngineVersion)
	})
}

// watchingServer ends work as soon as the server dies, and reports the death rather than the failed requests that follow from it.
func (s *Session) watchingServer(parent context.Context, work func(context.Context) error) error {
	if s.server.Died == nil {
		return work(parent)
	}
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- work(ctx) }()
	select {
	case death := <-s.server.Died:
		at := time.Now()
		cancel()
		<-ended
		return s.serverDied(s.dated(death, at))
	case err := <-ended:
		if err == nil || parent.Err() != nil {
			return err
		}
		select {
		case death := <-s.server.Died:
			return s.serverDied(death)
		case <-time.After(deathGrace):
			return err
		}
	}
}

func (s *Session) serverDied(death error) error {
	if s.server.Excused == nil || !s.server.Excused(death) {
		s.Record().SetStatus(results.Failed, s.causeOf(death))
		death = failure.Died("%w", death)
	}
	return s.withServerLog(death)
}

// withServerLog names the log, if the server wrote any.
func (s *Session) withServerLog(err error) error {
	path := s.run.Path(runstore.ServerLogFile)
	if info, statErr := os.Stat(path); statErr != nil || info.Size() == 0 || strings.Contains(err.Error(), path) {
		return err
	}
	return fmt.Errorf("%w\nthe server's whole log is %s", err, path)
}
