// Package measure runs the stages that send requests, wherever this process can reach the server.
package measure

import (
	"context"
	"errors"
	"time"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/measure/live"
	"github.com/servebench/servebench/internal/measure/monitor"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/scoring"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// The stages that a Runner runs.
const (
	Stress  = "stress"
	Profile = "profile"
	Score   = scoring.Stage
)

// Task is one stage of a plan.
type Task struct {
	Stage string
	Plan  plan.Plan
}

// Runner is a place from which requests are sent: this process, or a cluster's Jobs.
type Runner interface {
	// Run stores what it measures in the run as it goes.
	Run(context.Context, Task, *runstore.Run) error
}

// Here is the Runner of this process.
type Here struct {
	Server   *endpoint.Endpoint
	Cards    Cards
	Scorer   *scoring.Scorer
	Progress *progress.Reporter
	// Drive, if set, spreads a sweep's load over several workers.
	Drive monitor.Drive
	// Exporter, if set, gets a sweep's live figures.
	Exporter *live.Exporter
}

// Run implements Runner.
func (h Here) Run(ctx context.Context, task Task, run *runstore.Run) error {
	defer h.recordAPI(task.Plan, run)
	switch task.Stage {
	case Stress:
		return h.stress(ctx, task.Plan, run)
	case Profile:
		return h.sweep(ctx, task.Plan, run)
	}
	return h.Scorer.Score(ctx, h.Server, run)
}

// Probe makes sure that the server takes the plan's requests.
func (h Here) Probe(ctx context.Context, p plan.Plan, run *runstore.Run) error {
	defer h.recordAPI(p, run)
	return h.Server.Probe(ctx)
}

// recordAPI follows a server that turned out to want another API.
func (h Here) recordAPI(p plan.Plan, run *runstore.Run) {
	if h.Server.API != run.Record.Workload.API {
		p.DescribeLoad(&run.Record, h.Server.API)
	}
}

func (h Here) subject(source loadgen.Source, run *runstore.Run) profiles.Subject {
	return profiles.Subject{Sender: h.Scorer.Ranked(h.Server.Sender()), Source: source, Run: run.Run, Clock: clockOf(&run.Record)}
}

// clockOf starts with the run, so that a resumed one's windows follow its earlier ones.
func clockOf(record *results.Record) loadgen.Clock {
	return loadgen.Clock{Speed: record.Setup.SimSpeed, Start: record.Timestamp}
}

// IdleLatency is the time of one request on the idle server; zero if unknown. server may be nil.
func IdleLatency(server *endpoint.Endpoint, record *results.Record) time.Duration {
	if server != nil && server.ProbeTook > 0 {
		return server.ProbeTook
	}
	if attempts := record.Stress; len(attempts) > 0 {
		return time.Duration(attempts[len(attempts)-1].Percentiles["50"] * float64(time.Second))
	}
	return 0
}

// blame holds failed requests against the model, unless this machine or the reward model
// caused them, or none reached the server.
func blame(clientAtFault bool, classes map[results.ErrorClass]int, requests int, message string) error {
	if clientAtFault || requests > 0 && classes[results.ClassConnect] == requests || len(classes) == 1 && classes[results.ClassReward] > 0 {
		return errors.New(message)
	}
	return failure.Model("%s", message)
}
