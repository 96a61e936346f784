package scoring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/scoring/fidelity"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

const (
	// comparingFile names the sides of a comparison until it has finished.
	comparingFile = ".comparing"
	// baselineFile holds the next tokens that a run's own are compared with.
	baselineFile   = runstore.SamplesFolder + "/baseline.jsonl"
	comparisonFile = runstore.SamplesFolder + "/comparison.jsonl"
)

// copyBaseline puts a stored reference among this run's files. Work on an earlier comparison is
// continued only if that is unfinished and has the same baseline, since a URL may serve another model by now.
func (s *Scorer) copyBaseline(run *runstore.Run) error {
	if s.plan.Scenario.Score.Against == "" {
		return nil
	}
	sides := []byte(s.plan.Given.Baseline.Name + "\n" + s.Elsewhere)
	if earlier, _ := os.ReadFile(run.Path(comparingFile)); !bytes.Equal(earlier, sides) {
		for _, name := range []string{baselineFile, comparisonFile} {
			if err := os.Remove(run.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if err := os.WriteFile(run.Path(comparingFile), sides, 0o644); err != nil {
			return err
		}
	}
	if s.plan.Given.Baseline.Reference != "" {
		reference, err := os.ReadFile(s.plan.Given.Baseline.Reference)
		if err != nil {
			return err
		}
		return run.WriteFile(baselineFile, reference)
	}
	return nil
}

func (s *Scorer) compareTokens(ctx context.Context, server *endpoint.Endpoint, run *runstore.Run) error {
	settings := s.plan.Scenario.Score
	if settings.Against == "" && !settings.Reference {
		return nil
	}
	options := fidelity.Options{Tokens: settings.Tokens, Concurrency: settings.Concurrency, Timeout: settings.Timeout}
	if settings.Reference || s.plan.Given.Baseline.URL != "" {
		var err error
		if options.Prompts, err = s.distinctPrompts(ctx, server); err != nil {
			return err
		}
	}
	showing := func(what string) fidelity.Options {
		shown, show := options, s.saving(run)
		// A failed save shows again at the stage's end.
		shown.Progress = func(done, total int) { _ = show(done, total, what) }
		return shown
	}
	if err := os.MkdirAll(run.Path(runstore.SamplesFolder), 0o755); err != nil {
		return err
	}
	own := fidelity.Side{Server: server.Client, Model: server.Model.ID}
	if settings.Reference && s.Elsewhere != "" {
		return failure.Input("a run's reference must come from its own server; store this one's with --url alone")
	} else if settings.Reference {
		if err := fidelity.Record(ctx, own, run.Path(runstore.ReferenceFile), showing("prompts of the reference")); err != nil || settings.Against == "" {
			return err
		}
	}
	if s.plan.Given.Baseline.URL != "" {
		if err := s.recordBaseline(ctx, server, run, showing("prompts of the baseline")); err != nil {
			return fmt.Errorf("the baseline %s: %w", s.plan.Given.Baseline.Name, err)
		}
	}
	found, err := fidelity.Compare(ctx, own, run.Path(baselineFile), run.Path(comparisonFile), showing("prompts compared"))
	if err == nil {
		baseline := s.plan.Given.Baseline
		found.Baseline, found.BaselineRunID, found.BaselineVariant = baseline.Name, baseline.RunID, baseline.Variant
		run.Record.Fidelity = &found
		if run.Record.Simulated {
			s.progress.Note("The simulator writes the same words for every model, so its fidelity says nothing of real weights. Compare on a real engine.")
		}
	}
	return err
}

func (s *Scorer) recordBaseline(ctx context.Context, server *endpoint.Endpoint, run *runstore.Run, options fidelity.Options) error {
	client, err := loadgen.NewClient(loadgen.Options{URL: s.plan.Given.Baseline.URL, APIKey: s.plan.Given.GraderKeys[plan.BaselineKeyVariable], TLS: server.Options.TLS})
	if err != nil {
		return err
	}
	defer client.Close()
	side := fidelity.Side{Server: client, Model: server.Model.ID}
	models, err := client.Models(ctx)
	if refusal, failed := errors.AsType[*loadgen.Failure](err); failed && refusal.Class == results.ClassAuth {
		return fmt.Errorf("%w; set %s to its key", err, plan.BaselineKeyVariable)
	}
	if len(models) > 0 && !slices.ContainsFunc(models, func(m loadgen.Model) bool { return m.ID == side.Model }) {
		side.Model = models[0].ID
	}
	return fidelity.Record(ctx, side, run.Path(baselineFile), options)
}

// distinctPrompts never repeats one, since a greedy reply would be the same.
func (s *Scorer) distinctPrompts(ctx context.Context, server *endpoint.Endpoint) (prompts []string, err error) {
	request, err := s.conversationSource(ctx, server, false)
	if err != nil {
		return nil, err
	}
	wanted, seen := s.plan.Scenario.Score.Prompts, map[string]bool{}
	for i := 0; i < s.plan.Score.Conversations.Rows() && len(prompts) < wanted; i++ {
		if prompt := request(i).Prompt; !seen[prompt] {
			prompts, seen[prompt] = append(prompts, prompt), true
		}
	}
	if len(prompts) < wanted {
		s.progress.Note("%s has %d different conversations, so the comparison has that many prompts and not %d. Give a larger --dataset (score.dataset).",
			s.plan.Score.Conversations.Name(), len(prompts), wanted)
	}
	return prompts, nil
}
