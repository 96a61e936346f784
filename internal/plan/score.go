package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/scoring/quality"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// BaselineKeyVariable holds the key of the server that score.against names.
const BaselineKeyVariable = "BENCH_BASELINE_API_KEY"

// Score is what the score stage needs, beyond the scenario's keys.
type Score struct {
	// Conversations is nil if nothing is scored.
	Conversations *workload.Workload
}

// Baseline is what score.against names: a server, or the file of a stored reference.
type Baseline struct {
	Name, URL, Reference string
	// RunID and Variant are those of a stored run.
	RunID, Variant string
}

func storedBaseline(run *results.Run) Baseline {
	reference, _ := filepath.Abs(filepath.Join(run.Dir, runstore.ReferenceFile)) // a job starts in another folder
	return Baseline{Name: run.Record.SubmissionID, RunID: run.Record.ID(), Variant: run.Record.Setup.Variant, Reference: reference}
}

// WithBaseline compares with a run that may not have stored its reference yet.
func (p Plan) WithBaseline(run *results.Run) (Plan, error) {
	dir, err := filepath.Abs(run.Dir)
	p.Given.Baseline = storedBaseline(run)
	return p.with(func(s *scenarios.Scenario) { s.Score.Against = dir }), err
}

// graderKeys reads only the keys of endpoints that the scenario names, since a Job gets them.
func graderKeys(s *scenarios.Scenario, given map[string]string) map[string]string {
	keys := map[string]string{}
	for name, address := range map[string]string{
		quality.RewardKeyVariable: s.RewardModel.URL, quality.JudgeKeyVariable: s.Score.Judge.URL, BaselineKeyVariable: s.Score.Against,
	} {
		if address != "" {
			keys[name] = cmp.Or(given[name], strings.TrimSpace(os.Getenv(name)))
		}
	}
	return keys
}

func (p *Plan) loadConversations() (err error) {
	s := p.Scenario
	if !s.Score.Wanted() {
		return nil
	}
	dataset, column := s.Score.Dataset, s.Score.DatasetColumn
	if dataset == "" {
		dataset, column = s.Workload.Dataset, cmp.Or(column, s.Workload.DatasetColumn)
	}
	p.Score.Conversations, err = p.readWorkload(workload.Spec{
		Dataset: dataset, Column: column, Shipped: dataset == "", NeedsText: true, MostRows: max(s.Score.Samples, s.Score.Prompts), ReusePrompts: true, Seed: s.Workload.Seed,
		InputTokens: s.GenerationParams.MaxInputTokens, OutputTokens: s.GenerationParams.MaxOutputTokens, Formatter: results.Formatter(s.Formatter),
	})
	return err
}

func (p *Plan) findBaseline() error {
	against := p.Scenario.Score.Against
	if p.Scenario.Score.Sibling() != "" {
		return nil // it has no run yet
	}
	if against == "" || strings.Contains(against, "://") {
		p.Given.Baseline = Baseline{Name: secret.PublicURL(against), URL: against}
		return nil
	}
	run, err := results.Open(against)
	if err == nil {
		err = run.Record.CheckMeasured("be a baseline")
	}
	if err != nil {
		return failure.Input("--against (score.against): %w", err)
	}
	p.Given.Baseline = storedBaseline(run)
	if _, err := os.Stat(p.Given.Baseline.Reference); err == nil {
		return nil
	}
	p.Given.Baseline.Reference, p.Given.Baseline.URL = "", LiveURL(&run.Record)
	if p.Given.Baseline.URL != "" {
		return nil
	}
	remedy := "run its scenario with score.reference=true"
	if stored, err := scenarios.Load(filepath.Join(run.Dir, runpath.Scenario)); err == nil && stored.Score.Reference {
		remedy = "finish it first, with bench run --resume"
	}
	return failure.Input("--against (score.against): %s has no reference and no live server; %s", run.Dir, remedy)
}

// LiveURL is where a stored run's server may still answer; empty if it is gone.
func LiveURL(r *results.Record) string {
	switch {
	case r.Imported != nil || r.Status != results.Deployed:
		return ""
	case r.Deployment != nil:
		return r.Deployment.URL
	}
	return r.Setup.URL
}
