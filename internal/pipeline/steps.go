package pipeline

// The work of a session that needs its server's machine. The order, the retries and the verdict stay with the session that was opened.

import (
	"cmp"
	"context"
	"fmt"

	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
)

// A step has the name of its stage, or one of the last two.
const (
	gradersStage  = "endpoints"
	fetchStage    = "fetch"
	quantizeStage = "quantize"
	publishStage  = "publish"
	templateStage = "template"
	deployStage   = "deploy"
	probeStep     = "probe"
	discardStep   = "discard"
)

func (s *Session) stageOf(name string) stage {
	return stage{name, func(ctx context.Context) error { return s.take(ctx, target.Step{Name: name}) }}
}

func (s *Session) take(ctx context.Context, step target.Step) error {
	elsewhere, delegated := s.target.(target.Delegate)
	if !delegated {
		return s.takeHere(ctx, step)
	}
	// The baseline may need the same host, and its tokens go there with the other files.
	if err := s.awaitBaseline(ctx); err != nil {
		return err
	}
	return elsewhere.Take(ctx, s.plan, step)
}

func (s *Session) takeHere(ctx context.Context, step target.Step) error {
	switch step.Name {
	case gradersStage:
		return s.scorer.CheckGraders(ctx, s.Record())
	case fetchStage:
		return s.store(s.fetch(ctx))
	case quantizeStage:
		return s.store(s.quantize(ctx))
	case publishStage:
		return s.store(s.target.Weights().Upload(ctx, s.model))
	case templateStage:
		return s.template()
	case deployStage:
		return s.deploy(ctx)
	case measure.Stress:
		return s.stress(ctx)
	case probeStep:
		return s.probe(ctx)
	case measure.Profile:
		return s.profile(ctx, step.Sweep)
	case discardStep:
		return s.discard()
	case measure.Score:
		return s.score(ctx)
	}
	return fmt.Errorf("this bench knows no step %q", step.Name)
}

// store keeps what a step has learned of the weights.
func (s *Session) store(model weights.Model, err error) error {
	s.model = model
	return cmp.Or(model.Describe(s.Record()), err)
}
