package pipeline

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// rescore adds the score stage to a stored run whose server still answers.
func rescore(ctx context.Context, path string, cell *scenarios.Scenario, options Options) ([]*results.Run, error) {
	j := newJob(cell, options, false)
	if err := j.check(); err != nil {
		return nil, j.labelled(err)
	}
	if err := j.attach(ctx); err != nil {
		return nil, j.labelled(err)
	}
	defer j.server.close()
	run, err := results.Open(path)
	if err != nil {
		return nil, err
	}
	if j.server.simulated != run.Record.Simulated {
		return nil, failure.Input("only one of the run and the server at %s is simulated, so its replies do not belong in that run", publicURL(cell.Deploy.URL))
	}
	if err := j.adopt(run); err != nil {
		return nil, err
	}
	defer j.unlock()
	j.keepNotes()
	record := j.record
	unfinished := func(s results.Stage) bool { return s.Status != results.StageOK && s.Status != results.StageSkipped }
	ours := func(s results.Stage) bool { return s.Name == scoreStage || s.Name == gradersStage }
	stoppedHere := slices.ContainsFunc(record.Stages, func(s results.Stage) bool { return ours(s) && unfinished(s) })
	record.Stages = slices.DeleteFunc(record.Stages, ours)
	err = j.runAll(ctx, []stage{{scoreStage, func(ctx context.Context) error {
		if err := j.checkGraders(ctx); err != nil {
			return err
		}
		return j.score(ctx)
	}}})
	// A run that only scored has passed now. Another has stages left for --resume, or keeps its outcome.
	if stoppedHere && record.SLO == nil && len(record.Stress) == 0 && !slices.ContainsFunc(record.Stages, unfinished) {
		record.Outcome = results.OutcomePassed
	}
	return []*results.Run{run}, j.labelled(errors.Join(err, j.saveRecord(), writeReport(run)))
}

// scenarioOfServer keeps a stored run's way of making requests, and attaches to its server.
func scenarioOfServer(path string, overrides []scenarios.Override) (*scenarios.Scenario, error) {
	run, err := results.Open(path)
	if err != nil {
		return nil, failure.Input("%w", err)
	}
	if run.Record.Imported != nil {
		return nil, failure.Input("%s was imported, so its requests are unknown; score its server with --url alone", run.Dir)
	}
	stored, err := scenarios.Load(filepath.Join(run.Dir, scenarioFile))
	if err != nil {
		return nil, err
	}
	attached := scenarios.Default()
	attached.Model, attached.Deploy = run.Record.ModelRepo, scenarios.Deploy{Target: "attach", URL: liveURL(&run.Record), CACert: stored.Deploy.CACert}
	attached.GenerationParams, attached.Formatter, attached.Workload = stored.GenerationParams, stored.Formatter, stored.Workload
	attached.RewardModel, attached.Score = stored.RewardModel, stored.Score
	attached.Workload.API, attached.Workload.Trace = run.Record.Workload.API, ""
	attached.Workload.TraceSpeed, attached.Workload.TraceStart, attached.Workload.TraceEnd = 0, 0, 0
	if attached.Deploy.URL == "" && !slices.ContainsFunc(overrides, func(o scenarios.Override) bool { return o.Path == "deploy.url" }) {
		return nil, failure.Input("the server of %s is gone; give the --url at which the same model runs, or score its scenario", run.Dir)
	}
	changed, err := attached.With(overrides...)
	if err != nil {
		return nil, err
	}
	cells, err := changed.Expand()
	if err != nil {
		return nil, err
	}
	cell := cells[0]
	sent := append(slices.Collect(maps.Values(cell.Workload.Headers)), cell.RewardModel.URL, cell.Score.Judge.URL, cell.Score.Against)
	if slices.ContainsFunc(sent, func(text string) bool { return strings.Contains(text, scenarios.Redacted) }) {
		return nil, failure.Input("%s was stored without its secrets; give the --header or URL that holds them again", run.Dir)
	}
	return cell, nil
}
