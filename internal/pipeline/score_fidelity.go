package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/scoring/fidelity"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

const baselineKeyVariable = "BENCH_BASELINE_API_KEY"

// baseline is what score.against names: a server, or a stored reference.
type baseline struct {
	Name, URL string
	reference string
}

// findBaseline needs no network.
func (j *job) findBaseline() error {
	against := j.scenario.Score.Against
	if against == "" || strings.Contains(against, "://") {
		j.baseline = baseline{Name: publicURL(against), URL: against}
		return nil
	}
	run, err := results.Open(against)
	if err != nil {
		return failure.Input("--against (score.against): %w", err)
	}
	j.baseline = baseline{Name: run.Record.SubmissionID, reference: filepath.Join(run.Dir, referenceFile)}
	if _, err := os.Stat(j.baseline.reference); err == nil {
		return nil
	}
	if j.baseline.reference, j.baseline.URL = "", liveURL(&run.Record); j.baseline.URL == "" {
		return failure.Input("--against (score.against): %s has no reference and no live server; run its scenario with score.reference=true", run.Dir)
	}
	return nil
}

// liveURL is where a stored run's server may still answer; empty if it is gone.
func liveURL(r *results.Record) string {
	switch {
	case r.Imported != nil || r.Status != results.Deployed:
		return ""
	case r.Deployment != nil:
		return r.Deployment.URL
	}
	return r.Setup.URL
}

// copyBaseline puts a stored reference among this run's files. Work on an earlier comparison is
// continued only if that is unfinished and has the same baseline, since a URL may serve another model by now.
func (j *job) copyBaseline() error {
	if j.scenario.Score.Against == "" {
		return nil
	}
	sides := []byte(j.baseline.Name + "\n" + j.graders.elsewhere)
	if earlier, _ := os.ReadFile(j.path(comparingFile)); !bytes.Equal(earlier, sides) {
		for _, name := range []string{baselineFile, comparisonFile} {
			if err := os.Remove(j.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if err := os.WriteFile(j.path(comparingFile), sides, 0o644); err != nil {
			return err
		}
	}
	if j.baseline.reference != "" {
		reference, err := os.ReadFile(j.baseline.reference)
		if err := cmp.Or(err, os.MkdirAll(j.path(samplesFolder), 0o755)); err != nil {
			return err
		}
		return j.writeFile(baselineFile, reference)
	}
	return nil
}

func (j *job) compareTokens(ctx context.Context) error {
	s := j.scenario.Score
	if s.Against == "" && !s.Reference {
		return nil
	}
	options := fidelity.Options{Tokens: s.Tokens, Concurrency: s.Concurrency, Timeout: s.Timeout}
	if s.Reference || j.baseline.URL != "" {
		var err error
		if options.Prompts, err = j.distinctPrompts(ctx); err != nil {
			return err
		}
	}
	showing := func(what string) fidelity.Options {
		shown, progress := options, j.scoringProgress()
		// A failed save shows again at the stage's end.
		shown.Progress = func(done, total int) { _ = progress(done, total, what) }
		return shown
	}
	if err := os.MkdirAll(j.path(samplesFolder), 0o755); err != nil {
		return err
	}
	own := fidelity.Side{Server: j.server.client, Model: j.server.model.ID}
	if s.Reference && j.graders.elsewhere != "" {
		return failure.Input("a run's reference must come from its own server; store this one's with --url alone")
	} else if s.Reference {
		if err := fidelity.Record(ctx, own, j.path(referenceFile), showing("prompts of the reference")); err != nil || s.Against == "" {
			return err
		}
	}
	if j.baseline.URL != "" {
		if err := j.recordBaseline(ctx, showing("prompts of the baseline")); err != nil {
			return fmt.Errorf("the baseline %s: %w", j.baseline.Name, err)
		}
	}
	found, err := fidelity.Compare(ctx, own, j.path(baselineFile), j.path(comparisonFile), showing("prompts compared"))
	if err == nil {
		found.Baseline, j.record.Fidelity = j.baseline.Name, &found
	}
	return err
}

func (j *job) recordBaseline(ctx context.Context, options fidelity.Options) error {
	client, err := loadgen.NewClient(loadgen.Options{URL: j.baseline.URL, APIKey: j.graders.keys[baselineKeyVariable], TLS: j.server.options.TLS})
	if err != nil {
		return err
	}
	defer client.Close()
	side := fidelity.Side{Server: client, Model: j.server.model.ID}
	models, err := client.Models(ctx)
	if refusal, failed := errors.AsType[*loadgen.Failure](err); failed && refusal.Class == results.ClassAuth {
		return fmt.Errorf("%w; set %s to its key", err, baselineKeyVariable)
	}
	if len(models) > 0 && !j.server.lists(models) {
		side.Model = models[0].ID
	}
	return fidelity.Record(ctx, side, j.path(baselineFile), options)
}

// distinctPrompts never repeats one, since a greedy reply would be the same.
func (j *job) distinctPrompts(ctx context.Context) (prompts []string, err error) {
	request, err := j.conversationSource(ctx, false)
	if err != nil {
		return nil, err
	}
	wanted, seen := j.scenario.Score.Prompts, map[string]bool{}
	for i := 0; i < j.graders.conversations.Rows() && len(prompts) < wanted; i++ {
		if prompt := request(i).Prompt; !seen[prompt] {
			prompts, seen[prompt] = append(prompts, prompt), true
		}
	}
	if len(prompts) < wanted {
		j.note("%s has %d different conversations, so the comparison has that many prompts and not %d. Give a larger --dataset (score.dataset).",
			j.graders.conversations.Name(), len(prompts), wanted)
	}
	return prompts, nil
}
