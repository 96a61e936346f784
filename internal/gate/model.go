package gate

import (
	"context"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/results"
)

// chooseModel makes an attached side ask for the other side's model, where its server has it. A server
// that lacks it gives its first, since a candidate is often another model, unless the other run named its own.
func (t Trial) chooseModel(ctx context.Context, s *side, other *results.Record) error {
	repeated := s.url != "" && s.scenario.Model != "" && !overridden(t.Overrides, "model")
	if !kind.Of(s.scenario.Deploy.Target).Attached || s.scenario.Model != "" && !repeated {
		return nil
	}
	served, err := pipeline.ServedModels(ctx, s.scenario, other.ModelRepo, t.Options)
	switch {
	case err != nil:
		return unmeasured(s, err)
	case len(served) == 0 || slices.Contains(served, other.ModelRepo):
		s.scenario.Model = other.ModelRepo
	case repeated:
		return failure.Input("the stored run asked for the model %q, and the %s serves %q; name the one to compare with --model",
			other.ModelRepo, s.name, strings.Join(served[:min(len(served), 5)], ", "))
	}
	return nil
}
