package pipeline

import (
	"context"
	"errors"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
)

// stagesBefore come before the sweep.
func (s *Session) stagesBefore() (stages []stage) {
	if place, ok := s.target.(target.Preflighter); ok {
		stages = append(stages, stage{"preflight", place.Preflight})
	}
	if s.scorer.HasGraders() && s.remoteRunner() == nil {
		stages = append(stages, s.stageOf(gradersStage))
	}
	for _, name := range []string{fetchStage, quantizeStage, publishStage, templateStage, deployStage, measure.Stress} {
		stages = append(stages, s.stageOf(name))
	}
	return stages
}

// stagesAfter follow the sweep.
func (s *Session) stagesAfter() []stage {
	stages := []stage{{measure.Score, s.scoreIfWanted}}
	if len(s.plan.Scenario.Gate.Require) > 0 && s.options.Side == "" {
		stages = append(stages, stage{require.Stage, s.gate})
	}
	return stages
}

func (s *Session) fetch(ctx context.Context) (weights.Model, error) {
	supply := s.target.Weights()
	if supply.Unneeded != "" {
		return supply.Draft(), supply.Unneeded
	}
	if _, checked := s.target.(target.Preflighter); !checked {
		if err := supply.CheckStores(ctx); err != nil {
			return s.model, err
		}
	}
	model, err := supply.Examine(ctx, true)
	if err == nil {
		s.plan, err = s.plan.Fitted(model, s.progress)
	}
	if err != nil {
		return model, err
	}
	return model, supply.Download(ctx, model)
}

func (s *Session) quantize(ctx context.Context) (weights.Model, error) {
	supply := s.target.Weights()
	if supply.Unneeded != "" {
		return s.model, supply.Unneeded
	}
	model, err := supply.Convert(ctx, s.model, s.run.Appender(runstore.QuantizeLogFile))
	input, output := s.plan.Longest()
	if need := input + output; model.Served != nil && model.Served.ContextLength > 0 && need > model.Served.ContextLength {
		s.progress.Note("Requests take %d tokens and the model was trained on %d. Lower max_input_tokens if the server refuses them.", need, model.Served.ContextLength)
	}
	return model, err
}

func (s *Session) template() error {
	rendering, err := s.target.Render(s.plan.Serve(s.model), s.model)
	if err != nil {
		return err
	}
	s.Record().Environment.ServerCommand = rendering.Command
	s.Record().Environment.Image = rendering.Image
	s.progress.Log.Debug("template: " + strings.Join(rendering.Command, " "))
	if rendering.Manifests == nil {
		return nil
	}
	return s.run.WriteFile(runstore.ManifestsFile, rendering.Manifests)
}

func (s *Session) stress(ctx context.Context) error {
	record := s.Record()
	if s.plan.Scenario.Stress.Skip {
		record.SetStatus(results.Deployed, "the server is ready, and no stress check was asked for")
		return failure.Skip("no stress check was asked for")
	}
	if earlier := record.Stress; len(earlier) > 0 && earlier[len(earlier)-1].Passed {
		record.SetStatus(results.Deployed, "the server is ready, and had passed its stress check")
		return failure.Skip("it passed before the run was resumed")
	}
	if err := s.runTask(ctx, measure.Task{Stage: measure.Stress, Plan: s.plan}); err != nil {
		return err
	}
	record.SetStatus(results.Deployed, "the stress check passed")
	return nil
}

func (s *Session) scoreIfWanted(ctx context.Context) error {
	if !s.plan.Scenario.Score.Wanted() {
		return s.score(ctx) // it only says why not, which needs no server
	}
	if s.unscored != "" {
		return s.unscored
	}
	if s.baseline != nil {
		if err := s.baseline.checkScored(s.run.Dir); err != nil {
			return err
		}
	}
	return s.take(ctx, target.Step{Name: measure.Score})
}

func (s *Session) score(ctx context.Context) error {
	return s.scorer.Around(s.run, s.connection, func() error {
		if s.suspended {
			if err := s.start(ctx, s.target.Start); err != nil {
				return err
			}
		}
		return s.runTask(ctx, measure.Task{Stage: measure.Score, Plan: s.plan})
	})
}

func (s *Session) gate(context.Context) error {
	// Points that were measured elsewhere, or before a resume, may lack a percentile.
	if err := s.run.AddPercentiles(require.Figures(s.plan.Requirements())...); err != nil {
		return err
	}
	record := s.Record()
	record.Derive()
	record.Gate = new(require.Judge(record, s.plan.Requirements()))
	switch record.Gate.Result {
	case results.Fail:
		return failure.Model("%s", record.Gate.Summary)
	case results.Inconclusive:
		return errors.New(record.Gate.Summary) // this machine's fault, and not the model's
	}
	return nil
}

// remoteRunner is nil where this process sends the requests.
func (s *Session) remoteRunner() measure.Runner {
	if remote, ok := s.target.(target.Remote); ok {
		return remote.Runner()
	}
	return nil
}

func (s *Session) here() measure.Here {
	return measure.Here{Server: s.connection, Cards: s.server.Cards, Scorer: s.scorer, Progress: s.progress, Exporter: s.options.Exporter}
}

func (s *Session) runTask(ctx context.Context, task measure.Task) error {
	runner := s.remoteRunner()
	if runner == nil {
		runner = s.here()
	}
	return s.watchingServer(ctx, func(ctx context.Context) error { return runner.Run(ctx, task, s.run) })
}
