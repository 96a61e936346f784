package pipeline

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Rendering is what one run of a scenario would start and send.
type Rendering struct {
	// Label is empty when the scenario has a single run.
	Label string
	// Command is nil for a target that starts no program.
	Command []string
	// Manifests are set in its place for a cluster.
	Manifests []byte
	Requests  []loadgen.Request
	Notes     []string
}

// Render gives each run's command line, or if asked its first requests. It uses no network.
func Render(ctx context.Context, scenario *scenarios.Scenario, requests int) ([]Rendering, error) {
	cells, err := scenario.Expand()
	if err != nil {
		return nil, err
	}
	var renderings []Rendering
	for _, cell := range cells {
		j := newJob(cell, Options{View: unseen{}}, len(cells) > 1)
		j.salt = 0
		rendering := Rendering{Label: j.label}
		switch err = j.loadWorkload(); {
		case err != nil:
		case requests > 0:
			rendering.Requests, err = j.firstRequests(ctx, requests)
			rendering.Notes = j.workload.Notes()
		case isCluster(cell):
			j.model.conversion = j.conversion()
			if err = cmp.Or(j.describeCluster(), j.openStores()); err == nil {
				j.cluster.run.UID = "uid"
				j.cluster.name(results.SubmissionID(j.repoName(), len(renderings)+1))
				rendering.Manifests, err = j.manifests(j.draftWeights())
			}
		default:
			rendering.Command, err = j.serverCommand()
		}
		if err != nil {
			return nil, j.labelled(err)
		}
		renderings = append(renderings, rendering)
	}
	return renderings, nil
}

func (j *job) firstRequests(ctx context.Context, count int) ([]loadgen.Request, error) {
	source, err := j.workload.Source(ctx, workload.SourceOptions{Vocabulary: workload.Uncalibrated(), Chat: j.api() == "chat"})
	if err != nil {
		return nil, err
	}
	if rows := len(j.workload.Arrivals()); rows > 0 {
		count = min(count, rows)
	}
	requests := make([]loadgen.Request, count)
	for i := range requests {
		requests[i] = source("stress-1", i)
	}
	return requests, nil
}

// unseen is the view of a job that runs no stage.
type unseen struct{}

func (unseen) Handler(string) slog.Handler          { return slog.DiscardHandler }
func (unseen) Status(string, string, time.Duration) {}
func (unseen) Stages(string, []string, int)         {}
